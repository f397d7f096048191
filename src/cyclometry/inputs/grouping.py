"""Any other folder: files of one field's channels or planes are joined, and wells are taken from names."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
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
from cyclometry.inputs.plates.naming import count_time_from_one, plates_in
from cyclometry.inputs.plates.plate import Plane, Plate
from cyclometry.inputs.wells import natural_key
from cyclometry.vocabulary import CHROMATIN_ROLES

_Z = re.compile(r"[_\- .]?(?<![A-Za-z])[zZ](\d{1,5})(?!\d)")
_SEPARATORS = "_- ./"

_Group: TypeAlias = dict[str, dict[int, str]]
"""One field's paths by channel and z."""


def group_files(
    listing: Listing, headers: Headers, known: Collection[str], notes: list[str]
) -> Iterator[Plate]:
    """Plates of the images that belong together by their names. The others are left in the listing."""
    stacks = _stacks(listing, headers)
    by_folder: dict[str, dict[str, _Group]] = defaultdict(dict)
    for name, group in _channel_groups(stacks, listing, headers, known, notes).items():
        by_folder[name.rpartition("/")[0]][name] = group
    for under, groups in by_folder.items():
        folder = str(listing.root / under)
        for plate in _plates(folder, groups, listing.root, headers, notes):
            channels = sorted({plane.channel for plane in plate.planes}, key=natural_key)
            plate.channel_names = {channel: "" if is_counter(channel) else channel for channel in channels}
            plate.by_instrument = False
            yield count_time_from_one(plate)


def _stacks(listing: Listing, headers: Headers) -> dict[str, dict[int, str]]:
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
    stacks: dict[str, dict[int, str]],
    listing: Listing,
    headers: Headers,
    known: Collection[str],
    notes: list[str],
) -> dict[str, _Group]:
    """Every stack under the name of its field, with its channel if the files of that field fit together."""
    frames: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for name, (before, channel, after) in split_names(stacks, known).items():
        if not is_derived(channel):
            frames[before, after][channel] = name
    families: dict[tuple[str, frozenset[str]], list[tuple[str, str]]] = defaultdict(list)
    for (before, after), names in frames.items():
        families[_joined(before, after).rpartition("/")[0], frozenset(names)].append((before, after))

    sizes = Counter(name.rpartition("/")[0] for name in stacks)
    accepted: dict[str, list[frozenset[str]]] = defaultdict(list)
    for (under, channels), members in families.items():
        examples = ({channel: stacks[name] for channel, name in frames[frame].items()} for frame in members)
        if len(channels) > 1 and any(_fit_together(group, headers) for group in islice(examples, 5)):
            accepted[under].append(channels)

    groups: dict[str, _Group] = {}
    taken: set[str] = set()
    for under, sets in accepted.items():
        own = [frame for (where, channels), members in families.items() for frame in members
               if where == under and any(channels <= each for each in sets)]  # fmt: skip
        names = {name for frame in own for name in frames[frame].values()}
        folders = {name.rpartition("/")[0] for name in names}
        derived = {
            name for name in stacks.keys() - names if name.rpartition("/")[0] in folders and _is_derived(name)
        }
        # A few names that pair up among many that do not are a coincidence.
        if 2 * len(names) <= sum(sizes[folder] for folder in folders) - len(derived):
            continue
        for frame in own:
            name = _joined(*frame) or listing.root.name
            name = name if name not in groups and name not in stacks else next(iter(frames[frame].values()))
            groups[name] = {channel: stacks[each] for channel, each in frames[frame].items()}
        taken |= names | derived
        listed = ", ".join(sorted(max(sets, key=len), key=natural_key))
        notes.append(
            f"Files that differ only in {listed} are the channels of one field. --pattern overrules that."
        )
        if derived:
            listing.take(path for name in derived for path in stacks[name].values())
            notes.append(f"{len(derived)} masks or merged pictures are left out, such as {min(derived)}.")
    return groups | {name: {"": stack} for name, stack in stacks.items() if name not in taken}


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
    """The fields of one folder. Those that lack a channel stay with their kind, where they fail by name."""
    wells = wells_in_names([name.rpartition("/")[2] for name in groups])
    lone = [group[""][0] for group in groups.values() if list(group) == [""] and list(group[""]) == [0]]
    if (
        wells
        and lone
        and not any(_stands_alone(header) and not header[0].well for header in map(headers.of, lone[:5]))
    ):
        wells = {}
    if wells:
        example = next(iter(wells))
        notes.append(
            f"Wells are taken from file names: {example} is {wells[example].well}. --pattern overrules that."
        )

    counts = Counter(frozenset(group) for group in groups.values())
    kinds = {
        channels: max(
            (
                each
                for each in counts
                if channels <= each
                and (each == channels or len(channels) == 1 or counts[each] >= counts[channels])
            ),
            key=len,
        )
        for channels in counts
    }
    planes: dict[frozenset[str], dict[str, list[Plane]]] = defaultdict(lambda: defaultdict(list))
    for name, group in groups.items():
        if wells or list(group) != [""] or len(group[""]) > 1:
            prefix, well, site, time = wells.get(name.rpartition("/")[2]) or ("", None, name, 1)
            planes[kinds[frozenset(group)]][prefix].extend(
                Plane(path, well, site, time, z, channel)
                for channel, stack in group.items()
                for z, path in stack.items()
            )
    for by_prefix in planes.values():
        yield from plates_in(folder, by_prefix) if wells else [Plate("", str(root), by_prefix[""])]
