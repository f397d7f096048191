"""The right to write a results folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cyclometry.errors import ResultsError
from cyclometry.results.record import RECORD_NAME, RunRecord, read_record

_LOCK_NAME = ".lock"
# What a file manager leaves in an empty folder, and what a user may put there before the first run.
_HARMLESS = {".ds_store", "thumbs.db", "desktop.ini", "gates.toml", _LOCK_NAME}


@contextmanager
def claimed(folder: Path) -> Iterator[RunRecord | None]:
    """Hold `folder` against other runs, and give the record of the results that it has, if any."""
    try:
        if not (folder / RECORD_NAME).exists():
            _refuse_if_in_use(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / _LOCK_NAME, blocking=False):
            for pattern in (".draft-*", "*/.draft-*"):
                for draft in folder.glob(pattern):
                    # It may be an export's folder, or on Windows a file that another program still has open.
                    with suppress(OSError):
                        draft.unlink()
            yield read_record(folder) if (folder / RECORD_NAME).exists() else None
    except Timeout as error:
        raise ResultsError(
            f"Another run is writing to {folder}. Wait for it, or choose another --out."
        ) from error
    except OSError as error:
        locked = Path(error.filename2 or error.filename or folder)
        if isinstance(error, PermissionError) and locked.is_file():
            raise ResultsError(
                f"{locked} cannot be replaced. What was finished is kept. If it is open in Excel or another program, "
                "close it; otherwise check that you may write there. Then try again."
            ) from error
        raise ResultsError(
            f"The results could not be written to {folder}: {error.strerror or error}. What was finished is kept. "
            "Free some space or choose another --out, and run the same command again."
        ) from error


def taken_by(previous: RunRecord, folder: Path) -> ResultsError:
    """The refusal to replace another experiment's results."""
    return ResultsError(
        f"{folder} holds the results of {previous.inputs[0]}, and nothing in it was changed. "
        "Choose another --out, or delete that folder first."
    )


def _refuse_if_in_use(folder: Path) -> None:
    if folder.is_file():
        raise ResultsError(f"{folder} is a file, and results need a folder. Choose another --out.")
    names = sorted(path.name for path in folder.glob("*"))
    if others := [name for name in names if name.lower() not in _HARMLESS and not name.startswith(".draft-")]:
        raise ResultsError(
            f"{folder} already holds other files, such as {others[0]}, and nothing in it was changed. "
            "Choose a new or empty folder for --out."
        )
