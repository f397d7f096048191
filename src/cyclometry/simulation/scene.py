"""One field of simulated cells, in 2D or 3D, with the truth about each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cyclometry.errors import SettingsError
from cyclometry.image import Labels, Spacing
from cyclometry.settings import Sensor
from cyclometry.simulation.anatomy import any_rotation, build_anatomy, rotation
from cyclometry.simulation.cycle import draw_cells
from cyclometry.simulation.grid import Grid
from cyclometry.simulation.markers import marker_levels
from cyclometry.simulation.microscope import record
from cyclometry.simulation.painting import Canvas, PlacedCell
from cyclometry.simulation.placement import place
from cyclometry.simulation.recipe import Arrangement, Look, Optics, Population
from cyclometry.simulation.truth import tabulate
from cyclometry.vocabulary import Role

_PLANES_PER_NUCLEUS = 4


@dataclass(frozen=True)
class Scene:
    channels: dict[str, NDArray[np.uint16]]
    """Per role, as (z, y, x)."""
    labels: Labels
    """Numbered from 1 without gaps. Debris has none."""
    truth: pd.DataFrame
    """One row per label."""
    spacing_um: Spacing
    diameter_um: float
    """Of a G1 nucleus."""


def simulate_scene(
    shape: Sequence[int] = (256, 256),
    spacing_um: Sequence[float] | None = None,
    *,
    cells: int = 40,
    roles: Sequence[str] = (Role.DNA,),
    arrangement: Arrangement = "scattered",
    fucci: Sensor = "sa",
    population: Population | None = None,
    look: Look | None = None,
    optics: Optics | None = None,
    seed: int = 0,
) -> Scene:
    """Simulate a field of `shape` (y, x) or (z, y, x), by default of 0.65 µm pixels and 2 µm steps.

    One seed gives the same cells whatever the optics.
    """
    population, look, optics = population or Population(), look or Look(), optics or Optics()
    _check_choices(roles, list(Role))
    _check_choices([arrangement], get_args(Arrangement))
    _check_choices([fucci], get_args(Sensor))
    grid = _grid(shape, spacing_um)
    cell_rng, paint_rng, camera_rng = np.random.default_rng(seed).spawn(3)

    # Widely spaced planes would step over nuclei, so they are drawn finely and then imaged.
    fine, planes = _refine(grid, look.diameter_um)
    placed = _populate(fine, cells, arrangement, fucci, population, look, cell_rng)
    canvas = Canvas(fine, [str(role) for role in roles], look, paint_rng)
    canvas.paint_cells(placed)
    canvas.paint_debris(round(population.debris * cells))

    channels = record(canvas.light, fine, planes, look.diameter_um, optics, camera_rng)
    labels, truth = tabulate(canvas.labels[planes], placed, grid, fucci)
    return Scene(channels, labels, truth, grid.spacing_um, look.diameter_um)


def _check_choices(chosen: Sequence[str], known: Sequence[str]) -> None:
    if unknown := sorted(set(chosen) - set(known)):
        raise SettingsError(f"Cannot simulate {', '.join(unknown)}. Choose from {', '.join(known)}.")


def _grid(shape: Sequence[int], spacing_um: Sequence[float] | None) -> Grid:
    spacing_um = (2.0, 0.65, 0.65)[-len(shape) :] if spacing_um is None else spacing_um
    if len(shape) not in (2, 3) or len(spacing_um) not in (len(shape), 3) or min(*shape, *spacing_um) <= 0:
        raise SettingsError(
            f"Cannot simulate the shape {tuple(shape)} with the spacing {tuple(spacing_um)}. "
            "Give both as positive (y, x) or (z, y, x)."
        )
    depth = shape[0] if len(shape) == 3 else 1
    z_um = spacing_um[0] if depth > 1 else spacing_um[-2]
    return Grid((depth, shape[-2], shape[-1]), (float(z_um), float(spacing_um[-2]), float(spacing_um[-1])))


def _refine(grid: Grid, diameter_um: float) -> tuple[Grid, slice]:
    """A grid with enough planes through a nucleus, and which of them are the original ones."""
    z_um, y_um, x_um = grid.spacing_um
    factor = 1 if grid.flat else int(np.ceil(_PLANES_PER_NUCLEUS * z_um / diameter_um))
    shape = ((grid.shape[0] - 1) * factor + 1, grid.shape[1], grid.shape[2])
    return Grid(shape, (z_um / factor, y_um, x_um)), slice(None, None, factor)


def _populate(
    grid: Grid,
    count: int,
    arrangement: Arrangement,
    sensor: Sensor,
    population: Population,
    look: Look,
    rng: np.random.Generator,
) -> list[PlacedCell]:
    states = draw_cells(count, population, rng)
    anatomies = [build_anatomy(state, look, grid.flat, rng) for state in states]
    centres_um = place(
        np.array([anatomy.reach_um for anatomy in anatomies]), grid.extent_um, arrangement, rng
    )
    lying_flat = grid.flat or arrangement == "sheet"
    grain_heading = rng.uniform(0, np.pi)
    placed = []
    for state, anatomy, centre_um in zip(states, anatomies, centres_um, strict=True):
        if arrangement == "tissue" and state.stage is None:
            # Nuclei in tissue follow a common grain that winds slowly.
            heading = grain_heading + np.sin(centre_um.sum() / (6 * look.diameter_um)) + rng.normal(0, 0.35)
            turn = rotation(heading) if lying_flat else rotation(heading, *rng.normal(0, 0.5, 2))
        else:
            turn = any_rotation(lying_flat, rng)
        placed.append(
            PlacedCell(state, anatomy.placed(turn, centre_um), marker_levels(state, sensor, look, rng))
        )
    return placed
