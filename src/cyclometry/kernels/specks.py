"""Small bright specks that lie near labelled objects but touch none."""

import numpy as np

from cyclometry.image import FloatImage, Labels, Values
from cyclometry.kernels.compiled import kernel
from cyclometry.kernels.neighbourhood import Indices


@kernel
def find_specks(image: FloatImage, labels: Labels, boxes: Indices, levels: Values, sizes: Indices) -> Values:
    """Search each object's box (inclusive) for unlabelled islands above that object's level.

    `sizes` has each object's least and greatest number of voxels for an island. The result has a row for each
    island: the object whose search found it, its centre (z, y, x), its voxels, and its brightest value. An island
    that touches a label or the edge of the box is not one.
    """
    found = np.empty((4 * len(boxes), 6))
    count = 0
    for n in range(len(boxes)):
        (front, top, left), (back, bottom, right) = boxes[n]
        window = (slice(front, back + 1), slice(top, bottom + 1), slice(left, right + 1))
        values, taken, level = image[window], labels[window], np.float32(levels[n])
        depth, height, width = values.shape
        seen = np.zeros(values.shape, np.bool_)
        queue = np.empty((values.size, 3), np.int64)
        for start_z in range(depth):
            for start_y in range(height):
                for start_x in range(width):
                    start = (start_z, start_y, start_x)
                    if values[start] <= level or taken[start] > 0 or seen[start]:
                        continue
                    seen[start] = True
                    queue[0, 0], queue[0, 1], queue[0, 2] = start
                    done, queued, alone = 0, 1, True
                    sum_z = sum_y = sum_x = 0.0
                    brightest = level
                    while done < queued:
                        z, y, x = queue[done, 0], queue[done, 1], queue[done, 2]
                        done += 1
                        sum_z, sum_y, sum_x = sum_z + z, sum_y + y, sum_x + x
                        brightest = max(brightest, values[z, y, x])
                        if y == 0 or x == 0 or y == height - 1 or x == width - 1:
                            alone = False
                        before, after = max(z - 1, 0), min(z + 1, depth - 1)
                        for to in (
                            (z, y, max(x - 1, 0)),
                            (z, y, min(x + 1, width - 1)),
                            (z, max(y - 1, 0), x),
                            (z, min(y + 1, height - 1), x),
                            (before, y, x),
                            (after, y, x),
                        ):
                            if taken[to] > 0:
                                alone = False
                            elif values[to] > level and not seen[to]:
                                seen[to] = True
                                queue[queued, 0], queue[queued, 1], queue[queued, 2] = to
                                queued += 1
                    if alone and sizes[n, 0] <= done <= sizes[n, 1] and count < len(found):
                        found[count, 0], found[count, 4], found[count, 5] = n, done, brightest
                        found[count, 1], found[count, 2] = front + sum_z / done, top + sum_y / done
                        found[count, 3] = left + sum_x / done
                        count += 1
    return found[:count]
