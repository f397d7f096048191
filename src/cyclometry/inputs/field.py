"""A field: the channels at one place and time. It knows its shape, and reads pixels only on request."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from cyclometry.image import WHOLE, FloatImage, RawImage, Region


class Source(Protocol):
    """Where a field's pixels are. It holds no open file, so any thread or process can read from it."""

    def read(self, channel: int, region: Region) -> RawImage:
        """One channel as (z, y, x). A missing or damaged plane raises `InputError`, naming the file."""

    def flat_field(self, channel: int) -> FloatImage | None:
        """The instrument's gain as (y, x) with a mean of one, if it is known and not yet applied."""


@dataclass(frozen=True)
class Field:
    name: str
    """Unique in a run, and the same when other files are added."""
    sample: str
    """The sample that it belongs to when there is no sample sheet: its well, or else its file."""
    source: Source
    files: tuple[Path, ...]
    shape: tuple[int, int, int, int]
    """(c, z, y, x)"""
    channels: tuple[str, ...]
    """One name per channel; empty where the file gives none."""
    pixel_size_um: tuple[float, float] | None = None
    """(y, x)"""
    z_step_um: float | None = None
    bit_depth: int | None = None
    plate: str | None = None
    well: str | None = None
    """Spelled as A01."""
    time_point: int | None = None
    problem: str | None = None
    """Why it cannot be read, where that is known without reading it."""

    def read(self, channel: int, region: Region = WHOLE) -> RawImage:
        """The pixels of one channel, counted from 0, as (z, y, x)."""
        return self.source.read(channel, region)
