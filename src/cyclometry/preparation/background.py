"""The background under each nucleus, from the empty pixels around it.

A field's median is not its background when cells cover half of it, and one value does not fit a shaded field.
"""

import numpy as np
from numpy.typing import NDArray

from cyclometry.image import RawImage, Values
from cyclometry.kernels.neighbourhood import FAR, Indices, sample_around

SAMPLES = 256
_IQR_PER_SD = 1.349


def _even_offsets(count: int) -> NDArray[np.float64]:
    """Points in a square, of which any first part is evenly spread and the same after a flip."""
    plastic = 1.324717957244746
    quarter = np.arange(1, count // 4 + 1)[:, None] / np.array([plastic, plastic**2]) % 1
    return (quarter[:, None] * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])).reshape(-1, 2)


_OFFSETS = _even_offsets(4 * SAMPLES)


def background_voxels(distance: NDArray[np.uint8], centres: Indices, diameter_px: float) -> Indices:
    """For each nucleus, flat indices of voxels near it that are as far as can be from every nucleus."""
    radius = max(round(2 * diameter_px), 4)
    samples = np.full((len(centres), SAMPLES), -1, np.int64)
    for clearance in (FAR, FAR // 3, 1, 0):
        lacking = samples[:, 0] < 0
        if not lacking.any():
            break
        samples[lacking] = sample_around(distance >= clearance, centres[lacking], radius, _OFFSETS, SAMPLES)
    return samples


def local_background(image: RawImage, voxels: Indices) -> tuple[Values, Values]:
    """Each nucleus's background level and the background's standard deviation."""
    ordered = np.sort(image.take(voxels).astype(np.float32), axis=1)
    # The mean of the middle half ignores debris, and unlike a median it is finer than one grey level.
    middle = ordered[:, SAMPLES // 4 : -SAMPLES // 4].astype(np.float64)
    return middle.mean(axis=1), (middle[:, -1] - middle[:, 0]) / _IQR_PER_SD
