"""Thumbnails of cells in colour, at one scale and with one contrast for the whole experiment."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from cyclometry.preparation.nuclear import nuclear_roles
from cyclometry.report.drawing import Picture
from cyclometry.report.palette import CHANNELS
from cyclometry.report.wording import channel, listed
from cyclometry.results.opened import Results
from cyclometry.results.thumbnails import PROJECTION, SIDE_DIAMETERS, Thumbnails
from cyclometry.statistics.contrasts import Codes
from cyclometry.vocabulary import REPORTER_ROLES

Tiles = NDArray[np.uint8]

MOST_CELLS = 6500
_MOST_FIELDS = 800
_GAP_GREY = 64
_GAMMA = (255 * np.linspace(0, 1, 256) ** 0.75).astype(np.uint8)


@dataclass(frozen=True)
class Gallery:
    rows: Codes
    """Each thumbnail's row in the table of cells."""
    chromatin: Tiles
    """(cell, y, x); in a stack, the maximum projection."""
    section: Tiles
    """The chromatin in the cell's middle plane."""
    colour: Tiles
    """(cell, y, x, 3): the markers over the chromatin."""
    side_um: float
    key: str
    """Which colour is which channel."""

    def tiles(self, places: Codes, as_chromatin: NDArray[np.bool_]) -> Tiles:
        return np.where(
            as_chromatin[:, None, None, None], self.chromatin[places][..., None], self.colour[places]
        )


@dataclass(frozen=True)
class _Part:
    """One field's thumbnails above their background, each stretched to its own peak."""

    rows: Codes
    pixels: dict[str, Tiles]
    peaks: dict[str, NDArray[np.float32]]
    noise: dict[str, float]
    side_um: float


def mosaic(tiles: Tiles, columns: int, rows: int = 0, gap: bool = False) -> Picture:
    """Row by row, with black where the tiles run out. With `gap`, a thin line parts each from the next."""
    rows = rows or -(-len(tiles) // columns)
    padded = np.zeros((rows * columns, *tiles.shape[1:]), np.uint8)
    padded[: len(tiles)] = tiles
    if gap:
        padded[:, -1] = padded[:, :, -1] = _GAP_GREY
    grid = padded.reshape(rows, columns, *tiles.shape[1:]).swapaxes(1, 2)
    return grid.reshape(rows * tiles.shape[1], columns * tiles.shape[2], *tiles.shape[3:])


def stored_gallery(results: Results) -> Gallery:
    """From the thumbnails in the results folder. Of too many, rare phases and every sample are kept."""
    fields = list(_rows_by_field(results))
    if len(fields) > _MOST_FIELDS:
        samples = results.cells["sample"].cat.codes.to_numpy()[[rows[0] for _, rows in fields]]
        fields = [
            fields[place] for place in np.sort(np.argsort(_turns(samples), kind="stable")[:_MOST_FIELDS])
        ]
    labels, phases = results.cells["label"].to_numpy(), results.cells["phase"].cat.codes.to_numpy()
    parts = []
    for field, rows in fields:
        if (path := results.files(field).thumbnails).is_file():
            stored = Thumbnails.load(path)
            _, in_stored, in_field = np.intersect1d(stored.labels, labels[rows], return_indices=True)
            if len(in_stored) > MOST_CELLS // len(fields):
                kept = np.argsort(_turns(phases[rows[in_field]]), kind="stable")[: MOST_CELLS // len(fields)]
                in_stored, in_field = in_stored[kept], in_field[kept]
            if len(in_stored):
                parts.append(_part(results, field, stored.select(in_stored), rows[in_field]))
    return _coloured(parts)


def source_gallery(results: Results, rows: Codes) -> Gallery:
    """Of any rows of the cells, cut from the source images."""
    fields, labels = results.cells["field"].iloc[rows].to_numpy(), results.cells["label"].to_numpy()
    by_field = {field: rows[fields == field] for field in dict.fromkeys(fields)}
    return _coloured(
        [
            _part(results, field, results.thumbnails(field, labels[its].tolist()), its)
            for field, its in by_field.items()
        ]
    )


def _rows_by_field(results: Results) -> Iterator[tuple[str, Codes]]:
    if results.record.source == "images":
        column = results.cells["field"].cat
        codes = column.codes.to_numpy()
        ends = np.cumsum(np.bincount(codes, minlength=len(column.categories)))
        for field, rows in zip(
            column.categories, np.split(np.argsort(codes, kind="stable"), ends), strict=False
        ):
            if len(rows):
                yield field, rows


def _turns(kinds: NDArray[np.integer]) -> Codes:
    """How many of its own kind come before each entry."""
    order = np.argsort(kinds, kind="stable")
    turns = np.empty(len(kinds), np.intp)
    turns[order] = np.arange(len(kinds)) - np.searchsorted(kinds[order], kinds[order])
    return turns


def _part(results: Results, field: str, thumbnails: Thumbnails, rows: Codes) -> _Part:
    pixels, peaks, noise = {}, {}, {}
    count = len(rows)
    inside = thumbnails.outlines[:, ::2, ::2].reshape(count, -1)
    for place, name in enumerate(thumbnails.channels):
        if name in (*CHANNELS, PROJECTION, *nuclear_roles(thumbnails.channels)):
            raw = thumbnails.pixels[:, place]
            sparse = raw[:, ::2, ::2].reshape(count, -1)
            darkest = np.sort(sparse, axis=1)
            low, background = darkest[:, darkest.shape[1] // 20], darkest[:, darkest.shape[1] // 4]
            peaks[name] = np.maximum(np.where(inside, sparse, low[:, None]).max(axis=1) - background, 1e-6)
            noise[name] = float(np.median(background - low))
            # The peak is put at half height, which leaves room for brighter neighbours.
            scaled = (raw - background[:, None, None]) * (128 / peaks[name])[:, None, None]
            pixels[name] = scaled.clip(0, 255).astype(np.uint8)
    diameter_um = results.field(field).diameter_um
    side_um = SIDE_DIAMETERS * diameter_um if diameter_um else float(thumbnails.side_um.min())
    return _Part(rows, pixels, peaks, noise, side_um)


def _coloured(parts: list[_Part]) -> Gallery:
    if not parts:
        none = np.empty((0, 8, 8), np.uint8)
        return Gallery(np.empty(0, np.intp), none, none, np.empty((0, 8, 8, 3), np.uint8), 1, "")
    side_um = max(part.side_um for part in parts)
    size = max(next(iter(part.pixels.values())).shape[1] for part in parts)
    names = list(dict.fromkeys(name for part in parts for name in part.pixels))

    def shown(name: str, white: Callable[[NDArray[np.float32], float], NDArray[np.float32] | float]) -> Tiles:
        """`white` gives the level that is shown at full brightness, from the peaks and the noise."""
        having = [part for part in parts if name in part.pixels]
        peaks = np.concatenate([part.peaks.get(name, np.zeros(len(part.rows), np.float32)) for part in parts])
        gain = (
            2
            * peaks
            / np.maximum(white(peaks, float(np.median([part.noise[name] for part in having]))), 1e-6)
        )
        tiles = np.concatenate([_fitted(part, name, size, side_um) for part in parts])
        return _GAMMA.take(np.minimum(tiles * gain.astype(np.float32)[:, None, None], 255).astype(np.uint8))

    # Chromatin is stretched cell by cell, so that its pattern shows. A marker's brightness means something.
    markers = {
        name: shown(name, lambda peaks, noise: np.maximum(0.85 * np.quantile(peaks, 0.93), 25 * noise))
        for name in names
        if name in CHANNELS
    }
    nuclear = [name for name in names if name not in (*CHANNELS, PROJECTION)][:1]
    greys = {
        name: shown(name, lambda peaks, _: np.maximum(peaks, np.median(peaks)))
        for name in names
        if name in (*nuclear, PROJECTION)
    }
    flat = greys[nuclear[0]] if nuclear else np.maximum.reduce(list(markers.values()))
    strength = 0.3 * bool(nuclear) if set(markers) & set(REPORTER_ROLES) else 0.7 if markers else 1
    planes = []
    for primary in range(3):
        plane = cv2.convertScaleAbs(flat.reshape(-1, size), alpha=strength)
        for name, tiles in markers.items():
            plane = cv2.addWeighted(
                plane, 1, tiles.reshape(-1, size), 0.9 * CHANNELS[name][1][primary] / 255, 0
            )
        planes.append(plane)
    colour = np.asarray(cv2.merge(planes), np.uint8).reshape(-1, size, size, 3)
    key = listed(
        [
            *(f"{channel(name)} grey" for name in nuclear),
            *(f"{channel(name)} {CHANNELS[name][0]}" for name in markers),
        ]
    )
    chromatin = greys[PROJECTION] if nuclear and PROJECTION in greys else flat
    return Gallery(np.concatenate([part.rows for part in parts]), chromatin, flat, colour, side_um, key)


def _fitted(part: _Part, name: str, size: int, side_um: float) -> Tiles:
    """At the common scale, where fields differ in pixel size or in the size of their nuclei."""
    tiles = part.pixels.get(name)
    own = max(1, round(size * part.side_um / side_um))
    if tiles is not None and tiles.shape[1] == own == size:
        return tiles
    fitted, margin = np.zeros((len(part.rows), size, size), np.uint8), (size - own) // 2
    if tiles is not None:
        fitted[:, margin : margin + own, margin : margin + own] = [
            cv2.resize(tile, (own, own)) for tile in tiles
        ]
    return fitted
