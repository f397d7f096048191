"""Plates from file names alone."""

import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

from cyclometry.inputs.listing import Listing
from cyclometry.inputs.plates.plate import Plane, Plate
from cyclometry.inputs.wells import parse_well

WELL = r"[A-Z]{1,2}\d{1,3}"
IMAGE = r"(?i:(?:\.ome)?\.(?:tiff?|png))$"

_INNER_FOLDER = re.compile(r"images?|data|projection|timepoint_?\d+|zstep_\d+", re.IGNORECASE)

ToPlane = Callable[[str, re.Match[str]], Plane | None]
"""From a file's path and the match in its name; None leaves the file to other layouts."""


def plates_by_name(
    listing: Listing, pattern: re.Pattern[str], to_plane: ToPlane, *, prefix_is_plate: bool = True
) -> Iterator[Plate]:
    """One plate for each folder and each text before the match.

    Prefixes are free text and can look like anything, so patterns match the end of a name.
    """
    plates: dict[tuple[str, str], Plate] = {}
    for folder, names in listing.folders.items():
        for match in filter(None, map(pattern.search, names)):
            plane = to_plane(f"{folder}{os.sep}{match.string}", match)
            if plane is None or plane.well is None:
                continue
            prefix = match.string[: match.start()] if prefix_is_plate else ""
            key = (plate_folder(folder, plane.well), prefix)
            if key not in plates:
                plates[key] = Plate(prefix.strip("_- ") or Path(key[0]).name, key[0])
            plates[key].planes.append(plane)
    return iter(plates.values())


@lru_cache(maxsize=4096)
def plate_folder(folder: str, well: str | None = None) -> str:
    """The folder of the whole plate, above those that instruments make for wells, time points and planes."""
    parent, name = os.path.split(folder)
    inner = _INNER_FOLDER.fullmatch(name) or (well and parse_well(name) == well)
    return plate_folder(parent, well) if inner else folder


def site_name(number: str | int | None) -> str:
    return f"f{int(number or 0)}" if number is not None else "f1"
