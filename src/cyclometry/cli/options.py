"""The options that commands share. Their checks and defaults are those of `cyclometry.settings`."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from cyclometry.errors import SettingsError

_READING = Group("Reading the images", sort_key=2)
_OUTLINING = Group("Finding nuclei", sort_key=3)
_CALLING = Group("Calling phases", sort_key=4)


@dataclass(kw_only=True)
class _Options:
    def values(self) -> dict[str, Any]:
        """The settings that were given."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in given.items() if value is not None}


def _pairs(words: list[str], option: str, example: str) -> list[tuple[str, str]]:
    pairs = [word.partition("=") for word in words]
    for word, (key, _, value) in zip(words, pairs, strict=True):
        if not key.strip() or not value.strip():
            raise SettingsError(
                f"{option} {word} needs two parts joined by =, for example {option} {example}."
            )
    return [(key.strip(), value.strip()) for key, _, value in pairs]


def channel_settings(words: list[str]) -> dict[str, int | str]:
    channels: dict[str, int | str] = {}
    for role, value in _pairs(words, "--channel", "dna=1"):
        if role.lower() in channels:
            raise SettingsError(f"--channel names {role} twice. Give each role one channel.")
        channels[role.lower()] = int(value) if value.isdecimal() else value
    return channels


@Parameter(name="*", group=_READING)
@dataclass(kw_only=True)
class ReadingOptions(_Options):
    channels: Annotated[list[str] | None, Parameter(name="--channel")] = None
    """ROLE=NAME or ROLE=NUMBER (from 1), once per channel: dna, histone, edu, ph3, mpm2, cdt1, geminin or your own."""
    pixel_size_um: Annotated[float | None, Parameter(name="--pixel-size")] = None
    """Pixel size in micrometres; overrules the file's."""
    z_step_um: Annotated[float | None, Parameter(name="--z-step")] = None
    """Distance between planes in micrometres; overrules the file's."""
    axes: str | None = None
    """Order of the axes, such as CYX or ZCYX, for files that do not name them."""
    pattern: str | None = None
    """How file names are built, such as {well}_f{field}_{channel}.tif."""
    planes: Literal["auto", "focus", "project", "volume"] | None = None
    """Use the sharpest plane, the planes' mean, or the volume. By default the depth decides."""
    background: Literal["local", "median", "mode"] | None = None
    """Subtract the level around each nucleus (the default), or each image's median or mode."""
    wells: str | None = None
    """Read only these wells, such as A01,B02."""

    def values(self) -> dict[str, Any]:
        values = super().values()
        if self.channels:
            values["channels"] = channel_settings(self.channels)
        if self.wells:
            values["wells"] = self.wells.replace(",", " ").split()
        return values


@Parameter(name="*", group=_OUTLINING)
@dataclass(kw_only=True)
class OutliningOptions(_Options):
    segmenter: Literal["auto", "network", "basins", "blobs"] | None = None
    """The method that outlines nuclei. By default, the one that measured best for the kind of image."""
    diameter_um: Annotated[float | None, Parameter(name="--diameter")] = None
    """Typical nuclear diameter in micrometres. By default it is estimated from the images."""
    threshold: Literal["poisson", "otsu", "ratio"] | None = None
    """The foreground rule of the blobs segmenter."""
    merge_model: Path | None = None
    """A model from cyclometry train merge, for the blobs segmenter."""
    masks: Path | None = None
    """A folder of label images from another tool, matched by file name."""


@Parameter(name="*", group=_CALLING)
@dataclass(kw_only=True)
class CallingOptions(_Options):
    samples: Path | None = None
    """The sample sheet or plate map, CSV or Excel."""
    control: list[str] | None = None
    """COLUMN=VALUE marks the controls; repeat it for more values."""
    group_by: str | None = None
    """The sample-sheet column whose values are compared; treatment by default."""
    fucci: Literal["sa", "ca", "pip"] | None = None
    """The FUCCI sensor; needed with cdt1 and geminin."""
    gates: Path | None = None
    """A gates.toml from another experiment, whose gates are held fixed."""
    state_model: Path | None = None
    """A model from cyclometry train states, used in place of the untrained rules."""
    region: Path | None = None
    """A mask, or a folder with one per field; only cells inside it are counted."""
    ploidy: Annotated[bool | None, Parameter(negative="--no-ploidy")] = None
    """Give --no-ploidy for one confocal slice or a maximum projection, which hold only part of the DNA."""
    plain_tree: bool | None = None
    """Stage MPM-2 images by the decision tree exactly as published, for comparison."""
    title: str | None = None
    """The report's title."""

    def values(self) -> dict[str, Any]:
        values = super().values()
        if self.control:
            values["control"] = {}
            for column, value in _pairs(self.control, "--control", "treatment=DMSO"):
                values["control"].setdefault(column, []).append(value)
        return values


def given(*groups: _Options | None) -> dict[str, Any]:
    """The settings that were given, of all groups together."""
    return {name: value for group in groups if group for name, value in group.values().items()}
