"""Wells in names that people chose, such as `plate1_B03_f2`. Day D3 and mouse M12 must not become wells."""

import re
from collections.abc import Collection
from typing import NamedTuple

from cyclometry.inputs.wells import parse_well

_WELL = re.compile(
    r"(?:^|(?<=[_\- .]))((?:[Ww]ell[_\- ]?)?)(A?[A-Z]\d\d?|r\d\dc\d\d)"
    r"((?:[_\- .]?(?i:f|fld|field|fov|s|site|p|pos|im|img|tile)[_\- ]?\d+|[_\- .]\d+)?)"
    r"(?:[_\- .]?[tT](\d+))?$"
)
_NUMBERED = "FPSTZ"
"""Letters that count fields, positions, sites, times and planes as often as they name rows."""


class NamedWell(NamedTuple):
    prefix: str
    well: str
    site: str
    time: int


def wells_in_names(names: Collection[str]) -> dict[str, NamedWell]:
    """The well of each name, or of none: every name must end in a well, and perhaps a field and a time."""
    shared = _shared_ending(names)
    matches = {name: _WELL.search(name.removesuffix(shared)) or _WELL.search(name) for name in names}
    placed, evidence = {}, False
    for name, match in matches.items():
        if match is None or not (well := parse_well(match[2])):
            return {}
        site = re.sub(r"\D", "", match[3])
        placed[name] = NamedWell(name[: match.start()], well, f"f{int(site or 1)}", int(match[4] or 1))
        padded = len(match[2]) > 2 and match[2][-2] == "0"
        bare = match.start() == 0 and bool(re.search(r"[A-Za-z]", match[3]))
        evidence |= bool(match[1]) or ((padded or bare) and well[0] not in _NUMBERED)

    rows = {each.well[:-2] for each in placed.values()}
    plates = {each.prefix for each in placed.values()}
    on_plate = all(row <= "P" for row in rows) or len(rows) > 8
    # With a prefix that changes while the well does not, the "well" is a day, a dose or a clone.
    per_plate = len({(each.prefix, each.well) for each in placed.values()}) / max(len(plates), 1)
    repeats = len(plates) > 1 and (per_plate < 2 or len(rows) < 2) and not _one_each(placed.values())
    distinct = len(set(placed.values())) == len(placed)
    return placed if on_plate and distinct and not repeats and (evidence or len(rows) > 1) else {}


def _one_each(placed: Collection[NamedWell]) -> bool:
    """Whether every prefix labels one well of its own, in several rows."""
    pairs = {(each.prefix, each.well) for each in placed}
    prefixes, wells = {prefix for prefix, _ in pairs}, {well for _, well in pairs}
    return len(pairs) == len(prefixes) == len(wells) and len({well[0] for well in wells}) > 1


def _shared_ending(names: Collection[str]) -> str:
    """Words without digits that close every name, such as `_max`."""
    ending = re.search(r"(?:[_\- .][A-Za-z]+)+$", next(iter(names), ""))
    return ending[0] if ending and all(name.endswith(ending[0]) for name in names) else ""
