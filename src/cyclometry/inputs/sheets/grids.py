"""Sheets drawn as plates: grids with row letters and column numbers, and grids with neither."""

import re
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from cyclometry.errors import InputError
from cyclometry.inputs.names import fold, plain_name, understand
from cyclometry.inputs.numbers import is_number, whole_number
from cyclometry.inputs.rows import Page, is_total
from cyclometry.inputs.wells import MAX_COLUMNS, MAX_ROWS, row_number, well_name

PLATE_SHAPES = {(2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48)}
_CORNER_WORDS = {"", "well", "wells", "row", "rows", "col", "column", "columns", "plate", "r", "c", "x"}


@dataclass(frozen=True)
class Grid:
    page: Page
    names: tuple[str, ...]
    """What stands in its corner and above it, nearest first."""
    cells: list[tuple[str, str, int]]
    """Each well, its text, and its row on the page."""
    corner: str = ""


def find_grids(page: Page) -> list[Grid]:
    """Every grid with headers, whether stacked or side by side, and whichever way round it is drawn."""
    return _lettered_down(page) or _lettered_across(page)


def bare_grid(page: Page) -> Grid | None:
    """A grid without headers, where cell B3 of the page is row 3, column 2 of the plate: well C02."""
    filled = [
        (row, column) for row, cells in enumerate(page.rows) for column, text in enumerate(cells) if text
    ]
    rows, columns = sorted({row for row, _ in filled}), sorted({column for _, column in filled})
    if len(rows) < 2 or len(columns) < 3 or rows[-1] >= MAX_ROWS or columns[-1] >= MAX_COLUMNS:
        return None
    texts = [page.cell(*place) for place in filled]
    top = [text for text in page.rows[rows[0]] if text]
    is_whole_plate = (rows[-1] + 1, columns[-1] + 1) in PLATE_SHAPES
    looks_like_headers = any(understand(text)[0] not in ("", "control", "sample") for text in top)
    has_repeats = len(set(top)) < len(top) or texts.count(top[0]) > 1 or is_number(top[-1])
    looks_like_keys = all(_is_key(page.cell(row, columns[0])) for row in rows[1:])
    if looks_like_headers or looks_like_keys or not (has_repeats or (is_whole_plate and len(rows) > 4)):
        return None
    # Nothing but its place says which well a cell is, so anything that may have moved it is refused.
    is_moved_plate = (len(rows), len(columns)) in PLATE_SHAPES and len(rows) >= 8 and not is_whole_plate
    has_title = 2 * len(top) <= len(columns)
    has_gap = rows[-1] - rows[0] >= len(rows)
    has_numbers = _counts_up(top) and not _counts_up(page.rows[rows[1]])
    if is_moved_plate or has_title or has_gap or has_numbers or _has_row_letters(page, rows, columns[0]):
        raise InputError(
            f"{page.title} looks like a plate without headers, where a cell's place is its well, but a "
            "title, a lone header, an empty row or a margin may have moved the cells.\n"
            "Put the column numbers above the grid and the row letters to its left."
        )
    return Grid(
        page, (), [(well_name(row + 1, column + 1), page.cell(row, column), row) for row, column in filled]
    )


def _is_key(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Pa-p]\d\d?|.+\.[a-z]{2}[a-z0-9]{1,2}", text))


def _counts_up(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return filled == [str(number + 1) for number in range(len(filled))]


def _has_row_letters(page: Page, rows: list[int], column: int) -> bool:
    labels = [_letters(page.cell(row, column)) for row in rows[-3:]]
    return all(upper and lower == upper + 1 for upper, lower in pairwise(labels))


def _lettered_down(page: Page) -> list[Grid]:
    grids = []
    taken: set[tuple[int, int]] = set()
    for top in range(len(page.rows)):
        for numbers in _number_runs(page, top):
            for side in (min(numbers) - 1, max(numbers) + 1):
                # A row of doses 1, 2, 3 inside a grid is no header.
                if (top, side) not in taken and (rows := _plate_rows(page, top, side, numbers)):
                    cells = [
                        (well_name(plate_row, number), page.cell(row, column), row)
                        for row, plate_row in rows.items()
                        for column, number in numbers.items()
                    ]
                    span = (side, *numbers)
                    grids.append(Grid(page, _names(page, top, span, taken), cells, page.cell(top, side)))
                    taken.update((row, column) for row in (top, *rows) for column in span)
                    break
    return grids


def _lettered_across(page: Page) -> list[Grid]:
    if not any([_letters(cell) for cell in cells if len(cell) == 1][:3] == [1, 2, 3] for cells in page.rows):
        return []
    columns = list(zip_longest(*page.rows, fillvalue=""))
    turned = _lettered_down(Page(page.file, page.name, [list(cells) for cells in columns]))
    return [Grid(page, grid.names, grid.cells, grid.corner) for grid in turned]


def _number_runs(page: Page, row: int) -> list[dict[int, int]]:
    """Each run of neighbouring cells that could be column numbers, as the plate's column by the page's."""
    runs: list[dict[int, int]] = [{}]
    for column, text in enumerate(page.rows[row]):
        number = whole_number(re.sub(r"^col(umn)?[ _.]*", "", text.lower())) if text else None
        if number is not None and 1 <= number <= MAX_COLUMNS:
            runs[-1][column] = number
        elif runs[-1]:
            runs.append({})
    return [run for run in runs if len(run) > 1 and _is_monotonic(list(run.values()))]


def _is_monotonic(numbers: list[int]) -> bool:
    return all(a < b for a, b in pairwise(numbers)) or all(a > b for a, b in pairwise(numbers))


def _plate_rows(page: Page, top: int, side: int, numbers: dict[int, int]) -> dict[int, int]:
    """The plate's row for each row of the page that belongs to the grid headed at `top`."""
    rows: dict[int, int] = {}
    unlabelled = None
    for row in range(top + 1, min(len(page.rows), top + 4 * MAX_ROWS)):
        label, texts = page.cell(row, side), [page.cell(row, column) for column in numbers]
        plate_row = _letters(label)
        if label == str(len(rows) + 1) and _is_numbered_down(page, top, side, numbers):
            plate_row = len(rows) + 1
        is_next_header = [whole_number(text) for text in texts] == list(numbers.values()) and len(label) != 1
        if is_next_header or (label and not plate_row) or is_total([label, *texts]):
            break
        if plate_row and unlabelled is not None:
            raise InputError(
                f"{page.where(unlabelled)} lies within a grid but has no row letter.\n"
                "Give each variable a grid of its own, with one row for each row of the plate."
            )
        if plate_row:
            rows[row] = plate_row
        elif any(texts):
            if not rows:
                break
            unlabelled = row
    return rows


def _is_numbered_down(page: Page, top: int, side: int, numbers: dict[int, int]) -> bool:
    counts_across = list(numbers.values()) == list(range(1, len(numbers) + 1))
    return counts_across and [page.cell(top + step, side) for step in (1, 2)] == ["1", "2"]


def _letters(label: str) -> int:
    """The plate's row for A or "Row A"; 0 for anything else."""
    match = re.fullmatch(r"(?:row[ _]?)?([a-z]{1,2})", fold(label))
    return row_number(match[1]) if match and row_number(match[1]) <= MAX_ROWS else 0


def _names(page: Page, top: int, span: tuple[int, ...], taken: set[tuple[int, int]]) -> tuple[str, ...]:
    names = [page.cell(top, span[0])]
    for row in range(top - 1, max(top - 4, -1), -1):
        if (row, span[0]) in taken:
            break
        texts = dict.fromkeys(page.cell(row, column) for column in range(min(span) - 1, max(span) + 1))
        names.append(" ".join(text for text in texts if text))
    return tuple(name for name in names if not set(plain_name(name).split("_")) <= _CORNER_WORDS)
