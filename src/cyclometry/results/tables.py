"""Tables on disk: Parquet keeps every value as it is, and CSV is for spreadsheets."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from cyclometry.files import atomically

SPREADSHEET_ROWS = 1_048_575
# A spreadsheet would run such a cell as a formula. A lone sign or a plain number is harmless.
_FORMULA = r"^(\s*[=@]|\s*[+-].*[^\d.])"


def write_parquet(path: Path, frame: pd.DataFrame) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    words = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
    with atomically(path) as draft:
        pq.write_table(table, draft, use_dictionary=words)


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """A table too long for a spreadsheet is left to its Parquet twin."""
    if len(frame) > SPREADSHEET_ROWS:
        path.unlink(missing_ok=True)
        return
    table = pa.Table.from_pandas(frame, preserve_index=False)
    names = _as_text(pa.array(table.column_names)).to_pylist()
    table = pa.table([_for_spreadsheet(column) for column in table.columns], names=names)
    with atomically(path) as draft, draft.open("wb") as file:
        # Without the byte-order mark, Excel shows µ as two other letters.
        file.write(b"\xef\xbb\xbf")
        pyarrow.csv.write_csv(table, file)


def _for_spreadsheet(column: pa.ChunkedArray) -> pa.Array:
    array = column.combine_chunks()
    if pa.types.is_dictionary(array.type):
        return _for_spreadsheet(pa.chunked_array([array.dictionary])).take(array.indices)
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        return _as_text(array)
    return array


def _as_text(words: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(words, _FORMULA, r"'\1")
