"""Which variable, and which plate, each grid is about."""

import re
from collections.abc import Collection

from cyclometry.inputs.names import fold, kept_names, name_columns, plain_name, understand
from cyclometry.inputs.sheets.entry import Entry
from cyclometry.inputs.sheets.grids import Grid

_PLATE = re.compile(
    r"plate(?: ?(?:id|name|barcode))?\s*[:=]\s*(.+)|(plate[ _#-]*(?:\d+|[a-z]\b).*)", re.IGNORECASE
)
_UNNAMED_PAGE = re.compile(r"((sheet|tabelle|feuil|hoja|foglio|blad|plate|layout|(plate ?)?map) ?\d*)?")


def grid_entries(grids: list[Grid], plates: Collection[str], notes: list[str]) -> list[Entry]:
    """One entry for each cell. `plates` are the plates on disk, after which a grid may be named."""
    known = {fold(plate) for plate in plates}
    headers = [_variable(grid, known, is_alone=len(grids) == 1) for grid in grids]
    distinct = list({plain_name(header): header for header in headers}.values())
    name_of = dict(zip(map(plain_name, distinct), name_columns(distinct), strict=True))
    entries = []
    plate, page = "", None
    for grid, header in zip(grids, headers, strict=True):
        # A plate's name holds for the grids below it on the same page.
        titled = [name for text in grid.names if (name := plate_named(text, known))]
        plate = titled[0] if titled else plate if grid.page is page else ""
        page = grid.page
        name, unit = name_of[plain_name(header)], understand(header)[1]
        shared = {"plate": plate} if plate else {}
        if unit and name in ("dose", "time"):
            shared[f"{name}_unit"] = unit
        kept = kept_names(header, name)
        entries += [
            Entry(page.where(row), {"well": well, **dict.fromkeys(kept, text), **shared}, page.name)
            for well, text, row in grid.cells
            if text
        ]
        if not grid.names or plain_name(header) != name:
            wells = f"{grid.cells[0][0]} to {grid.cells[-1][0]}"
            called = f" ({header})" if grid.names else ""
            notes.append(f"The grid of wells {wells}{called} in {page.title} was taken for {name}.")
    return entries


def plate_named(text: str, known: Collection[str]) -> str:
    """The plate that a title such as "Plate 2" or "Plate: X17" names, or nothing."""
    match = _PLATE.fullmatch(text)
    return text if fold(text) in known else (match[1] or match[2]) if match else ""


def _variable(grid: Grid, known: Collection[str], is_alone: bool) -> str:
    page_name = "" if _UNNAMED_PAGE.fullmatch(fold(grid.page.name)) else grid.page.name
    names = [name for name in (*grid.names, page_name) if plain_name(name) and not plate_named(name, known)]
    if names and names[0] == grid.corner:
        return grid.corner
    understood = [name for name in names if understand(name)[0]]
    if is_alone:
        # The title of a lone grid is the experiment's, more often than not.
        return understood[0] if understood else "treatment"
    return names[0] if names else "treatment"
