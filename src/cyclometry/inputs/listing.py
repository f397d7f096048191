"""The files under an input folder."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from cyclometry.errors import InputError
from cyclometry.inputs.formats import ENDINGS

_ZARR_MARKERS = {".zattrs", "zarr.json"}
_SKIPPED_FOLDERS = (".oif.files", "__macosx", "$recycle.bin", "@eadir", "ffc_profile")


class Listing:
    """File names by folder. They are plain strings, since a plate has tens of thousands."""

    def __init__(self, root: Path, folders: dict[str, list[str]]) -> None:
        self.root = root
        self.folders = folders
        self.present = {f"{folder}{os.sep}{name}" for folder, names in folders.items() for name in names}
        """Every path that was listed, taken or not."""

    def ending_in(self, *endings: str) -> Iterator[Path]:
        """The files with one of these lower-case endings."""
        for folder, names in list(self.folders.items()):
            yield from (Path(folder, name) for name in names if name.lower().endswith(endings))

    def images(self) -> list[Path]:
        """The image files that no layout has taken."""
        return list(self.ending_in(*ENDINGS))

    def locate(self, folder: str, relative: str) -> str:
        """The path of a file that an index names. Indexes come from Windows, where case is free."""
        path = folder + os.sep + relative.replace("\\", "/").replace("/", os.sep)
        return path if path in self.present else self._by_lower_case.get(path.lower(), path)

    def take(self, paths: Iterable[str]) -> None:
        """Drop files that have found their place."""
        if taken := set(paths):
            for folder, names in self.folders.items():
                self.folders[folder] = [name for name in names if f"{folder}{os.sep}{name}" not in taken]

    @cached_property
    def _by_lower_case(self) -> dict[str, str]:
        return {path.lower(): path for path in self.present}


def is_zarr(folder: Path) -> bool:
    return any((folder / marker).is_file() for marker in _ZARR_MARKERS)


def list_folder(root: Path) -> Listing:
    """Everything under `root` but hidden files and results folders. An OME-Zarr folder counts as a file."""
    folders: dict[str, list[str]] = {}
    visited: set[str] = set()
    for folder, children, names in os.walk(root, onerror=_refuse, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited or ("run.json" in names and folder != str(root)):
            children.clear()
        elif _ZARR_MARKERS.intersection(names):
            parent, name = os.path.split(folder)
            folders.setdefault(parent, []).append(name)
            children.clear()
        else:
            folders[folder] = sorted(name for name in names if not name.startswith("."))
            children[:] = sorted(
                name
                for name in children
                if not name.startswith(".") and not name.lower().endswith(_SKIPPED_FOLDERS)
            )
        visited.add(real)
    return Listing(root, folders)


def _refuse(error: OSError) -> None:
    if Path(error.filename).name not in ("System Volume Information", "lost+found"):
        raise InputError(f"{error.filename} cannot be listed: {error.strerror}.") from error
