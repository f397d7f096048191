"""Which entries of a sheet are about which field."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import PureWindowsPath
from typing import NamedTuple

from cyclometry.errors import InputError
from cyclometry.inputs.names import fold, listing, plain_name
from cyclometry.inputs.sheets.entry import Entry

_EXTENSION = re.compile(r"(\.ome)?\.[a-z][a-z0-9]{1,4}$")


class Place(NamedTuple):
    """A field, with empty text for what is not known."""

    field: str
    sample: str
    plate: str
    well: str
    time_point: str
    files: str


def match(places: Sequence[Place], entries: list[Entry], notes: list[str]) -> list[list[Entry]]:
    """The entries for each place. What is in only one of the two is listed in `notes`."""
    entries = _with_folders_opened(places, entries)
    index = _Index(places, entries, notes)
    matches = [index.find(place) for place in places]
    used = {id(entry) for found in matches for entry in found}
    if places and not used:
        raise InputError(
            f"Nothing in the sample sheet matches the input. The sheet has "
            f"{listing(map(_label, entries), 6)}; the input has "
            f"{listing((place.sample for place in places), 6)}.\n"
            "Check that it is the right sheet. Files whose names show no well need a file column."
        )
    most = 6 if any(entry.values.get("file") for entry in entries) else 24
    if unused := [_label(entry) for entry in entries if id(entry) not in used]:
        notes.append(f"In the sample sheet but not in the input: {listing(unused, most)}.")
    if unlisted := [place.sample for place, found in zip(places, matches, strict=True) if not found]:
        notes.append(f"In the input but not in the sample sheet: {listing(unlisted, most)}.")
    return matches


def _with_folders_opened(places: Sequence[Place], entries: list[Entry]) -> list[Entry]:
    """An entry that names a folder and no file holds for all files in it, which are then one sample."""
    if not any(entry.values.get("file") for entry in entries):
        return entries
    names = {name for place in places for name, _ in _file_names(place)}
    files_in: dict[str, dict[PureWindowsPath, list[str]]] = defaultdict(lambda: defaultdict(list))
    if not all(_parts(entry.values.get("file", ""))[-1] in names for entry in entries):
        for file in dict.fromkeys(file for place in places for file in place.files.split("|")):
            for folder in PureWindowsPath(file).parents:
                files_in[fold(folder.name)][folder].append(file)
    opened = []
    for entry in entries:
        typed = _parts(entry.values.get("file", ""))
        alike = {} if typed[-1] in names or not typed[-1] else files_in[typed[-1]]
        folders = [folder for folder in alike if _parts(str(folder))[-len(typed) :] == typed]
        for folder in folders:
            values = dict(entry.values)
            if not any(map(values.get, ("sample", "well", "position"))):
                values["sample"] = "/".join(folder.parts[-len(typed) - (len(folders) > 1) :])
            opened += [replace(entry, values=values | {"file": file}) for file in alike[folder]]
        opened += [] if folders else [entry]
    return opened


class _Index:
    def __init__(self, places: Sequence[Place], entries: list[Entry], notes: list[str]) -> None:
        self.plate_of = _match_plates(places, entries, notes)
        self.field_names = {_field_name(place) for place in places}
        self.wells_of_files = defaultdict(set)
        for place in places:
            self.wells_of_files[place.files].add(place.well)
        self.entries: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry in entries:
            values = entry.values
            keys = [key for key in ("field", "file", "well") if values.get(key)] or ["sample"]
            for key in keys:
                self.entries[key, _parts(values[key])[-1] if key == "file" else fold(values[key])].append(
                    entry
                )

        # An entry is about the files that fit its folders best, which lets a moved experiment keep its sheet.
        self.best_fit: dict[int, int] = defaultdict(int)
        if any(key == "file" for key, _ in self.entries):
            for name, parts in chain.from_iterable(map(_file_names, places)):
                for entry in self.entries.get(("file", name), []):
                    self.best_fit[id(entry)] = max(self.best_fit[id(entry)], _shared_folders(entry, parts))

    def find(self, place: Place) -> list[Entry]:
        by_file = self._by_file(place) if self.best_fit else []
        # A field column may only number the fields of each well or file, and then names none of ours.
        by_field = [
            entry
            for entry in self._on_plate(place, "field", _field_name(place))
            if _agrees(entry, place) and (not entry.values.get("file") or not place.files or entry in by_file)
        ]
        by_well = self._on_plate(place, "well", place.well)
        for_whole_well = [entry for entry in by_well if not entry.values.get("file")]
        if found := by_field or by_file:
            return found + [entry for entry in for_whole_well if entry not in found]
        return by_well or self._on_plate(place, "sample", place.sample)

    def _on_plate(self, place: Place, key: str, text: str) -> list[Entry]:
        plate = self.plate_of.get(place.plate)
        entries = self.entries.get((key, fold(text)), [])
        return [
            entry for entry in entries if plate is None or fold(entry.values.get("plate", "")) in ("", plate)
        ]

    def _by_file(self, place: Place) -> list[Entry]:
        found = []
        for name, parts in _file_names(place):
            named = self.entries.get(("file", name), [])
            if len(named) > 1:
                named = [entry for entry in self._on_plate(place, "file", name) if _agrees(entry, place)]
            fitting = [entry for entry in named if _shared_folders(entry, parts) >= self.best_fit[id(entry)]]
            found += _in_same_folder(fitting, parts)
        is_many_wells = len(self.wells_of_files[place.files]) > 1
        return [
            entry
            for entry in found
            if (_agrees(entry, place) or not is_many_wells) and not self._names_another_field(entry, place)
        ]

    def _names_another_field(self, entry: Entry, place: Place) -> bool:
        field = fold(entry.values.get("field", ""))
        return field in self.field_names and field != _field_name(place)


def _field_name(place: Place) -> str:
    """A table's ImageNumber 7 is "field 7" to us, and 7 in a sheet."""
    return fold(place.field) if place.files else fold(place.field).removeprefix("field ")


def _agrees(entry: Entry, place: Place) -> bool:
    return not place.well or entry.values.get("well", "") in ("", place.well)


def _file_names(place: Place) -> Iterator[tuple[str, list[str]]]:
    """Each name by which a sheet may call one of the field's files, with the parts of that file's path."""
    for file in filter(None, place.files.split("|")):
        parts = _parts(file)
        for name in dict.fromkeys([parts[-1], _EXTENSION.sub("", parts[-1])]):
            yield name, parts


def _parts(file: str) -> list[str]:
    return [part for part in re.split(r"[\\/]", fold(file)) if part not in ("", ".")] or [""]


def _in_same_folder(entries: list[Entry], parts: list[str]) -> list[Entry]:
    """Of entries with one file name, those whose folders fit best: day1/a.tif is not day2/a.tif."""
    best = max((_shared_folders(entry, parts) for entry in entries), default=0)
    return [entry for entry in entries if _shared_folders(entry, parts) == best]


def _shared_folders(entry: Entry, parts: list[str]) -> int:
    pairs = zip(_parts(entry.values["file"])[-2::-1], parts[-2::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _match_plates(places: Sequence[Place], entries: list[Entry], notes: list[str]) -> dict[str, str]:
    """The sheet's plate, folded, for each plate of the input. A plate left out takes any entry."""
    in_sheet = list(dict.fromkeys(entry.values["plate"] for entry in entries if entry.values.get("plate")))
    on_disk = list(dict.fromkeys(place.plate for place in places))
    if not in_sheet:
        return {}
    plate_of = {plate: _same_plate(plate, in_sheet) for plate in on_disk}
    if any(plate_of.values()):
        return plate_of
    # A barcode in the sheet and a folder's name may be one plate, but plate 2 is not plate 1.
    are_siblings = len({re.sub(r"[\d_]", "", plain_name(plate)) for plate in (*in_sheet, *on_disk)}) == 1
    if len(in_sheet) == 1 and len(on_disk) == 1 and not (are_siblings and on_disk[0]):
        if on_disk[0]:
            notes.append(f"The sheet's plate {in_sheet[0]} was taken for {on_disk[0]}.")
    elif not all(entry.values.get("file") for entry in entries):
        raise InputError(
            f"The sample sheet has the plates {listing(in_sheet)}, but the input has "
            f"{listing(plate or 'a plate without a name' for plate in on_disk)}.\n"
            "Name the plates as the input does, or keep one layout, without a plate's name, for them all."
        )
    return {}


def _same_plate(plate: str, in_sheet: list[str]) -> str:
    """Instruments add to a plate's name, so Plate 1 is Plate1__2024-05-01, but is not Plate12."""

    def words(name: str) -> str:
        runs = re.findall(r"\d+|[^\W\d_]+", plain_name(name))
        return f" {' '.join(run.lstrip('0') or '0' for run in runs)} "

    own = words(plate)
    for fits in (
        lambda name: fold(name) == fold(plate),
        lambda name: own in (words(name), f" plate{words(name)}"),
        lambda name: own.startswith((words(name), f" plate{words(name)}")),
        lambda name: len(name) > 3 and words(name) in own,
    ):
        if plate and len(found := list(filter(fits, in_sheet))) == 1:
            return fold(found[0])
    return ""


def _label(entry: Entry) -> str:
    values = entry.values
    well = f"{values.get('plate', '')} {values['well']}".strip() if values.get("well") else ""
    return values.get("file") or well or values.get("field") or values.get("sample", "")
