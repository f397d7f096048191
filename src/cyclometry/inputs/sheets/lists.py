"""Sheets with one row for each well or file."""

import re

from cyclometry.errors import InputError
from cyclometry.inputs.dose_units import is_unit
from cyclometry.inputs.names import fold, kept_names, name_columns, understand
from cyclometry.inputs.numbers import MISSING, is_number
from cyclometry.inputs.rows import Page, is_total
from cyclometry.inputs.sheets.entry import Entry
from cyclometry.inputs.spellings import well_at, wells_in
from cyclometry.inputs.wells import parse_well

HEADER_DEPTH = 100
"""How far down a header is looked for."""


def find_header(page: Page, *keys: set[str]) -> int | None:
    """The row that names all the columns of one of `keys`. Of several, the fullest: the rest are titles."""
    fullness = {}
    for row, cells in enumerate(page.rows[:HEADER_DEPTH]):
        meanings = {understand(cell)[0] for cell in cells if cell}
        if any(key <= meanings for key in keys) and not _is_column_numbers(cells):
            fullness[row] = (len(meanings - {""}), len(set(cells) - {""}))
    return max(fullness, key=fullness.__getitem__, default=None)


def find_unnamed_wells(page: Page) -> tuple[int, int] | None:
    """The header row and the column, in a list whose wells go by a name that we do not know."""
    found = []
    for column in range(max(map(len, page.rows[:HEADER_DEPTH]), default=0)):
        filled = [row for row in range(len(page.rows)) if page.cell(row, column)]
        others = [row for row in filled if not _is_lettered_well(page.cell(row, column))]
        wells = {page.cell(row, column) for row in filled if others and row > others[-1]}
        if len(wells) >= 2 and others[-1] < HEADER_DEPTH:
            found.append((others[-1], column))
    return found[0] if len(found) == 1 else None


def read_list(page: Page, header: int, notes: list[str], well_column: int | None = None) -> list[Entry]:
    headers = page.rows[header]
    names = _column_names(page, header, well_column, notes)
    if "folder" in names and _keys(names) in ([], ["sample"]):
        names[names.index("folder")] = "file"
    units = {name: understand(text)[1] for name, text in zip(names, headers, strict=False)}
    keys = _keys(names)
    columns = {kept: at for at, name in enumerate(names) if name for kept in kept_names(headers[at], name)}
    entries: list[Entry] = []
    for row in range(header + 1, len(page.rows)):
        cells = page.rows[row]
        if not any(cells) or cells == headers or _is_remark(cells):
            continue
        if page.separator and any(cells[len(headers) :]):
            raise InputError(
                f"{page.where(row)} has {len(cells)} values under {len(headers)} column names.\n"
                f"Put quotes around any value with {page.separator!r} in it, or name the extra column."
            )
        values = {name: page.cell(row, column) for name, column in columns.items()}
        if not entries and _is_units_row(values, keys):
            units |= {name: text.strip("()[]") for name, text in values.items() if fold(text) not in MISSING}
        elif is_total(cells) or not any(values[key] for key in keys):
            notes.append(f"{page.where(row)} names no {' or '.join(keys)}, and was left out.")
        else:
            for quantity in ("dose", "time"):
                if units.get(quantity) and not values.get(f"{quantity}_unit"):
                    values[f"{quantity}_unit"] = units[quantity]
            where = page.where(row)
            entries += [Entry(where, each, page.name) for each in _one_per_well(values, where)]
    _refuse_gaps_in_plates(entries)
    return entries


def _refuse_gaps_in_plates(entries: list[Entry]) -> None:
    """An empty plate could mean "as above" or "every plate"."""
    if len({entry.values.get("plate", "") for entry in entries} - {""}) > 1:
        for entry in entries:
            if not entry.values["plate"]:
                raise InputError(f"{entry.where} names no plate, while others do.\nFill in the plate column.")


def _column_names(page: Page, header: int, well_column: int | None, notes: list[str]) -> list[str]:
    headers = page.rows[header]
    names = name_columns(headers)
    if well_column is not None:
        names[well_column] = "well"
    for column, name in enumerate(names):
        if not name and any(page.cell(row, column) for row in range(header + 1, len(page.rows))):
            names[column] = f"column_{column + 1}"
        elif name and names.index(name) != column:
            raise InputError(
                f"{page.where(header)} has two columns for {name}: {headers[names.index(name)]} and "
                f"{headers[column]}.\nRename or delete one of them."
            )
        elif name in ("well", "treatment", "dose", "time") and not fold(headers[column]).startswith(name):
            notes.append(f"The column {headers[column]} of {page.title} was taken for {name}.")
    return names


def _keys(names: list[str]) -> list[str]:
    keys: list[str] = [key for key in ("well", "file") if key in names]
    if "well" not in names and {"row", "column"} <= set(names):
        keys += ["row", "column"]
    return keys or [key for key in ("field", "sample") if key in names]


def _one_per_well(values: dict[str, str], where: str) -> list[dict[str, str]]:
    if values.get("well"):
        return [values | {"well": well} for well in wells_in(values["well"], where)]
    if "well" not in values and {"row", "column"} <= values.keys():
        row, column = values.pop("row"), values.pop("column")
        values["well"] = well_at(row, column, where) if row or column else ""
    return [values]


def _is_units_row(values: dict[str, str], keys: list[str]) -> bool:
    if any(re.search(r"\d", text) for text in values.values()):
        return False
    has_unit = any(is_unit(values.get(quantity, ""), quantity) for quantity in ("dose", "time"))
    return has_unit or all(re.fullmatch(r"-?|[(\[].*[)\]]", values[key]) for key in keys)


def _is_remark(cells: list[str]) -> bool:
    return cells[0].startswith(("#", "```")) and not any(cells[1:])


def _is_column_numbers(cells: list[str]) -> bool:
    """Whether this is the top of a grid, whose corner may well say "Well" or "Row"."""
    filled = [cell for cell in cells if cell]
    return 2 * sum(map(is_number, filled)) > len(filled)


def _is_lettered_well(text: str) -> bool:
    return not text.isdecimal() and parse_well(fold(text)) is not None
