"""The voxels of a scene, the small boxes that shapes are drawn in, and the noise that textures them."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from cyclometry.image import FloatImage, Region, Spacing, Values
from cyclometry.simulation.anatomy import Form

Shape = tuple[int, int, int]

_MARGIN = 1.25
"""Boxes reach this many radii, to hold rough outlines."""
_MELTING = 4.0
"""The smaller, the more the ellipsoids of a form swell into each other."""


@dataclass(frozen=True)
class Box:
    """A block of voxels round one shape. It may hang over the scene's edge."""

    shape: Shape
    points_um: FloatImage
    """(zyx, voxel)."""
    in_scene: Region
    in_box: Region
    """The same voxels as `in_scene`, counted from the box's corner."""

    def squared_radii(self, form: Form) -> FloatImage:
        """(ellipsoid, z, y, x): 0 at each ellipsoid's centre and 1 on its surface."""
        inverse = form.axes_um / np.sum(form.axes_um**2, axis=2, keepdims=True)
        offsets = (inverse @ form.centres_um[:, :, None]).astype(np.float32)
        along_axes = inverse.astype(np.float32) @ self.points_um - offsets
        return np.asarray(np.square(along_axes).sum(axis=1).reshape(-1, *self.shape))


def melted_radius(squared_radii: FloatImage) -> FloatImage:
    """One radius for all of a form's ellipsoids: their minimum, with its creases rounded."""
    if len(squared_radii) == 1:
        return np.asarray(np.sqrt(squared_radii[0]))
    nearness = np.exp(-_MELTING * np.minimum(squared_radii, 10)).sum(axis=0)
    return np.asarray(np.sqrt(np.maximum(-np.log(nearness) / _MELTING, 0)))


@dataclass(frozen=True)
class Grid:
    """The first voxel's centre is at zero."""

    shape: Shape
    spacing_um: Spacing

    @property
    def flat(self) -> bool:
        return self.shape[0] == 1

    @property
    def extent_um(self) -> Values:
        return np.asarray((np.array(self.shape) - 1.0) * self.spacing_um)

    def box(self, form: Form) -> Box:
        reach_um = _MARGIN * np.sqrt(np.sum(form.axes_um**2, axis=1))
        starts = np.floor((form.centres_um - reach_um).min(axis=0) / self.spacing_um).astype(int).tolist()
        stops = (np.ceil((form.centres_um + reach_um).max(axis=0) / self.spacing_um).astype(int) + 1).tolist()
        if self.flat:
            starts[0], stops[0] = 0, 1
        shape = (stops[0] - starts[0], stops[1] - starts[1], stops[2] - starts[2])
        indices = np.indices(shape, np.float32).reshape(3, -1) + np.array(starts, np.float32)[:, None]
        in_scene, in_box = [], []
        for start, stop, size in zip(starts, stops, self.shape, strict=True):
            first = max(start, 0)
            last = max(min(stop, size), first)
            in_scene.append(slice(first, last))
            in_box.append(slice(first - start, last - start))
        return Box(
            shape,
            indices * np.array(self.spacing_um, np.float32)[:, None],
            (in_scene[0], in_scene[1], in_scene[2]),
            (in_box[0], in_box[1], in_box[2]),
        )


class Noise:
    """Smooth noise of unit variance. One periodic tile is made, and every shape cuts its own piece."""

    def __init__(self, grid: Grid, grain_um: float, tile_um: float, rng: np.random.Generator) -> None:
        sides = [fft.next_fast_len(max(16, round(tile_um / step)), real=True) for step in grid.spacing_um]
        if grid.flat:
            sides = [1, 2 * sides[1], 2 * sides[2]]
        spectrum = fft.rfftn(rng.standard_normal(sides, np.float32))
        sigmas = [grain_um / step for step in grid.spacing_um]
        tile = fft.irfftn(ndimage.fourier_gaussian(spectrum, sigmas, n=sides[2]), sides)
        self._tile = ((tile - tile.mean()) / tile.std()).astype(np.float32)
        self._rng = rng

    def cut(self, shape: Shape) -> FloatImage:
        piece = self._tile
        for axis, share in enumerate(self._rng.random(3).tolist()):
            start, size = int(share * piece.shape[axis]), shape[axis]
            if start + size <= piece.shape[axis]:
                piece = piece[(slice(None),) * axis + (slice(start, start + size),)]
            else:
                piece = piece.take(np.arange(start, start + size), axis=axis, mode="wrap")
        return np.asarray(piece)
