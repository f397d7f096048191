"""What the classical segmenters start from: an image at a standard scale, less its background."""

from dataclasses import dataclass

import numpy as np

from cyclometry.image import FloatImage, Labels, Spacing
from cyclometry.kernels.filters import box_maximum, gaussian, resample

_NOISE_TILE_PX = 12


@dataclass(frozen=True)
class Grid:
    """The voxels on which a segmenter works. Its unit of length is the nuclear diameter."""

    shape: tuple[int, ...]
    step: Spacing
    source_shape: tuple[int, ...]

    @classmethod
    def covering(
        cls, shape: tuple[int, ...], spacing_um: Spacing, diameter_um: float, most_px: float
    ) -> "Grid":
        """The image's own voxels, coarsened along any axis where a nucleus spans over `most_px`."""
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

    def voxels(self, length: float) -> tuple[float, ...]:
        """A length in nuclear diameters, as voxels along z, y and x."""
        return tuple(length / step for step in self.step)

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
        owners = np.where(labels > 0, labels, nearby)
        for axis in (2, 1, 0):
            size, source_size = self.shape[axis], self.source_shape[axis]
            if size != source_size:
                owners = owners.take(((np.arange(source_size) + 0.5) * size / source_size).astype(int), axis)
        owners *= inside
        return owners


def above_background(image: FloatImage, grid: Grid, window: float) -> FloatImage:
    """Subtract from each plane what is too wide to be nuclei: its opening by a square of side `window`."""
    depth, height, width = grid.shape
    coarse_step = 0.25
    rows, columns = (max(1, round(grid.shape[axis] * grid.step[axis] / coarse_step)) for axis in (1, 2))
    coarse = resample(image, (depth, min(rows, height), min(columns, width)))
    radius = round(window / coarse_step / 2)
    box = (0, radius, radius)
    opened = box_maximum(-box_maximum(-coarse, box), box)
    return image - resample(gaussian(opened, (0, radius / 4, radius / 4)), grid.shape)


def detection_limit(image: FloatImage, sigma_px: float) -> float:
    """A height that noise does not reach once the image is smoothed by `sigma_px`."""
    shrink = max(sigma_px, 1)
    coarse = resample(image, (len(image), *(max(1, round(size / shrink)) for size in image.shape[1:])))
    # Noise is best judged at the scale in question, since interpolation and compression blur it. But in a
    # packed field that scale holds nuclei everywhere, and the pixels' own noise is the better guide.
    return min(5 * noise_level(coarse), 12 * noise_level(image))


def noise_level(image: FloatImage) -> float:
    """The RMS of pixel-sized detail, in the quieter parts of the image."""
    detail = image - gaussian(image, (0, 1, 1))
    tiles = (len(image), *(max(1, size // _NOISE_TILE_PX) for size in image.shape[1:]))
    power = resample(detail * detail, tiles)
    # Padding and masked-out parts are constant, and say nothing of the noise elsewhere.
    repeats = np.zeros(image.shape, dtype=np.float32)
    repeats[:, :, 1:] = image[:, :, 1:] == image[:, :, :-1]
    varies = resample(repeats, tiles) < 0.7
    if varies.mean() > 0.1:
        power = power[varies]
    rounding = np.spacing(np.abs(image[:, ::4, ::4].mean()))
    return float(max(np.sqrt(np.quantile(power, 0.2)), 4 * rounding))
