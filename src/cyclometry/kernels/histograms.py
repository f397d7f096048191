"""The joint histogram of values and of an image sampled between its voxels."""

import numpy as np
from numpy.typing import NDArray

from cyclometry.image import FloatImage, Values
from cyclometry.kernels.compiled import kernel


@kernel
def interpolate(image: FloatImage, points: Values, shift: Values) -> Values:
    """Linear interpolation at `points + shift`, which are (n, 3); NaN outside the image."""
    depth, height, width = image.shape
    values = np.full(len(points), np.nan)
    for n in range(len(points)):
        z, y, x = points[n, 0] + shift[0], points[n, 1] + shift[1], points[n, 2] + shift[2]
        if not (0 <= z <= depth - 1 and 0 <= y <= height - 1 and 0 <= x <= width - 1):
            continue
        z0, y0, x0 = int(z), int(y), int(x)
        y1, x1 = min(y0 + 1, height - 1), min(x0 + 1, width - 1)
        fy, fx = y - y0, x - x0
        total = 0.0
        for plane, weight in ((z0, 1 - (z - z0)), (min(z0 + 1, depth - 1), z - z0)):
            upper = (1 - fx) * image[plane, y0, x0] + fx * image[plane, y0, x1]
            lower = (1 - fx) * image[plane, y1, x0] + fx * image[plane, y1, x1]
            total += weight * ((1 - fy) * upper + fy * lower)
        values[n] = total
    return values


@kernel
def joint_histogram(rows: NDArray[np.int64], levels: Values, bins: int) -> Values:
    """Counts by row and level. A level, from 0 to 1, is shared between its two bins, so that the histogram
    changes smoothly with it; NaN is left out."""
    counts = np.zeros((bins, bins + 1))
    for n in range(len(rows)):
        if not np.isnan(levels[n]):
            place = min(max(levels[n], 0.0), 1.0) * (bins - 1)
            column = int(place)
            counts[rows[n], column] += 1 - (place - column)
            counts[rows[n], column + 1] += place - column
    return counts
