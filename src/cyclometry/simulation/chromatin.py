"""The texture inside a mass: grain, nucleoli, chromocentres, rims and condensed chromosomes."""

import numpy as np

from cyclometry.image import FloatImage
from cyclometry.simulation.anatomy import Form, Mass
from cyclometry.simulation.cycle import Cell
from cyclometry.simulation.grid import Box, Grid, Noise
from cyclometry.simulation.recipe import Look
from cyclometry.vocabulary import Stage


class Chromatin:
    """Textures for the masses of one scene."""

    def __init__(self, grid: Grid, look: Look, rng: np.random.Generator) -> None:
        self._flat, self._look, self._rng = grid.flat, look, rng
        tile_um = 3 * look.diameter_um
        self.swell = Noise(grid, 0.2 * look.diameter_um, tile_um, rng)
        self.clumps = Noise(grid, 0.055 * look.diameter_um, tile_um, rng)
        self.grain = Noise(grid, 0.022 * look.diameter_um, tile_um, rng)

    def density(self, mass: Mass, cell: Cell, box: Box, depth: FloatImage) -> FloatImage:
        """Relative density over the box. `depth` is 0 on the mass's surface and 1 at its centre."""
        if mass.kind == "chromosomes":
            rods = np.exp(-1.2 * np.minimum(box.squared_radii(mass.form)[1:], 30)).sum(axis=0)
            # Seen from above, chromosomes pile up; in a volume they exclude each other.
            return np.asarray(0.2 + (rods**0.75 if self._flat else np.minimum(rods, 0.7)))
        thickness = self._thickness(depth)
        if mass.kind != "nucleus":
            return np.asarray(thickness * np.exp(0.06 * self.clumps.cut(box.shape)))
        clumps, grain = self.clumps.cut(box.shape), self.grain.cut(box.shape)
        if cell.stage == Stage.PROPHASE:
            # Zero crossings of smooth noise wind about as condensing chromosomes do.
            threads = np.exp(-4 * np.square(clumps)) * np.exp(0.25 * grain)
            return np.asarray(thickness * (0.8 - 0.5 * cell.progress + threads))
        look = self._look
        roughness = 0.2 if cell.stage == Stage.TELOPHASE else look.grain * self._rng.uniform(0.7, 1.3)
        density = thickness * np.exp(
            roughness * (0.7 * clumps + 0.6 * grain + 0.45 * self.swell.cut(box.shape))
        )
        density *= 1 + look.rim * np.exp(-np.square((depth - 0.06) / 0.16))
        if mass.dent is not None:
            density *= 1 - 0.5 * np.exp(-12 * np.square(self.swell.cut(box.shape) + 0.15 * clumps))
        if look.chromocentres:
            density *= 1 + look.chromocentres * np.clip(1.6 * (self.clumps.cut(box.shape) - 1.0), 0, 1)
        if look.nucleoli and cell.stage is None:
            density *= self._nucleoli(mass.form, box, clumps)
        return np.asarray(density)

    def _thickness(self, depth: FloatImage) -> FloatImage:
        if not self._flat:
            return np.ones_like(depth)
        chord = np.sqrt(np.clip(depth * (2 - depth), 0.02, 1))
        return np.asarray(chord**self._look.dome)

    def _nucleoli(self, form: Form, box: Box, clumps: FloatImage) -> FloatImage:
        """Dark holes, each in a faint shell of heterochromatin."""
        count = int(self._rng.integers(1, 5))
        hosts = self._rng.integers(len(form.centres_um), size=count)
        within = self._rng.uniform(-0.45, 0.45, (count, 1, 3)) * [not self._flat, 1, 1]
        centres_um = form.centres_um[hosts] + (within @ form.axes_um[hosts])[:, 0]
        radii_um = self._look.diameter_um * self._rng.uniform(0.11, 0.22, (count, 1, 1)) / count**0.4
        squared = box.squared_radii(Form(centres_um, radii_um * np.eye(3))).min(axis=0)
        radius = np.sqrt(squared) + 0.18 * clumps
        hole = np.clip(2.5 * (1.15 - radius), 0, 1)
        shell = np.clip(1 - 2.5 * np.abs(radius - 1.3), 0, 1)
        return np.asarray(1 - self._look.nucleoli * hole + (0.08 + 0.5 * self._look.rim) * shell)
