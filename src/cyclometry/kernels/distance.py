"""The exact Euclidean distance map: OpenCV within each plane, then a pass along z."""

import math

import cv2
import numpy as np

from cyclometry.image import FloatImage, Mask, Spacing
from cyclometry.kernels.compiled import kernel


def distance_map(mask: Mask, spacing: Spacing) -> FloatImage:
    """Each voxel's distance to the nearest one outside `mask`, in the unit of `spacing`.

    The image's edge is no boundary. If the mask is full, every distance is the image's diagonal.
    """
    diagonal = math.hypot(*np.multiply(mask.shape, spacing))
    distances = np.zeros(mask.shape, dtype=np.float32)
    for z, plane in enumerate(mask):
        if plane.all():
            distances[z] = diagonal
        elif plane.any():
            distances[z] = _within_plane(plane, spacing[1], spacing[2])
    if len(mask) == 1:
        return distances
    nearest = distances.copy()
    _across_planes(distances.reshape(len(mask), -1), float(spacing[0]), nearest.reshape(len(mask), -1))
    return nearest


def _within_plane(plane: Mask, step_y: float, step_x: float) -> FloatImage:
    if math.isclose(step_y, step_x, rel_tol=0.01):  # resampling leaves square pixels this far from square
        pixels = cv2.distanceTransform(plane.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        return np.asarray(pixels * np.float32((step_y + step_x) / 2), dtype=np.float32)
    from scipy import ndimage

    return np.asarray(ndimage.distance_transform_edt(plane, sampling=(step_y, step_x)), dtype=np.float32)


@kernel
def _across_planes(within: FloatImage, step: float, nearest: FloatImage) -> None:
    depth, pixels = within.shape
    for z in range(depth):
        for pixel in range(pixels):
            if within[z, pixel] == 0:
                continue
            squared = float(within[z, pixel]) ** 2
            for planes in range(1, depth):
                rise = (planes * step) ** 2
                if rise >= squared:
                    break
                if z >= planes:
                    squared = min(squared, rise + within[z - planes, pixel] ** 2)
                if z + planes < depth:
                    squared = min(squared, rise + within[z + planes, pixel] ** 2)
            nearest[z, pixel] = math.sqrt(squared)
