"""Seeded watershed on a bucket queue, in time proportional to the number of voxels flooded."""

import numpy as np
from numpy.typing import NDArray

from cyclometry.image import FloatImage, Labels, Mask
from cyclometry.kernels.compiled import kernel

_LEVELS = 1 << 16


def watershed(height: FloatImage, seeds: Labels, mask: Mask) -> Labels:
    """Flood `height` upwards from `seeds`, across faces and inside `mask`.

    Heights inside the mask must be finite, and are resolved to one part in 65,536 of their range.
    Parts of the mask that no seed reaches stay zero.
    """
    labels, _, _ = _flooded(height, seeds, mask)
    return np.maximum(labels, 0, out=labels)


def fill_pits(height: FloatImage, outlets: Mask, mask: Mask) -> FloatImage:
    """Raise every hollow inside `mask` to the level at which it would drain to one of the `outlets`."""
    _, voxels, water = _flooded(height, outlets.astype(np.int32), mask)
    filled = height.copy()
    filled.ravel()[voxels] = np.maximum(water, filled.ravel()[voxels])
    return filled


def _flooded(height: FloatImage, seeds: Labels, mask: Mask) -> tuple[Labels, NDArray[np.int64], FloatImage]:
    """The labels, negative where none arrived; the voxels reached; and the water's height at each."""
    labels = np.zeros(mask.shape, dtype=np.int32)
    inside = np.flatnonzero(mask)
    heights = height.ravel()[inside].astype(np.float32)
    lowest, span = (heights.min(), np.ptp(heights) or 1) if len(inside) else (0, 1)
    levels = ((heights - lowest) / span * (_LEVELS - 1)).astype(np.int32)

    # A voxel that waits to be flooded holds its level, negated, so one read tells all about a neighbour.
    given = seeds.ravel()[inside]
    is_seed = given > 0
    labels.ravel()[inside] = np.where(is_seed, given, -1 - levels)
    order = np.concatenate([np.flatnonzero(is_seed), np.flatnonzero(~is_seed)])
    voxels, levels = inside[order].astype(np.int64), levels[order]
    first, last = np.full(_LEVELS, -1, dtype=np.int64), np.full(_LEVELS, -1, dtype=np.int64)
    following = np.full_like(voxels, -1)
    reached = _flood(labels.ravel(), labels.shape, int(is_seed.sum()), voxels, levels, following, first, last)
    water = levels[:reached].astype(np.float32) / (_LEVELS - 1) * span + lowest
    return labels, voxels[:reached], np.asarray(water, dtype=np.float32)


@kernel
def _flood(
    labels: Labels,
    shape: tuple[int, ...],
    entries: int,
    voxels: NDArray[np.int64],
    levels: NDArray[np.int32],
    following: NDArray[np.int64],
    first: NDArray[np.int64],
    last: NDArray[np.int64],
) -> int:
    """Each level's queue is a linked list of entries in `voxels`, from `first` by `following` to `last`.

    The first `entries` are the seeds; later ones are overwritten as voxels are reached. Returns their count.
    """

    def enqueue(entry: int, level: int) -> None:
        if first[level] < 0:
            first[level] = entry
        else:
            following[last[level]] = entry
        last[level] = entry
        levels[entry] = level

    depth, height, width = shape
    plane = height * width
    for entry in range(entries):
        enqueue(entry, levels[entry])
    for level in range(len(first)):
        entry = first[level]
        while entry >= 0:
            voxel = voxels[entry]
            z, rest = divmod(voxel, plane)
            y, x = divmod(rest, width)
            steps = (
                -1 if x > 0 else 0,
                1 if x < width - 1 else 0,
                -width if y > 0 else 0,
                width if y < height - 1 else 0,
                -plane if z > 0 else 0,
                plane if z < depth - 1 else 0,
            )
            for step in steps:
                waiting = labels[voxel + step]
                if waiting < 0:
                    labels[voxel + step] = labels[voxel]
                    voxels[entries] = voxel + step
                    enqueue(entries, max(level, -1 - waiting))
                    entries += 1
            entry = following[entry]
    return entries
