"""The voxels on which the classical segmenters work, so that large nuclei cost no more than small ones."""

from dataclasses import dataclass

import cv2
import numpy as np

from cyclometry.image import Labels, Spacing
from cyclometry.kernels.filters import box_maximum, resample

_FLAT_PX, _SOLID_PX = 24, 12
_FLAT_SMALLEST, _SOLID_SMALLEST = 0.3, 0.55


@dataclass(frozen=True)
class Grid:
    """Voxels over an image. The unit of length is the nuclear diameter."""

    shape: tuple[int, ...]
    step: Spacing
    source_shape: tuple[int, ...]

    @classmethod
    def covering(cls, shape: tuple[int, ...], spacing_um: Spacing, diameter_um: float) -> "Grid":
        """The image's own voxels, coarsened along any axis where a nucleus spans more than is of use."""
        most_px = _FLAT_PX if shape[0] == 1 else _SOLID_PX
        # Rounding keeps the choice of unit from changing an outline.
        extents = [round(size * step / diameter_um, 6) for size, step in zip(shape, spacing_um, strict=True)]
        sizes = [
            max(1, min(size, round(extent * most_px))) for size, extent in zip(shape, extents, strict=True)
        ]
        step_z, step_y, step_x = (extent / size for extent, size in zip(extents, sizes, strict=True))
        return cls(tuple(sizes), (step_z, step_y, step_x), shape)

    @property
    def is_flat(self) -> bool:
        return self.shape[0] == 1

    @property
    def least_voxels(self) -> float:
        """The size of the smallest object that is kept."""
        return max(1, self.ball_voxels(_FLAT_SMALLEST if self.is_flat else _SOLID_SMALLEST))

    def voxels(self, length: float) -> tuple[float, ...]:
        """A length in nuclear diameters, as voxels along z, y and x."""
        return tuple(length / step for step in self.step)

    def coarser(self, length: float) -> tuple[int, ...]:
        """The shape with the same planes and pixels of this `length`, or the present ones if larger."""
        _, rows, columns = (
            max(1, min(size, round(size * step / length)))
            for size, step in zip(self.shape, self.step, strict=True)
        )
        return self.shape[0], rows, columns

    def disc_pixels(self, diameter: float) -> float:
        return np.pi / 4 * diameter**2 / (self.step[1] * self.step[2])

    def ball_voxels(self, diameter: float) -> float:
        """The size of a round object, which is never thinner than one plane."""
        planes = 1 if self.is_flat else max(1, 2 / 3 * diameter / self.step[0])
        return self.disc_pixels(diameter) * planes

    def restore(self, labels: Labels) -> Labels:
        """Bring labels back to the source's voxels, with smooth outlines."""
        if self.shape == self.source_shape:
            return labels
        inside = resample((labels > 0).astype(np.float32), self.source_shape) >= 0.5
        # A smoothed outline cuts through background voxels, which take a neighbour's label.
        nearby = box_maximum(labels.astype(np.float32), (1, 1, 1)).astype(np.int32)
        restored = _nearest(np.where(labels > 0, labels, nearby), self.source_shape)
        restored *= inside
        return restored

    def reduce(self, labels: Labels) -> Labels:
        """Bring labels of the source onto the grid."""
        return _nearest(labels, self.shape)


def _nearest(labels: Labels, shape: tuple[int, ...]) -> Labels:
    depth, height, width = shape
    resized = np.empty(shape, dtype=np.int32)
    for z, target in enumerate(resized):
        plane = labels[int((z + 0.5) * len(labels) / depth)].astype(np.int32, copy=False)
        cv2.resize(plane, (width, height), dst=target, interpolation=cv2.INTER_NEAREST_EXACT)
    return resized
