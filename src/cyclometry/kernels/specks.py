"""Small bright specks that lie near labelled objects but touch none."""

import numpy as np

from cyclometry.image import FloatImage, Labels, Values
from cyclometry.kernels.compiled import kernel
from cyclometry.kernels.neighbourhood import Indices

_SPECKS_PER_OBJECT = 4
"""On average. More are noise."""


def find_specks(image: FloatImage, labels: Labels, boxes: Indices, levels: Values, sizes: Indices) -> Values:
    """Search each object's box (inclusive) for unlabelled islands.

    `levels` has, for each object, the level of an island's edge and that which its peak must pass; `sizes` its
    least and greatest number of voxels. The result has a row for each island: the object whose search found it,
    its centre (z, y, x), its voxels, and its peak. One that touches a label or a side of the box is no island.
    """
    extents = (boxes[:, 1] - boxes[:, 0] + 1).max(axis=0, initial=0)
    seen, queue = np.zeros(extents, np.int64), np.empty((sizes.max(initial=0) + 7, 3), np.int64)
    found = np.empty((_SPECKS_PER_OBJECT * len(boxes), 6))
    edges, least_peaks = levels[:, 0].astype(np.float32), levels.max(axis=1).astype(np.float32)
    image, labels = np.ascontiguousarray(image), np.ascontiguousarray(labels)
    return found[: _search(image, labels, boxes, edges, least_peaks, sizes, seen, queue, found)]


@kernel
def _search(
    image: FloatImage,
    labels: Labels,
    boxes: Indices,
    edges: FloatImage,
    least_peaks: FloatImage,
    sizes: Indices,
    seen: Indices,
    queue: Indices,
    found: Values,
) -> int:
    """Most bright voxels are some object's blurred edge, so a flood stops as soon as it cannot be an island.

    `seen` holds the number of the flood that reached a voxel. To meet an earlier one is to share its fate.
    """
    _, height, width = image.shape
    values, taken = image.reshape(-1), labels.reshape(-1)
    is_peak, one, line = np.zeros(width, np.bool_), np.uint64(1), np.uint64(width)
    count = flood = 0
    for n in range(len(boxes)):
        front, top, left = boxes[n, 0, 0], boxes[n, 0, 1], boxes[n, 0, 2]
        back, bottom, right = boxes[n, 1, 0], boxes[n, 1, 1], boxes[n, 1, 2]
        edge, least_peak, earlier = edges[n], least_peaks[n], flood
        # Rows are scanned in whole vectors, which is faster than to stop at their ends.
        length = np.uint64(max(min((right - left + 30) // 32 * 32, width - left - 2), 0))
        for start_z in range(front, back + 1):
            for start_y in range(top + 1, bottom):
                first, any_peak = np.uint64((start_z * height + start_y) * width + left + 1), False
                for place in range(length):
                    at = first + place
                    value = values[at]
                    is_peak[place] = peak = (
                        (value > least_peak)
                        & (taken[at] == 0)
                        & (value >= values[at - one])
                        & (value >= values[at + one])
                        & (value >= values[at - line])
                        & (value >= values[at + line])
                    )
                    any_peak |= peak
                for start_x in range(left + 1, right if any_peak else 0):
                    if (
                        not is_peak[start_x - left - 1]
                        or seen[start_z - front, start_y - top, start_x - left] > earlier
                    ):
                        continue
                    flood += 1
                    seen[start_z - front, start_y - top, start_x - left] = flood
                    queue[0, 0], queue[0, 1], queue[0, 2] = start_z, start_y, start_x
                    done, queued, alone, value = 0, 1, True, edge
                    sum_z = sum_y = sum_x = 0
                    while alone and done < queued:
                        z, y, x = queue[done, 0], queue[done, 1], queue[done, 2]
                        done += 1
                        sum_z, sum_y, sum_x, value = (
                            sum_z + z,
                            sum_y + y,
                            sum_x + x,
                            max(value, image[z, y, x]),
                        )
                        alone = top < y < bottom and left < x < right and queued <= sizes[n, 1]
                        for way in range(6 * alone):
                            to_z = min(max(z + (way == 0) - (way == 1), front), back)
                            to_y, to_x = y + (way == 2) - (way == 3), x + (way == 4) - (way == 5)
                            reached = seen[to_z - front, to_y - top, to_x - left]
                            if labels[to_z, to_y, to_x] > 0 or earlier < reached < flood:
                                alone = False
                            elif reached != flood and image[to_z, to_y, to_x] > edge:
                                seen[to_z - front, to_y - top, to_x - left] = flood
                                queue[queued, 0], queue[queued, 1], queue[queued, 2] = to_z, to_y, to_x
                                queued += 1
                    if alone and done >= sizes[n, 0] and count < len(found):
                        found[count, 0], found[count, 4], found[count, 5] = n, done, value
                        found[count, 1], found[count, 2] = sum_z / done, sum_y / done
                        found[count, 3] = sum_x / done
                        count += 1
    return count
