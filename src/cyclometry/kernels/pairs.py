"""Tallies over pairs of touching regions: histograms, surfaces, the neck between them and convex hulls.

Each pair is copied into a small box of *sides*, with a margin of one: 0 outside, 1 and 2 for its regions.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cyclometry.image import FloatImage, Labels, Spacing, Values
from cyclometry.kernels.compiled import kernel

LEVELS = 32
_TEXTURE_LAGS = 2

Sides = NDArray[np.uint8]
Integers = NDArray[np.int64]


class Tallies(NamedTuple):
    """One row per pair. Grey levels run from zero to the pair's brightest voxel."""

    histograms: Values
    """(3, levels): grey levels on the interface, in the first region and in the second."""
    differences: Values
    """(2, lags, levels): each region's grey-level differences between voxels one and two apart."""
    areas: Values
    """(3,): the interface, and the whole surfaces of the first region and the second."""
    curvature: Values
    """(5,): count, sum, sum of squares, least and greatest, of the curvature round the neck."""
    gaps: Values
    """(5,): the same of the gaps between the regions, along every row, column and pillar through both."""
    hulls: Values
    """(3,): voxels in the convex hull of both regions, of the first and of the second."""


def _facet_normals(reach_z: int, reach: int) -> Integers:
    spans = range(-reach_z, reach_z + 1), range(-reach, reach + 1), range(-reach, reach + 1)
    normals = [normal for normal in product(*spans) if math.gcd(*normal) == 1]
    # Facets that lie along x come first, since they rule out a whole row at once.
    return np.array(sorted(normals, key=lambda normal: abs(normal[2])), dtype=np.int64)


_FLAT_NORMALS = _facet_normals(0, 4)
_SOLID_NORMALS = _facet_normals(3, 1)


def tally_pairs(
    labels: Labels, image: FloatImage, spacing: Spacing, pairs: Integers, boxes: Integers, neck_radius: float
) -> Tallies:
    """Tally each of `pairs`, rows of two labels, within its box: (z, y, x) starts, then stops.

    Curvature is one half less the share of a ball of `neck_radius` that the pair fills: negative in a notch.
    """
    shapes = [(3, LEVELS), (2, _TEXTURE_LAGS, LEVELS), (3,), (5,), (5,), (3,)]
    tallies = Tallies(*(np.zeros((len(pairs), *shape)) for shape in shapes))
    is_flat = len(labels) == 1
    steps = np.array(spacing, dtype=np.float64)
    reach = np.floor(neck_radius / steps).astype(np.int64) * [not is_flat, 1, 1]
    offsets = np.indices(tuple(2 * reach + 1)).reshape(3, -1).T - reach
    ball = np.ascontiguousarray(offsets[np.linalg.norm(offsets * steps, axis=1) <= neck_radius])
    axes = np.eye(3, dtype=np.int64)[int(is_flat) :]
    normals = _FLAT_NORMALS if is_flat else _SOLID_NORMALS
    for row, (pair, box) in enumerate(zip(pairs.tolist(), boxes.tolist(), strict=True)):
        window = tuple(slice(start, stop) for start, stop in zip(box[:3], box[3:], strict=True))
        padded = tuple(part.stop - part.start + 2 for part in window)
        sides, grey = np.zeros(padded, dtype=np.uint8), np.zeros(padded, dtype=np.float32)
        sides[1:-1, 1:-1, 1:-1] = (labels[window] == pair[0]) + 2 * (labels[window] == pair[1])
        grey[1:-1, 1:-1, 1:-1] = image[window]
        _tally_grey(sides, grey, axes, tallies.histograms[row], tallies.differences[row])
        _tally_surfaces(
            sides, axes, steps, ball, tallies.areas[row], tallies.curvature[row], tallies.gaps[row]
        )
        _tally_hulls(sides, normals, tallies.hulls[row])
    return tallies


@kernel
def _tally_grey(
    sides: Sides, grey: FloatImage, axes: Integers, histograms: Values, differences: Values
) -> None:
    _, height, width = sides.shape
    flat, values = sides.ravel(), grey.ravel()
    brightest = 1e-6
    for voxel in range(len(flat)):
        if flat[voxel]:
            brightest = max(brightest, values[voxel])
    level_width = brightest / (LEVELS - 0.001)

    def level(voxel: int) -> int:
        return int(max(values[voxel], 0) / level_width)

    for voxel in range(len(flat)):
        side = flat[voxel]
        if side == 0:
            continue
        histograms[side, level(voxel)] += 1
        for axis in range(len(axes)):
            stride = (axes[axis, 0] * height + axes[axis, 1]) * width + axes[axis, 2]
            if flat[voxel + stride] == 3 - side:
                histograms[0, level(voxel)] += 1
                histograms[0, level(voxel + stride)] += 1
            if axes[axis, 0] == 0:  # planes are too unevenly spaced, between microscopes, for texture
                for lag in range(_TEXTURE_LAGS):
                    other = voxel + (lag + 1) * stride
                    if flat[other] != side:
                        break
                    differences[side - 1, lag, abs(level(voxel) - level(other))] += 1


@kernel
def _tally_surfaces(
    sides: Sides,
    axes: Integers,
    steps: Values,
    ball: Integers,
    areas: Values,
    curvature: Values,
    gaps: Values,
) -> None:
    depth, height, width = sides.shape

    def note(moments: Values, value: float) -> None:
        moments[3] = min(moments[3], value) if moments[0] else value
        moments[4] = max(moments[4], value) if moments[0] else value
        moments[0] += 1
        moments[1] += value
        moments[2] += value * value

    def is_in_box(z: int, y: int, x: int) -> bool:
        return 0 <= z < depth and 0 <= y < height and 0 <= x < width

    for z, y, x in np.ndindex(depth, height, width):
        side = sides[z, y, x]
        if side == 0:
            continue
        meets_other = meets_outside = False
        for direction in range(2 * len(axes)):
            axis, sign = direction // 2, 1 - 2 * (direction % 2)
            dz, dy, dx = sign * axes[axis, 0], sign * axes[axis, 1], sign * axes[axis, 2]
            beyond = sides[z + dz, y + dy, x + dx]
            if beyond == side:
                continue
            step = steps[3 - len(axes) + axis]
            areas[side] += 1 / step  # a face's area, in units of a voxel's volume
            meets_other |= beyond != 0
            meets_outside |= beyond == 0
            if side == 1:
                areas[0] += (beyond == 2) / step
                run = 1
                while beyond == 0 and is_in_box(z + (run + 1) * dz, y + (run + 1) * dy, x + (run + 1) * dx):
                    run += 1
                    beyond = sides[z + run * dz, y + run * dy, x + run * dx]
                if beyond == 2:
                    note(gaps, (run - 1) * step)
        if meets_other and meets_outside:
            filled = 0
            for offset in range(len(ball)):
                near_z, near_y, near_x = z + ball[offset, 0], y + ball[offset, 1], x + ball[offset, 2]
                filled += is_in_box(near_z, near_y, near_x) and sides[near_z, near_y, near_x] != 0
            note(curvature, 0.5 - filled / len(ball))


@kernel
def _tally_hulls(sides: Sides, normals: Integers, hulls: Values) -> None:
    """A hull is taken as the tightest solid whose facets have the given normals."""
    depth, height, width = sides.shape
    reach = np.full((3, len(normals)), -(1 << 40))
    for z, y, x in np.ndindex(depth, height, width):
        side = sides[z, y, x]
        if side and (sides[z, y, x - 1] != side or sides[z, y, x + 1] != side):
            for facet in range(len(normals)):
                along = normals[facet, 0] * z + normals[facet, 1] * y + normals[facet, 2] * x
                reach[side, facet] = max(reach[side, facet], along)
    for facet in range(len(normals)):
        reach[0, facet] = max(reach[1, facet], reach[2, facet])
    for hull, z, y in np.ndindex(3, depth - 2, height - 2):
        first, last = 0.0, float(width)
        for facet in range(len(normals)):
            room = reach[hull, facet] - normals[facet, 0] * (z + 1) - normals[facet, 1] * (y + 1)
            if normals[facet, 2] > 0:
                last = min(last, room / normals[facet, 2])
            elif normals[facet, 2] < 0:
                first = max(first, room / normals[facet, 2])
            elif room < 0:
                last = -1.0
            if last < first:
                break
        hulls[hull] += max(0, math.floor(last) - math.ceil(first) + 1)
