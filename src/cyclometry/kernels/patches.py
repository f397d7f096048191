"""Small square pictures of objects, each turned and scaled to one standard pose."""

import math

import numpy as np

from cyclometry.image import FloatImage, Values
from cyclometry.kernels.compiled import kernel
from cyclometry.kernels.neighbourhood import Indices

_MOST_SUBSAMPLES = 4


def sample_patches(
    image: FloatImage, centres: Values, frames: Values, planes: Indices, floors: Values, offsets: Values
) -> FloatImage:
    """One patch per object, above its floor. Beyond the image's edge a patch is zero.

    The patch's pixel (row, column) lies at `centre + offsets[row] * frame[0] + offsets[column] * frame[1]`,
    where a frame holds two (y, x) vectors. `planes` gives the first and last plane, which are averaged with
    most weight at the centre's z. Where the patch is coarser than the image, each pixel averages its area.
    """
    side, steps = len(offsets), np.gradient(offsets)
    steps[[0, -1]] /= 2
    subsamples = np.rint(np.hypot(*frames[:, 0].T) * steps[side // 2]).clip(1, _MOST_SUBSAMPLES)
    reach = (offsets[-1] + steps[-1] / 2) * np.abs(frames).sum(axis=1) + 1
    # A window may reach one pixel past the image, and that rim of zeros stands for all beyond it.
    corners = np.maximum(np.floor(centres[:, 1:] - reach), -1).astype(np.int64)
    shapes = np.minimum(np.ceil(centres[:, 1:] + reach), image.shape[1:]).astype(np.int64) + 1 - corners
    boxes = np.column_stack([planes, corners, shapes])
    window = np.zeros(shapes.prod(axis=1).max(initial=0), np.float32)
    patches = np.empty((len(centres), side, side), np.float32)
    for fine in np.unique(subsamples).astype(int):
        within = (np.arange(fine) + 0.5) / fine - 0.5
        places = (offsets + within[:, None] * steps).astype(np.float32)
        # A whole grid for each subsample, so that the kernel's loops are long and plain.
        down = np.repeat(np.repeat(places, side, axis=1), fine, axis=0)
        right = np.tile(places, (fine, side))
        chosen, flat = np.flatnonzero(subsamples == fine), patches.reshape(-1, side * side)
        _sample(image, chosen, boxes, centres, frames.astype(np.float32), floors, down, right, window, flat)
    return patches


@kernel
def _sample(
    image: FloatImage,
    chosen: Indices,
    boxes: Indices,
    centres: Values,
    frames: FloatImage,
    floors: Values,
    down: FloatImage,
    right: FloatImage,
    window: FloatImage,
    patches: FloatImage,
) -> None:
    """`boxes` are rows of first and last plane, top, left, height and width. `window` is room for one."""
    grids, pixels = down.shape
    corner = np.empty(pixels, np.uint32)
    past_y, past_x = np.empty(pixels, np.float32), np.empty(pixels, np.float32)
    zero, one = np.float32(0), np.uint64(1)
    for n in chosen:
        front, back, top, left = boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3]
        height, width = boxes[n, 4], boxes[n, 5]
        for index in range(height * width):
            window[index] = 0
        total, floor = 0.0, np.float32(floors[n])
        first, end = max(left, 0), min(left + width, image.shape[2])
        for z in range(front, back + 1):
            weight = np.float32(math.exp(-((3 * (z - centres[n, 0]) / (back - front + 1)) ** 2)))
            total += np.float64(weight)
            for y in range(max(top, 0), min(top + height, image.shape[1])):
                source, target = image[z, y, first:end], window[(y - top) * width + first - left :]
                for x in range(end - first):
                    target[x] += weight * (source[x] - floor)

        patch, share, line = patches[n], np.float32(1 / (total * grids)), np.uint64(width)
        middle_y, middle_x = np.float32(centres[n, 1] - top), np.float32(centres[n, 2] - left)
        last_y, last_x = np.float32(height - 1.001), np.float32(width - 1.001)
        down_y, down_x, right_y, right_x = frames[n, 0, 0], frames[n, 0, 1], frames[n, 1, 0], frames[n, 1, 1]
        for index in range(pixels):
            patch[index] = 0
        for grid in range(grids):
            for index in range(pixels):
                v = min(
                    max(middle_y + down[grid, index] * down_y + right[grid, index] * right_y, zero), last_y
                )
                u = min(
                    max(middle_x + down[grid, index] * down_x + right[grid, index] * right_x, zero), last_x
                )
                row, column = np.int32(v), np.int32(u)
                corner[index] = row * np.int32(width) + column
                past_y[index], past_x[index] = v - np.float32(row), u - np.float32(column)
            for index in range(pixels):
                at = np.uint64(corner[index])
                upper = window[at] + past_x[index] * (window[at + one] - window[at])
                lower = window[at + line] + past_x[index] * (window[at + line + one] - window[at + line])
                patch[index] += share * (upper + past_y[index] * (lower - upper))
