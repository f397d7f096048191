"""Model files: plain arrays and a versioned JSON header in one NumPy archive. Nothing in them is run."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from cyclometry.errors import InputError, SettingsError
from cyclometry.files import atomically

FORMAT_VERSION = 1
_MOST_BYTES = 1 << 30

Arrays = Mapping[str, NDArray[Any]]


def write_model(path: Path, kind: str, header: Mapping[str, Any], arrays: Arrays) -> None:
    """Write a model. `kind` is the word after `cyclometry train` that makes it."""
    text = json.dumps({**header, "format_version": FORMAT_VERSION, "kind": kind})
    try:
        with atomically(path) as draft, draft.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, header=np.array(text), **arrays)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}). Choose another file.") from error


def check_replaceable(path: Path, kind: str) -> None:
    """Training takes a while, and its result replaces nothing but an earlier model of its kind."""
    if path.exists():
        try:
            read_model(path, kind)
        except InputError as error:
            raise SettingsError(
                f"{path} exists and is not a {kind} model. Name a new file, for example --out {kind}.npz."
            ) from error


def read_model(path: Path, kind: str) -> tuple[dict[str, Any], Arrays]:
    """The header and arrays of a model of this `kind`."""
    way_out = f"Pass a file written by `cyclometry train {kind}`."
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
            if archive.zip and sum(member.file_size for member in archive.zip.infolist()) > _MOST_BYTES:
                raise InputError(f"{path} unpacks to over 1 GB, which no model does. {way_out}")
            header = dict(json.loads(str(archive["header"])))
            version, found_kind = int(header["format_version"]), header["kind"]
            arrays = {name: np.asarray(archive[name]) for name in archive.files if name != "header"}
    except OSError as error:
        raise InputError(f"The model {path} cannot be read ({error.strerror}). {way_out}") from error
    except (BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, MemoryError) as error:
        raise InputError(f"{path} is not a cyclometry model, or is damaged. {way_out}") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {version}, and this cyclometry reads up to {FORMAT_VERSION}. "
            "Upgrade cyclometry, or train the model again."
        )
    if found_kind != kind:
        raise InputError(f"{path} is a {found_kind} model, and a {kind} model is needed. {way_out}")
    return header, arrays
