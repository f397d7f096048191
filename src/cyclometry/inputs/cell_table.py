"""A per-cell table from another tool, in the form in which our own measurements reach the calls."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cyclometry.errors import InputError
from cyclometry.inputs.names import plain_name
from cyclometry.inputs.tables.columns import Source, choose_size, choose_sources
from cyclometry.inputs.tables.loading import Loaded, load
from cyclometry.inputs.tables.places import find_places
from cyclometry.vocabulary import Role

# Another tool's solidity or phase is not ours, and must be neither read as ours nor overwritten by it.
_OURS = re.compile(
    r"sample|field|label|cell|phase|stage|confidence|reason|excluded|dna_content|misalignment|pairing"
    r"|solidity|concavity|contact|sharpness|in_frame|touches_\w+|field_[yx]|[a-z]+_um[23]?|area_px"
    r"|[a-z0-9_]+_(total|mean|median|sd|max|background|noise|saturated)"
)


@dataclass(frozen=True)
class CellTable:
    cells: pd.DataFrame
    """In the table's row order: field, label, our measurements, and then the table's other columns."""
    fields: pd.DataFrame
    """For `lay_out`."""
    sheet: pd.DataFrame
    """What the table says about each field's sample, for `lay_out` as `carried`."""
    notes: list[str]


def read_cell_table(path: Path, channels: Mapping[str, int | str] | None = None) -> CellTable:
    """Read CSV, TSV, compressed CSV, Parquet or Excel. `channels` names each role's column or stain."""
    notes: list[str] = []
    loaded = load(Path(path), notes)
    headers = loaded.table.column_names
    sources = choose_sources(loaded.file, headers, channels or {})
    measurements, taken = _measurements(loaded, sources, notes)
    places = find_places(loaded, {source.column for source in sources}, notes)
    field = pd.Categorical.from_codes(places.field_of_row, pd.Index(places.fields["field"]))
    cells = {"field": field, "label": _labels(loaded, places.field_of_row), **measurements}
    for header in headers:
        if taken.get(header) != header:
            cells[_carried_name(header, {*headers, *cells})] = loaded.table[header].to_pandas()
    return CellTable(pd.DataFrame(cells, copy=False), places.fields, places.sheet, notes)


def _carried_name(header: str, in_use: set[str]) -> str:
    name = header
    if _OURS.fullmatch(header):
        while name in in_use:
            name = f"table_{name}"
    return name


def _measurements(
    loaded: Loaded, sources: list[Source], notes: list[str]
) -> tuple[dict[str, NDArray[np.float64]], dict[str, str]]:
    """Our measurements, and the header that each was copied from."""
    taken = {f"{source.role}_{source.statistic}": source.column for source in sources}
    notes += [f"{role} = column {column} (each nucleus's {statistic})" for role, statistic, column in sources]
    if size := choose_size(loaded.table.column_names):
        taken[size[0]] = size[1]
        notes.append(f"size = column {size[1]}")
    measurements = {name: loaded.numbers(header) for name, header in taken.items()}
    for name, values in measurements.items():
        if missing := int(np.isnan(values).sum()):
            if missing == len(values) and name == "dna_total":
                raise InputError(
                    f"The column {taken[name]} of {loaded.file} has no values.\nExport it again."
                )
            notes.append(f"{missing:,} of {len(values):,} cells have no value in {taken[name]}.")
    for role, statistic, column in sources:
        if role == Role.DNA and statistic == "mean":
            # A G2 nucleus has twice the DNA and is larger, so its mean is hardly higher than a G1's.
            if not size:
                raise InputError(
                    f"{column} is a mean, and DNA content needs each nucleus's sum, or its area as well.\n"
                    "Export the integrated intensity, and name it with --channel dna=COLUMN."
                )
            measurements["dna_total"] = measurements["dna_mean"] * measurements[size[0]]
            notes.append(f"DNA content needs a sum, so {column} was multiplied by {size[1]}.")
        elif role != Role.DNA and size and f"{role}_mean" not in measurements:
            sizes = measurements[size[0]]
            measurements[f"{role}_mean"] = measurements[f"{role}_total"] / np.where(sizes > 0, sizes, np.nan)
    return measurements, taken


def _labels(loaded: Loaded, field_of_row: NDArray[np.intp]) -> NDArray[np.int64]:
    """The tool's own number for each object, where it has one; else a count within each field."""
    for header in loaded.table.column_names:
        if re.fullmatch(r"(nuclei_)?(label|object_?(number|no|id))", plain_name(header)):
            labels = loaded.table[header].to_pandas()
            pairs = pd.DataFrame({"field": field_of_row, "label": labels})
            if pd.api.types.is_integer_dtype(labels) and not pairs.duplicated().any():
                return np.asarray(labels, np.int64)
    return np.asarray(pd.Series(field_of_row).groupby(field_of_row).cumcount() + 1, np.int64)
