"""Which object each voxel is nearest to, and the voxels of each object at each distance."""

import numpy as np
from numpy.typing import NDArray

from cyclometry.image import Labels, Mask, Spacing
from cyclometry.kernels.compiled import kernel

Indices = NDArray[np.int64]
FAR = 255
"""Distances are counted in steps of `reach / FAR`, and this one stands for anything further."""


def nearest_object(labels: Labels, spacing: Spacing, reach: float) -> tuple[Labels, NDArray[np.uint8]]:
    """The nearest label and its chamfer distance, for the voxels within `reach` of an object."""
    dz, dy, dx = (size * FAR / reach for size in spacing)
    steps = np.clip(np.rint([dz, dy, dx, np.hypot(dy, dx)]), 1, FAR).astype(np.int64)
    owner = labels.copy()
    distance = (labels == 0).view(np.uint8) * np.uint8(FAR)
    _sweep(owner, distance, steps, 1)
    _sweep(owner, distance, steps, -1)
    return owner, distance


@kernel
def _offer(
    owner: Labels,
    distance: NDArray[np.uint8],
    from_owner: Labels,
    from_distance: NDArray[np.uint8],
    step: int,
) -> None:
    for x in range(len(owner)):
        offered = from_distance[x] + step
        nearer = offered < distance[x]
        owner[x] = from_owner[x] if nearer else owner[x]
        distance[x] = offered if nearer else distance[x]


@kernel
def _sweep(owner: Labels, distance: NDArray[np.uint8], steps: Indices, way: int) -> None:
    depth, height, width = owner.shape
    for plane in range(depth):
        z = plane if way > 0 else depth - 1 - plane
        for line in range(height):
            y = line if way > 0 else height - 1 - line
            row, near = owner[z, y], distance[z, y]
            if plane > 0:
                _offer(row, near, owner[z - way, y], distance[z - way, y], steps[0])
            if line > 0:
                last_row, last_near = owner[z, y - way], distance[z, y - way]
                _offer(row, near, last_row, last_near, steps[1])
                _offer(row[1:], near[1:], last_row[:-1], last_near[:-1], steps[3])
                _offer(row[:-1], near[:-1], last_row[1:], last_near[1:], steps[3])
            for column in range(1, width):
                x = column if way > 0 else width - 1 - column
                if near[x - way] + steps[2] < near[x]:
                    near[x] = near[x - way] + steps[2]
                    row[x] = row[x - way]


@kernel
def group_voxels(owner: Labels, voxels: Indices, count: int) -> tuple[Indices, Indices]:
    """The flat indices `voxels`, by owner and otherwise in order: label n has `starts[n - 1]:starts[n]`."""
    owners = owner.ravel()
    starts = np.zeros(count + 1, np.int64)
    for index in voxels:
        starts[owners[index]] += 1
    for label in range(count):
        starts[label + 1] += starts[label]
    indices, filled = np.empty(len(voxels), np.int64), starts.copy()
    for index in voxels:
        indices[filled[owners[index] - 1]] = index
        filled[owners[index] - 1] += 1
    return indices, starts


@kernel
def sample_around(
    free: Mask, centres: Indices, radius: int, offsets: NDArray[np.float64], wanted: int
) -> Indices:
    """Flat indices of `wanted` free voxels in the plane of each centre, or -1 where it has none.

    `offsets` are tried in order, as (y, x) shares of a radius that doubles until enough are found.
    """
    _, height, width = free.shape
    samples = np.full((len(centres), wanted), -1, np.int64)
    for row in range(len(centres)):
        z, found, reach = centres[row, 0], 0, radius
        for _ in range(4):
            for attempt in range(len(offsets)):
                y = centres[row, 1] + round(offsets[attempt, 0] * reach)
                x = centres[row, 2] + round(offsets[attempt, 1] * reach)
                if found < wanted and 0 <= y < height and 0 <= x < width and free[z, y, x]:
                    samples[row, found] = (z * height + y) * width + x
                    found += 1
            if found >= wanted // 4:
                break
            reach *= 2
        if found > 0:
            for missing in range(found, wanted):
                samples[row, missing] = samples[row, missing - found]
    return samples
