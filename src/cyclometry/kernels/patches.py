"""Small square pictures of objects, each turned, scaled and brightened to one standard pose."""

import math

import numpy as np

from cyclometry.image import FloatImage, Values
from cyclometry.kernels.compiled import kernel
from cyclometry.kernels.neighbourhood import Indices

_MOST_SUBSAMPLES = 4


@kernel
def sample_patches(
    image: FloatImage,
    centres: Values,
    frames: Values,
    planes: Indices,
    floors: Values,
    offsets: Values,
) -> FloatImage:
    """One patch per object, above its floor. Beyond the image's edge a patch is zero.

    The patch's pixel (row, column) lies at `centre + offsets[row] * frame[0] + offsets[column] * frame[1]`,
    where a frame holds two (y, x) vectors. `planes` gives the first and last plane, which are averaged with
    most weight at the centre's z. Where the patch is coarser than the image, each pixel averages its area.
    """
    _, height, width = image.shape
    side = len(offsets)
    patches = np.zeros((len(centres), side, side), np.float32)
    widths = np.empty(side)
    for index in range(side):
        widths[index] = offsets[min(index + 1, side - 1)] - offsets[max(index - 1, 0)]
    for n in range(len(centres)):
        (down_y, down_x), (right_y, right_x) = frames[n]
        step_px = math.hypot(down_y, down_x) * widths[side // 2] / 2
        fine = min(max(int(step_px + 0.5), 1), _MOST_SUBSAMPLES)
        places = np.empty(side * fine)
        for index in range(side * fine):
            within = ((index % fine + 0.5) / fine - 0.5) / 2
            places[index] = offsets[index // fine] + within * widths[index // fine]
        reach = (planes[n, 1] - planes[n, 0] + 1) / 3
        total = 0.0
        for z in range(planes[n, 0], planes[n, 1] + 1):
            weight = math.exp(-(((z - centres[n, 0]) / reach) ** 2))
            total += weight * fine * fine
            plane = image[z]
            for row in range(side * fine):
                start_y, start_x = centres[n, 1] + places[row] * down_y, centres[n, 2] + places[row] * down_x
                line = patches[n, row // fine]
                for column in range(side):
                    summed = 0.0
                    for part in range(column * fine, (column + 1) * fine):
                        y, x = start_y + places[part] * right_y, start_x + places[part] * right_x
                        if 0 <= y < height - 1 and 0 <= x < width - 1:
                            top, left = np.uint32(y), np.uint32(x)
                            bottom, right = top + np.uint32(1), left + np.uint32(1)
                            upper = plane[top, left] + (x - left) * (plane[top, right] - plane[top, left])
                            lower = plane[bottom, left] + (x - left) * (
                                plane[bottom, right] - plane[bottom, left]
                            )
                            summed += upper + (y - top) * (lower - upper) - floors[n]
                    line[column] += weight * summed
        for row in range(side):
            for column in range(side):
                patches[n, row, column] /= total
    return patches
