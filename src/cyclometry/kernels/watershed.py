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
    labels = np.zeros(mask.shape, dtype=np.int32)
    inside = np.flatnonzero(mask)
    if len(inside) == 0:
        return labels
    heights = height.ravel()[inside].astype(np.float32)
    heights -= heights.min()
    heights /= heights.max() or 1
    levels = (heights * (_LEVELS - 1)).astype(np.int32)

    # A voxel that waits to be flooded holds its level, negated, so one read tells all about a neighbour.
    given = seeds.ravel()[inside]
    is_seed = given > 0
    labels.ravel()[inside] = np.where(is_seed, given, -1 - levels)
    voxels = np.empty(len(inside), dtype=np.int64)
    voxels[: np.count_nonzero(is_seed)] = inside[is_seed]
    first, last = np.full(_LEVELS, -1, dtype=np.int64), np.full(_LEVELS, -1, dtype=np.int64)
    _flood(labels.ravel(), labels.shape, levels[is_seed], voxels, np.full_like(voxels, -1), first, last)
    return np.maximum(labels, 0, out=labels)


@kernel
def _flood(
    labels: Labels,
    shape: tuple[int, ...],
    seed_levels: NDArray[np.int32],
    voxels: NDArray[np.int64],
    following: NDArray[np.int64],
    first: NDArray[np.int64],
    last: NDArray[np.int64],
) -> None:
    """Each level's queue is a linked list of entries in `voxels`, from `first` by `following` to `last`."""

    def enqueue(entry: int, level: int) -> None:
        if first[level] < 0:
            first[level] = entry
        else:
            following[last[level]] = entry
        last[level] = entry

    depth, height, width = shape
    plane = height * width
    entries = len(seed_levels)
    for entry in range(entries):
        enqueue(entry, seed_levels[entry])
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
