"""Which regions of a label image touch, and where."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cyclometry.image import FloatImage, Labels
from cyclometry.kernels.compiled import kernel
from cyclometry.kernels.labelling import label_maxima


class Faces(NamedTuple):
    """Every face between two regions, as the flat indices of the voxels on its two sides."""

    before: NDArray[np.intp]
    after: NDArray[np.intp]


def shared_faces(labels: Labels) -> Faces:
    """The faces between different regions. The background is no region."""
    _, height, width = labels.shape
    flat = labels.ravel()
    inside = flat > 0
    before, after = [], []
    for stride, run in ((1, width), (width, height * width), (height * width, flat.size)):
        voxels = np.flatnonzero((flat[:-stride] != flat[stride:]) & inside[:-stride] & inside[stride:])
        voxels = voxels[voxels % run < run - stride]  # the end of one row does not touch the next row
        before.append(voxels)
        after.append(voxels + stride)
    return Faces(np.concatenate(before), np.concatenate(after))


def touching_pairs(labels: Labels) -> NDArray[np.int64]:
    """Each pair of regions that share a face, once, as sorted rows of (lower, higher) label."""
    faces = shared_faces(labels)
    one, other = labels.ravel()[faces.before].astype(np.int64), labels.ravel()[faces.after].astype(np.int64)
    codes = np.sort(np.minimum(one, other) << 32 | np.maximum(one, other))
    codes = codes[np.diff(codes, prepend=-1) > 0]
    return np.column_stack([codes >> 32, codes & 0xFFFFFFFF])


def join_shallow(labels: Labels, relief: FloatImage, least_depth: float) -> Labels:
    """Join each region to its neighbour if its summit is under `least_depth` above the pass between them.

    Passes are taken from the highest down. The labels that remain are not renumbered.
    """
    faces = shared_faces(labels)
    passes = np.minimum(relief.ravel()[faces.before], relief.ravel()[faces.after])
    order = np.argsort(-passes, kind="stable")
    summits = label_maxima(labels, relief)
    owners = np.arange(len(summits), dtype=np.int32)
    one, other = labels.ravel()[faces.before[order]], labels.ravel()[faces.after[order]]
    _join(one, other, passes[order], summits, float(least_depth), owners)
    return owners[labels]


@kernel
def _join(
    one: Labels, other: Labels, passes: FloatImage, summits: FloatImage, least_depth: float, owners: Labels
) -> None:
    def root(region: int) -> int:
        while owners[region] != region:
            owners[region] = owners[owners[region]]
            region = owners[region]
        return region

    for face in range(len(passes)):
        higher, lower = root(one[face]), root(other[face])
        if summits[higher] < summits[lower]:
            higher, lower = lower, higher
        if summits[lower] - passes[face] < least_depth:
            owners[lower] = higher
    for region in range(len(owners)):
        owners[region] = root(region)
