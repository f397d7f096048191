"""A sample sheet of any shape, read into one entry for each well or file."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

from cyclometry.errors import InputError
from cyclometry.inputs.names import GROUP_LABELS, fold, listing, usual_spellings
from cyclometry.inputs.rows import Page, read_pages, reading, refuse_over
from cyclometry.inputs.sheets.entry import KEYS, Entry
from cyclometry.inputs.sheets.grids import Grid, bare_grid, find_grids
from cyclometry.inputs.sheets.incucyte import read_plate_map
from cyclometry.inputs.sheets.lists import find_header, find_unnamed_wells, read_list
from cyclometry.inputs.sheets.quantities import split_doses, unify
from cyclometry.inputs.sheets.variables import grid_entries, plate_named

MAX_SHEET_BYTES = 20_000_000


def read_sheet(path: Path, notes: list[str], plates: Collection[str] = ()) -> list[Entry]:
    """The sheet's entries. What was assumed is added to `notes`; `plates` are the plates on disk."""
    with reading(path):
        refuse_over(path, path.stat().st_size, MAX_SHEET_BYTES, "Is it the sample sheet?")
    if path.suffix.lower() == ".platemap":
        entries = read_plate_map(path)
    else:
        entries = _read_pages(read_pages(path), plates, notes)
    if not entries:
        raise InputError(
            f"{path.name} lists no wells or files.\nA sample sheet is a list with a column named well "
            "or file, or grids with column numbers above and row letters to the left."
        )
    entries = _merge(_plates_from_pages(entries, plates, notes))
    interpret(entries, notes)
    return entries


def interpret(entries: list[Entry], notes: list[str]) -> None:
    """Give doses and times one unit, and treatments and cell lines one spelling."""
    split_doses(entries, notes)
    unify(entries, "dose", notes)
    unify(entries, "time", notes)
    for column in GROUP_LABELS:
        labelled = [entry.values for entry in entries if entry.values.get(column)]
        usual = usual_spellings(Counter(values[column] for values in labelled), column, notes)
        for values in labelled:
            values[column] = usual[values[column]]
    for entry in entries:
        for column in ("treatment", "gene", "sirna", "target"):
            if re.fullmatch(r"\d{4}-\d\d-\d\d|\d\d?-[A-Z][a-z]{2}", text := entry.values.get(column, "")):
                notes.append(f"The {column} {text} is a date; Excel does that to names such as SEPT2.")


def _read_pages(pages: list[Page], plates: Collection[str], notes: list[str]) -> list[Entry]:
    entries: list[Entry] = []
    grids: list[Grid] = []
    others = []
    for page in pages:
        if (header := find_header(page, {"well"}, {"row", "column"})) is not None:
            entries += read_list(page, header, notes)
        elif found := find_grids(page):
            grids += found
        elif (header := find_header(page, {"file"})) is not None:
            entries += read_list(page, header, notes)
        elif any(map(any, page.rows)):
            others.append(page)
    # Shapes with weaker evidence count only where there is nothing better, or notes would pass for them.
    is_last_resort = not entries and not grids
    for page in others:
        if is_last_resort and (place := find_unnamed_wells(page)):
            entries += read_list(page, place[0], notes, well_column=place[1])
        elif is_last_resort and (grid := bare_grid(page)):
            grids.append(grid)
        elif is_last_resort and (header := find_header(page, {"field"}, {"folder"}, {"sample"})) is not None:
            entries += read_list(page, header, notes)
        else:
            notes.append(f"{page.title} has no list or grid of wells, and was left out.")
    return entries + grid_entries(grids, plates, notes)


def _plates_from_pages(entries: list[Entry], plates: Collection[str], notes: list[str]) -> list[Entry]:
    """Worksheets are plates if named so, or if each gives the same variables for the same wells."""
    unplaced = [entry for entry in entries if not entry.values.get("plate") and not entry.values.get("file")]
    pages_of = defaultdict(set)
    for entry in unplaced:
        for column in entry.values.keys() - {*KEYS, "row", "column", "dose_unit", "time_unit"}:
            pages_of[entry.values.get("well"), column].add(entry.page)
    known = {fold(plate) for plate in plates}
    named = {entry.page for entry in unplaced if plate_named(entry.page, known)}
    are_plates = named.union(*(pages for pages in pages_of.values() if len(pages) > 1))
    for entry in unplaced:
        if entry.page in are_plates:
            entry.values["plate"] = entry.page
    if are_plates:
        notes.append(f"Each of these worksheets was taken for a plate: {listing(sorted(are_plates))}.")
    return entries


def _merge(entries: list[Entry]) -> list[Entry]:
    """One entry for each key, with all that the sheet says about it."""
    merged: dict[tuple[str, ...], Entry] = {}
    said_at: dict[tuple[tuple[str, ...], str], str] = {}
    for entry in entries:
        key = tuple(entry.values.get(name, "") for name in KEYS)
        key = key if any(key[1:]) else (*key, entry.values.get("sample", ""))
        values = merged.setdefault(key, Entry(entry.where, {})).values
        for column, text in entry.values.items():
            if text and values.get(column) and fold(values[column]) != fold(text):
                raise InputError(
                    f"{' '.join(part for part in key if part)} has two values for {column}: "
                    f"{values[column]!r} ({said_at[key, column]}) and {text!r} ({entry.where}).\n"
                    "Keep one. If they are different plates, add a plate column; if they are different "
                    "scenes of one file, add a field column."
                )
            if not values.get(column):
                values[column], said_at[key, column] = text, entry.where
    return list(merged.values())
