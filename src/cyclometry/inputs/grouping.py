"""Any other folder: files of one field's channels or planes are joined, and wells are taken from names."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from cyclometry.inputs.channel_names import role_named
from cyclometry.inputs.channel_parts import is_counter, is_derived, split_names
from cyclometry.inputs.field import Field
from cyclometry.inputs.formats import ENDINGS
from cyclometry.inputs.headers import Headers
from cyclometry.inputs.listing import Listing, without_ending
from cyclometry.inputs.named_wells import wells_in_names
from cyclometry.inputs.plates.naming import count_time_from_one, plate_folder, plates_in
from cyclometry.inputs.plates.plate import Plane, Plate
from cyclometry.inputs.wells import natural_key
from cyclometry.vocabulary import CHROMATIN_ROLES

_Z = re.compile(r"[_\- .]?(?<![A-Za-z])[zZ](\d{1,5})(?!\d)")
_SEPARATORS = "_- ./"

_Stack: TypeAlias = dict[int, str]
"""Paths by z."""
_Group: TypeAlias = dict[str, _Stack]
"""One field's stacks by channel."""
_Names: TypeAlias = dict[str, str]
"""The names of one field's stacks by channel."""


def group_files(
    listing: Listing, headers: Headers, known: Collection[str], notes: list[str]
) -> Iterator[Plate]:
    """Plates of the images that belong together by their names. The others are left in the listing."""
    stacks = _stacks(listing, headers)
    by_folder: dict[str, dict[str, _Group]] = defaultdict(dict)
    for name, group in _channel_groups(stacks, listing, headers, known, notes).items():
        by_folder[_folder_of(name)][name] = group
    for under, groups in by_folder.items():
        folder = str(listing.root / under)
        for plate in _plates(folder, groups, listing.root, headers, notes):
            channels = sorted({plane.channel for plane in plate.planes}, key=natural_key)
            plate.channel_names = {channel: "" if is_counter(channel) else channel for channel in channels}
            plate.by_instrument = False
            yield count_time_from_one(plate)


def _stacks(listing: Listing, headers: Headers) -> dict[str, _Stack]:
    """Paths by their name under the root and by z, which joins `x_z01.tif` and `x_z02.tif`."""
    by_name: dict[str, list[str]] = defaultdict(list)
    for folder, names in listing.folders.items():
        under = "".join(f"{step}/" for step in Path(folder).parts[len(listing.root.parts) :])
        for name in names:
            if name.lower().endswith(ENDINGS):
                by_name[under + without_ending(name)].append(f"{folder}{os.sep}{name}")
    paths = {name: found[0] for name, found in by_name.items() if len(found) == 1}

    planes: dict[str, dict[int, str]] = defaultdict(dict)
    for name in paths:
        if match := _Z.search(name, name.rfind("/") + 1):
            planes[name[: match.start()] + name[match.end() :]][int(match[1])] = name
    stacks = {name: {0: path} for name, path in paths.items()}
    stackable = [name for name, levels in planes.items() if len(levels) > 1 and name not in stacks]
    first = [paths[next(iter(planes[name].values()))] for name in stackable[:3]]
    if any(_stands_alone(header) and header[0].shape[1] == 1 for header in map(headers.of, first)):
        for name in stackable:
            stacks[name] = {z: stacks.pop(plane)[0] for z, plane in planes[name].items()}
    return stacks


def _channel_groups(
    stacks: dict[str, _Stack], listing: Listing, headers: Headers, known: Collection[str], notes: list[str]
) -> dict[str, _Group]:
    """Every stack under the name of its field, with its channel if the files of that field fit together."""
    candidates: dict[str, dict[tuple[str, str], _Names]] = defaultdict(lambda: defaultdict(dict))
    for name, (before, channel, after) in split_names(stacks, known).items():
        if not is_derived(channel):
            candidates[_folder_of(_joined(before, after))][before, after][channel] = name
    in_folder: dict[str, set[str]] = defaultdict(set)
    for name in stacks:
        in_folder[_folder_of(name)].add(name)

    groups: dict[str, _Group] = {}
    taken: set[str] = set()
    for frames in candidates.values():
        kinds = _fitting_kinds(frames.values(), stacks, headers)
        own = {frame: names for frame, names in frames.items() if any(names.keys() <= kind for kind in kinds)}
        joined = {name for names in own.values() for name in names.values()}
        others = set().union(*(in_folder[folder] for folder in set(map(_folder_of, joined)))) - joined
        derived = set(filter(_is_derived, others))
        # A few names that pair up among many that do not are a coincidence.
        if len(joined) <= len(others - derived):
            continue
        for frame, names in own.items():
            name = _joined(*frame) or listing.root.name
            name = name if name not in groups and name not in stacks else min(names.values())
            groups[name] = {channel: stacks[each] for channel, each in names.items()}
        taken |= joined | derived
        listed = ", ".join(sorted(max(kinds, key=len), key=natural_key))
        notes.append(
            f"Files that differ only in {listed} are one field's channels. --pattern overrules that."
        )
        if derived:
            listing.take(path for name in derived for path in stacks[name].values())
            notes.append(f"Masks and merged pictures are left out: {min(derived)} and those like it.")
    return groups | {name: {"": stack} for name, stack in stacks.items() if name not in taken}


def _fitting_kinds(
    fields: Iterable[_Names], stacks: dict[str, _Stack], headers: Headers
) -> list[frozenset[str]]:
    """The sets of channels whose files fit together, judged by the first few fields that have each."""
    examples: dict[frozenset[str], list[_Names]] = defaultdict(list)
    for names in fields:
        examples[frozenset(names)].append(names)
    return [
        kind
        for kind, found in examples.items()
        if len(kind) > 1
        and any(
            _fit_together({channel: stacks[name] for channel, name in names.items()}, headers)
            for names in found[:5]
        )
    ]


def _folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def _is_derived(name: str) -> bool:
    return any(map(is_derived, re.split(r"[\W_]+", name.rpartition("/")[2])))


def _joined(before: str, after: str) -> str:
    """A name without its channel."""
    if not after or before.endswith("/") or not before:
        return (before + after.lstrip(_SEPARATORS)).rstrip(_SEPARATORS)
    return before.rstrip(_SEPARATORS) + after if after[0] in _SEPARATORS else before + after


def _stands_alone(header: list[Field]) -> bool:
    """Whether a file is readable and not one of a set that describes itself."""
    return bool(header[0].channels) and all(len(field.files) == 1 for field in header)


def _fit_together(group: _Group, headers: Headers) -> bool:
    """Whether files can be the channels of one field. Two images of the same channels are two fields."""
    described = [headers.of(next(iter(stack.values()))) for stack in group.values()]
    readable = [header for header in described if header[0].channels]
    if not readable or not all(map(_stands_alone, readable)):
        return False
    if len({(len(header), header[0].shape[2:]) for header in readable}) > 1:
        return False
    counts = [len(header[0].channels) for header in readable]
    names = [name for header in readable for name in header[0].dyes or header[0].channels]
    nuclear = [name for name in names if role_named(name) in CHROMATIN_ROLES]
    if len(set(nuclear)) < len(nuclear):
        return False
    # Two passes of one microscope are told by their own channel names, by their numbers, or by holding
    # different numbers of channels. RGB exports of single channels each have three.
    passes = all(channel.lower().startswith("pass") for channel in group)
    exports = all(header[0].channels[0] == "red" for header in readable) and not any(map(is_counter, group))
    distinct = all(names) and len(set(names)) == len(names)
    return max(counts) == 1 or len(set(counts)) > 1 or distinct or passes or exports


def _plates(
    folder: str, groups: dict[str, _Group], root: Path, headers: Headers, notes: list[str]
) -> Iterator[Plate]:
    """The fields of one folder, but for single files without a well, which need no assembling."""
    wells = wells_in_names([name.rpartition("/")[2] for name in groups])
    single = {name: group[""][0] for name, group in groups.items() if list(group.get("", ())) == [0]}
    if wells and single:
        sampled = map(headers.of, islice(single.values(), 5))
        wells = wells if any(_stands_alone(header) and not header[0].well for header in sampled) else {}
    if wells:
        name, named = next(iter(wells.items()))
        notes.append(f"Wells are taken from file names: {name} is {named.well}. --pattern overrules that.")

    counts = Counter(frozenset(group) for group in groups.values())
    kinds = {channels: _kind_of(channels, counts) for channels in counts}
    planes: dict[frozenset[str], dict[str, list[Plane]]] = defaultdict(lambda: defaultdict(list))
    for name, group in groups.items():
        if wells or name not in single:
            prefix, well, site, time = wells.get(name.rpartition("/")[2]) or ("", None, name, 1)
            planes[kinds[frozenset(group)]][prefix].extend(
                Plane(path, well, site, time, z, channel)
                for channel, stack in group.items()
                for z, path in stack.items()
            )
    for by_prefix in planes.values():
        yield from (
            plates_in(plate_folder(folder), by_prefix) if wells else [Plate("", str(root), by_prefix[""])]
        )


def _kind_of(channels: frozenset[str], counts: Counter[frozenset[str]]) -> frozenset[str]:
    """The channels that a field should have. One that lacks what most others have then fails by name."""
    fuller = [
        kind
        for kind in counts
        if channels < kind and (len(channels) == 1 or counts[kind] >= counts[channels])
    ]
    return max(fuller, key=counts.__getitem__) if fuller else channels
