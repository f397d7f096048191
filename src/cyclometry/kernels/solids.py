"""The size of each labelled object's convex hull in three dimensions.

A section of the hull is bounded, in each direction within the plane, by the concave envelope along z of how
far the object's own sections reach. That needs no triangulation.
"""

import math

import numpy as np

from cyclometry.image import Labels, Values
from cyclometry.kernels.compiled import kernel
from cyclometry.kernels.neighbourhood import Indices

_DIRECTIONS = np.array([(y, x) for y in range(-6, 7) for x in range(-6, 7) if math.gcd(y, x) == 1], np.int64)


def hull_sizes(labels: Labels, boxes: Indices) -> Values:
    """The voxels whose centres lie in each hull. With 96 directions, sprawling ones come out a few percent high."""
    return _hull_sizes(labels, boxes, _DIRECTIONS)


@kernel
def _hull_sizes(labels: Labels, boxes: Indices, directions: Indices) -> Values:
    sizes = np.zeros(len(boxes))
    for n in range(len(boxes)):
        front, top, left = boxes[n, 0, 0], boxes[n, 0, 1], boxes[n, 0, 2]
        depth, height = boxes[n, 1, 0] - front + 1, boxes[n, 1, 1] - top + 1
        width = boxes[n, 1, 2] - left + 1
        reach = np.full((len(directions), depth), -np.inf)
        for z in range(depth):
            for y in range(height):
                first, last = width, -1
                for x in range(width):
                    if labels[front + z, top + y, left + x] == n + 1:
                        first, last = min(first, x), x
                for d in range(len(directions) if last >= 0 else 0):
                    end = last if directions[d, 1] > 0 else first
                    reach[d, z] = max(reach[d, z], directions[d, 0] * y + directions[d, 1] * end)
        for d in range(len(directions)):
            _make_concave(reach[d])
        for z in range(depth):
            for y in range(height):
                low, high = 0.0, width - 1.0
                for d in range(len(directions)):
                    room = reach[d, z] - directions[d, 0] * y + 1e-9
                    if directions[d, 1] > 0:
                        high = min(high, room / directions[d, 1])
                    elif directions[d, 1] < 0:
                        low = max(low, room / directions[d, 1])
                    elif room < 0:
                        high = -1.0
                sizes[n] += max(math.floor(high) - math.ceil(low) + 1, 0)
    return sizes


@kernel
def _make_concave(values: Values) -> None:
    """Raise the values to their upper concave envelope. The first and last are finite."""
    start = 0
    while start < len(values) - 1:
        steepest, end = -np.inf, start + 1
        for other in range(start + 1, len(values)):
            slope = (values[other] - values[start]) / (other - start)
            if slope >= steepest:
                steepest, end = slope, other
        for between in range(start + 1, end):
            values[between] = values[start] + steepest * (between - start)
        start = end
