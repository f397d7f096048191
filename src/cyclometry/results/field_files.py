"""What `fields/` holds for one field: all measurements, the labels, thumbnails, and for a few an overview."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cyclometry.errors import ResultsError
from cyclometry.files import atomically
from cyclometry.results.record import RunRecord

FIELDS = "fields"
TABLE_ROWS = Path(FIELDS, "table.parquet")
"""Where the rows are when they came from another tool's table."""
TABLE_SHEET = Path(FIELDS, "table-sheet.parquet")
"""What that table said about each field."""


def digest(*parts: object) -> str:
    """A short fingerprint of plain values."""
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()[:16]


def storage_name(field: str) -> str:
    """Readable, legal on every system, and distinct where only letter case differs."""
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '_', field)[-60:]}-{digest(field)[:8]}"


@dataclass(frozen=True)
class FieldFiles:
    folder: Path
    stored_as: str

    def _path(self, ending: str) -> Path:
        return self.folder / FIELDS / f"{Path(self.stored_as).name}.{ending}"

    @property
    def rows(self) -> Path:
        return self._path("parquet")

    @property
    def labels(self) -> Path:
        return self._path("labels.tif")

    @property
    def thumbnails(self) -> Path:
        return self._path("thumbnails.npz")

    @property
    def overview(self) -> Path:
        return self._path("overview.npz")

    @property
    def all(self) -> tuple[Path, ...]:
        return self.rows, self.labels, self.thumbnails, self.overview

    def clear(self) -> None:
        for path in self.all:
            path.unlink(missing_ok=True)

    def finish(self, rows: pd.DataFrame, key: str = "", facts: dict[str, Any] | None = None) -> None:
        """The rows are written last. Their `key` says what they were made from, so that a run can resume."""
        table = pa.Table.from_pandas(rows, preserve_index=False, nthreads=1)
        table = table.replace_schema_metadata({"cyclometry": json.dumps({"key": key, "facts": facts or {}})})
        with atomically(self.rows) as draft:
            pq.write_table(table, draft, use_dictionary=False, write_statistics=False)

    def facts(self, key: str) -> dict[str, Any] | None:
        """What `finish` stored, if the field is whole and was made from `key`."""
        try:
            stored = json.loads(pq.read_schema(self.rows).metadata[b"cyclometry"])
        except (OSError, pa.ArrowInvalid):
            return None
        return dict(stored["facts"]) if stored["key"] == key and self.labels.exists() else None


def read_rows(path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            return file.read(use_threads=False)
    except (OSError, pa.ArrowInvalid) as error:
        raise ResultsError(
            f"{path} is missing or damaged. Repeat the command that made this folder."
        ) from error


def read_measurements(folder: Path, record: RunRecord) -> pd.DataFrame:
    """The rows of all fields that did not fail, with their `field`."""
    if record.source == "table":
        return pd.DataFrame(read_rows(folder / TABLE_ROWS).to_pandas())
    whole = [field for field in record.fields if field.problem is None]
    tables = [read_rows(FieldFiles(folder, field.stored_as).rows) for field in whole]
    rows: pd.DataFrame = pa.concat_tables(tables, promote_options="permissive").to_pandas()
    codes = np.repeat(np.arange(len(whole)), [len(table) for table in tables])
    rows.insert(0, "field", pd.Categorical.from_codes(codes, pd.Index([field.field for field in whole])))
    return rows
