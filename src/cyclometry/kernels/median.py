"""The 3 x 3 x 3 median as a network of minima and maxima, which the processor runs on whole rows."""

import cv2
import numpy as np

from cyclometry.image import FloatImage
from cyclometry.kernels.compiled import kernel

_SORT_NINE = np.array(
    [
        *[(0, 3), (1, 7), (2, 5), (4, 8), (0, 7), (2, 4), (3, 8), (5, 6), (0, 2), (1, 3), (4, 5), (7, 8)],
        *[(1, 4), (3, 6), (5, 7), (0, 1), (2, 4), (3, 5), (6, 8), (2, 3), (4, 5), (6, 7), (1, 2), (3, 4)],
        (5, 6),
    ]
)

# With the 27 values sorted both ways in a table of 9 rows and 3 columns, the 14 smallest fill a staircase.
# The median is the least, over all staircases, of a staircase's greatest value. Each is given by the
# heights of its three columns.
_STAIRCASES = np.array(
    [
        (low, middle, 14 - low - middle)
        for low in range(10)
        for middle in range(low + 1)
        if 0 <= 14 - low - middle <= middle
    ]
)


def median_3(image: FloatImage) -> FloatImage:
    """The median of each 3 x 3 x 3 neighbourhood (3 x 3 at depth one), with the edges repeated."""
    image = np.ascontiguousarray(image, dtype=np.float32)
    if len(image) == 1:
        return np.asarray(cv2.medianBlur(image[0], 3)[None], dtype=np.float32)
    medians = np.full(image.shape, np.inf, dtype=np.float32)
    nine = np.empty((9, image.shape[2] + 2), dtype=np.float32)
    table = np.full((3, 10, image.shape[2]), -np.inf, dtype=np.float32)  # row 0 is an empty column
    _median_of_27(np.pad(image, 1, mode="edge"), nine, table, medians)
    return medians


@kernel
def _median_of_27(padded: FloatImage, nine: FloatImage, table: FloatImage, medians: FloatImage) -> None:
    depth, height, width = medians.shape
    for z in range(depth):
        for y in range(height):
            for row in range(9):
                source, target = padded[z + row // 3, y + row % 3], nine[row]
                for x in range(width + 2):
                    target[x] = source[x]
            for step in range(len(_SORT_NINE)):
                lesser, greater = nine[_SORT_NINE[step, 0]], nine[_SORT_NINE[step, 1]]
                for x in range(width + 2):
                    lesser[x], greater[x] = min(lesser[x], greater[x]), max(lesser[x], greater[x])
            for row in range(9):
                source = nine[row]
                low, middle, high = table[0, row + 1], table[1, row + 1], table[2, row + 1]
                for x in range(width):
                    least, most = min(source[x], source[x + 1]), max(source[x], source[x + 1])
                    third = source[x + 2]
                    low[x] = min(least, third)
                    middle[x] = max(least, min(most, third))
                    high[x] = max(most, third)
            median = medians[z, y]
            for step in range(len(_STAIRCASES)):
                low = table[0, _STAIRCASES[step, 0]]
                middle = table[1, _STAIRCASES[step, 1]]
                high = table[2, _STAIRCASES[step, 2]]
                for x in range(width):
                    median[x] = min(median[x], max(low[x], middle[x], high[x]))
