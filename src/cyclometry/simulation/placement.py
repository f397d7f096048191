"""Where cells lie: drawn loosely in an arrangement, then pushed apart until they fit."""

import numpy as np
from scipy.spatial import KDTree

from cyclometry.image import Values
from cyclometry.simulation.recipe import Arrangement

_RELAXATION_STEPS = 40
_CELLS_PER_COLONY = 9
_PACKED_SHARE = 0.7


def place(radii_um: Values, extent_um: Values, arrangement: Arrangement, rng: np.random.Generator) -> Values:
    """Centres as (z, y, x). `extent_um` runs from the first voxel to the last, so its z is 0 in 2D."""
    count = len(radii_um)
    free_axes = np.array([extent_um[0] > 0 and arrangement != "sheet", True, True])
    if count == 0:
        return np.empty((0, 3))
    if arrangement == "colonies":
        colonies = max(1, round(count / _CELLS_PER_COLONY))
        colony_of = rng.choice(colonies, count, p=rng.dirichlet(np.full(colonies, 1.5)))
        centres = (rng.uniform(0.05, 0.95, (colonies, 3)) * extent_um)[colony_of]
        for colony in np.unique(colony_of):
            centres[colony_of == colony] += _ball(radii_um[colony_of == colony], free_axes, rng)
    elif arrangement == "spheroid":
        centres = extent_um / 2 + _ball(radii_um, free_axes, rng)
    elif arrangement == "shell":
        surface_dimensions = free_axes.sum() - 1
        radius_um = radii_um.mean() * (count / 2.6) ** (1 / surface_dimensions)
        centres = extent_um / 2 + radius_um * _directions(count, free_axes, rng)
    else:
        centres = np.where(free_axes, rng.random((count, 3)), 0.5) * extent_um
    return _push_apart(centres, radii_um, extent_um)


def _directions(count: int, free_axes: Values, rng: np.random.Generator) -> Values:
    steps = rng.standard_normal((count, 3)) * free_axes
    return np.asarray(steps / np.linalg.norm(steps, axis=1, keepdims=True))


def _ball(radii_um: Values, free_axes: Values, rng: np.random.Generator) -> Values:
    """Points in a ball that these cells just fill."""
    dimensions = free_axes.sum()
    volume = np.sum(radii_um**dimensions) / _PACKED_SHARE
    distances_um = (volume * rng.random((len(radii_um), 1))) ** (1 / dimensions)
    points = distances_um * _directions(len(radii_um), free_axes, rng)
    return np.asarray(points - points.mean(axis=0))


def _push_apart(centres: Values, radii_um: Values, extent_um: Values) -> Values:
    # Cells may hang over the edge, as real ones do, but stay near enough to be seen.
    overhang_um = 0.3 * radii_um[:, None] * (extent_um > 0)
    for _ in range(_RELAXATION_STEPS):
        first, second = KDTree(centres).query_pairs(2 * radii_um.max(), output_type="ndarray").T
        steps = centres[first] - centres[second]
        distances = np.maximum(np.linalg.norm(steps, axis=1), 1e-6)
        overlaps = np.maximum(radii_um[first] + radii_um[second] - distances, 0)
        if overlaps.max(initial=0) < 0.02 * radii_um.mean():
            break
        pushes = steps * (0.45 * overlaps / distances)[:, None]
        np.add.at(centres, first, pushes)
        np.add.at(centres, second, -pushes)
        centres = np.clip(centres, -overhang_um, extent_um + overhang_um)
    return centres
