"""What every shape of sheet is read into."""

from dataclasses import dataclass

KEYS = ("plate", "well", "file", "field")
"""The columns that say which images an entry is about."""


@dataclass(frozen=True)
class Entry:
    """What a sheet says about one well, file or sample."""

    where: str
    """The file and row, for messages."""
    values: dict[str, str]
    """Text by our name for its column."""
    page: str = ""
    """The worksheet that it is on."""
