"""A cell's chromatin masses and body, each built from ellipsoids.

Shapes are written about the cell's centre with the spindle along x. `Form.placed` then turns them and
moves them into the scene.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cyclometry.image import Values
from cyclometry.simulation.cycle import Cell
from cyclometry.simulation.recipe import Look
from cyclometry.vocabulary import Phase, Stage

Kind = Literal["nucleus", "micronucleus", "chromosomes", "dead"]


@dataclass(frozen=True)
class Form:
    """Ellipsoids that melt into one shape."""

    centres_um: Values
    """(ellipsoid, zyx)."""
    axes_um: Values
    """(ellipsoid, semi-axis, zyx): three perpendicular vectors each."""

    def placed(self, rotation: Values, centre_um: Values) -> "Form":
        return Form(self.centres_um @ rotation + centre_um, self.axes_um @ rotation)

    def __add__(self, other: "Form") -> "Form":
        return Form(np.vstack([self.centres_um, other.centres_um]), np.vstack([self.axes_um, other.axes_um]))


@dataclass(frozen=True)
class Mass:
    """One labelled object. Of `chromosomes`, the first ellipsoid is the hull that holds the others."""

    kind: Kind
    form: Form
    dna_content: float
    daughter: int = 0
    """1 for the second cell of a cytokinesis."""
    dent: Form | None = None
    """What is pressed out of the form."""

    def placed(self, rotation: Values, centre_um: Values) -> "Mass":
        dent = self.dent and self.dent.placed(rotation, centre_um)
        return replace(self, form=self.form.placed(rotation, centre_um), dent=dent)


@dataclass(frozen=True)
class Anatomy:
    masses: list[Mass]
    body: Form
    reach_um: float
    """The radius that neighbours keep clear of."""

    def placed(self, rotation: Values, centre_um: Values) -> "Anatomy":
        masses = [mass.placed(rotation, centre_um) for mass in self.masses]
        return Anatomy(masses, self.body.placed(rotation, centre_um), self.reach_um)


def ellipsoid(semi_axes_um: ArrayLike, centre_um: ArrayLike = (0, 0, 0)) -> Form:
    return Form(np.array([centre_um], float), np.diag(np.asarray(semi_axes_um, float))[None])


def rotation(heading: float, tilt: float = 0.0, roll: float = 0.0) -> Values:
    """Roll about x, tip x out of the plane, then turn about z. Rows are the turned z, y and x."""
    (cos_r, cos_t, cos_h), (sin_r, sin_t, sin_h) = (
        np.cos([roll, tilt, heading]),
        np.sin([roll, tilt, heading]),
    )
    rolled = np.array([[cos_r, -sin_r, 0], [sin_r, cos_r, 0], [0, 0, 1]])
    tipped = np.array([[cos_t, 0, -sin_t], [0, 1, 0], [sin_t, 0, cos_t]])
    turned = np.array([[1, 0, 0], [0, cos_h, -sin_h], [0, sin_h, cos_h]])
    return np.asarray(rolled @ tipped @ turned)


def any_rotation(flat: bool, rng: np.random.Generator) -> Values:
    """A uniformly random rotation; within the plane if `flat`."""
    heading, roll = rng.uniform(0, 2 * np.pi, 2)
    return rotation(heading) if flat else rotation(heading, np.arcsin(rng.uniform(-1, 1)), roll)


def build_anatomy(cell: Cell, look: Look, flat: bool, rng: np.random.Generator) -> Anatomy:
    """Shape one cell. If `flat`, everything is projected onto one plane."""
    builder = _Builder(look, flat, rng)
    if cell.phase == Phase.DEAD:
        return builder.dead(cell)
    if cell.stage in (None, Stage.PROPHASE):
        return builder.interphase(cell)
    if cell.stage in (Stage.PROMETAPHASE, Stage.METAPHASE):
        return builder.before_anaphase(cell)
    return builder.dividing(cell)


class _Builder:
    def __init__(self, look: Look, flat: bool, rng: np.random.Generator) -> None:
        self.look, self.flat, self.rng = look, flat, rng
        self.visible_axes = np.array([0.0 if flat else 1.0, 1, 1])
        self.g1_radius_um = look.diameter_um / 2 * float(np.exp(rng.normal(0, look.size_spread)))

    def interphase(self, cell: Cell) -> Anatomy:
        radius_um = self.g1_radius_um * (cell.dna_content / 2) ** (1 / 3)
        stray_dna = 0.02 * cell.dna_content * cell.micronucleated
        dna_content = cell.dna_content - stray_dna
        if cell.multinucleated:
            masses = self._several_nuclei(radius_um, dna_content)
        else:
            form = self._nucleus(radius_um, cell.lobed)
            dented = self.look.dented > 0 and self.rng.random() < self.look.dented
            masses = [Mass("nucleus", form, dna_content, dent=self._dent(form) if dented else None)]
        if cell.micronucleated:
            speck = ellipsoid(np.full(3, 0.2 * radius_um), (0, 1.45 * radius_um, 0))
            masses.append(Mass("micronucleus", speck, stray_dna))
        reach_um = radius_um * (1.35 if cell.multinucleated else 1.15 if cell.lobed else 1.0)
        body = ellipsoid(reach_um * np.array([1.3, 1.7, 2.1]))
        return Anatomy(masses, body, reach_um * self.look.separation)

    def before_anaphase(self, cell: Cell) -> Anatomy:
        unit_um = self.g1_radius_um
        if cell.stage == Stage.METAPHASE:
            form = self._chromosomes(np.array([1.2, 1.25, self.rng.uniform(0.42, 0.56)]), count=40)
            for _ in range(self.rng.integers(2, 5) if cell.misaligned else 0):
                along = self.rng.choice([-1, 1]) * self.rng.uniform(0.7, 1.1)
                form += self._rods(np.array([[0, self.rng.uniform(-0.5, 0.5), along]]), thickness=0.18)
        else:
            spread = self.rng.uniform(0.98, 1.3) * self.rng.uniform(0.86, 1.14, 3)
            form = self._chromosomes(spread, count=36, rosette=self.rng.random() < 0.3)
        body = ellipsoid(unit_um * self.rng.uniform(1.55, 1.8, 3))
        return Anatomy([Mass("chromosomes", form, cell.dna_content)], body, self._body_reach_um(1.6))

    def dividing(self, cell: Cell) -> Anatomy:
        """Anaphase, cytokinesis and telophase: two masses that mirror each other."""
        unit_um = self.g1_radius_um
        half_distance = 0.55 + 0.5 * cell.progress if cell.stage == Stage.ANAPHASE else 1.3
        masses = []
        for daughter, side in enumerate((-1, 1)):
            if cell.stage == Stage.TELOPHASE:
                mass = Mass("nucleus", ellipsoid(unit_um * np.array([0.75, 0.85, 0.6])), cell.dna_content / 2)
            else:
                form = self._chromosomes(np.array([0.9, 0.92, 0.42]), count=22)
                mass = Mass(
                    "chromosomes", form, cell.dna_content / 2, daughter * (cell.stage != Stage.ANAPHASE)
                )
            centre_um = np.array([0, 0, side * half_distance * unit_um])
            masses.append(mass.placed(rotation(self.rng.normal(0, 0.1)), centre_um))
        if cell.stage == Stage.ANAPHASE:
            body = ellipsoid(unit_um * np.array([1.35, 1.35, 1.2 + half_distance]))
        else:
            halves = [ellipsoid(np.full(3, 1.15 * unit_um), (0, 0, side * 1.3 * unit_um)) for side in (-1, 1)]
            body = halves[0] + halves[1]
        return Anatomy(masses, body, self._body_reach_um(0.9 + half_distance))

    def dead(self, cell: Cell) -> Anatomy:
        """Smooth, dense chromatin: one shrunken ball, or a few that have budded from it."""
        unit_um = self.g1_radius_um
        form = ellipsoid(unit_um * self.rng.uniform(0.45, 0.62, 3))
        for _ in range(self.rng.choice([0, 0, 2, 4])):
            form += ellipsoid(
                np.full(3, self.rng.uniform(0.16, 0.3) * unit_um), 0.62 * unit_um * self._away()
            )
        return Anatomy([Mass("dead", form, cell.dna_content)], ellipsoid(np.full(3, unit_um)), unit_um)

    def _body_reach_um(self, radii: float) -> float:
        return self.g1_radius_um * max(radii * min(self.look.separation, 1.1), self.look.separation)

    def _away(self) -> Values:
        return np.asarray(any_rotation(self.flat, self.rng)[2])

    def _nucleus(self, radius_um: float, lobed: bool) -> Form:
        if lobed:
            form = ellipsoid(np.full(3, 0.55 * radius_um))
            for _ in range(self.rng.integers(4, 8)):
                lobe = ellipsoid(radius_um * self.rng.uniform(0.38, 0.62, 3))
                offset_um = radius_um * self.rng.uniform(0.5, 0.9) * self._away()
                form += lobe.placed(any_rotation(self.flat, self.rng), offset_um)
            return form
        stretch = self.look.elongation ** (0.5 * self.rng.gamma(5, 1 / 5))
        semi_axes_um = radius_um * np.array([self.look.flatness, 1 / stretch, stretch])
        if self.rng.random() >= self.look.bent:
            return ellipsoid(semi_axes_um)
        half, bend = ellipsoid(semi_axes_um * [0.9, 0.72, 0.78]), self.rng.uniform(0.35, 0.8)
        offset_um = np.array([0, 0, 0.36 * semi_axes_um[2]])
        return half.placed(rotation(bend), offset_um) + half.placed(rotation(-bend), -offset_um)

    def _dent(self, form: Form) -> Form:
        """An ellipsoid that sinks into a long side, short of the centre."""
        semi_axes_um = np.linalg.norm(form.axes_um[0], axis=1)
        size = self.rng.uniform([0.7, 0.5, 0.25], [1.4, 0.9, 0.7])
        centre = np.array([0, size[1] + self.rng.uniform(0.1, 0.5), self.rng.normal(0, 0.2)])
        return ellipsoid(size * semi_axes_um, centre * semi_axes_um)

    def _several_nuclei(self, radius_um: float, dna_content: float) -> list[Mass]:
        shares = self.rng.dirichlet(np.full(self.rng.choice([2, 2, 3, 4]), 8.0))
        masses = []
        for index, share in enumerate(shares):
            own_radius_um = radius_um * share**0.36
            turn = rotation(2 * np.pi * index / len(shares))
            distance_um = 0.85 * own_radius_um / np.sin(np.pi / len(shares))
            form = self._nucleus(own_radius_um, lobed=False).placed(turn, distance_um * turn[1])
            masses.append(Mass("nucleus", form, share * dna_content))
        return masses

    def _chromosomes(self, semi_axes: Values, count: int, rosette: bool = False) -> Form:
        """Rods that fill an ellipsoid, or ring it. Lengths are in G1 radii."""
        points = self.rng.standard_normal((count, 3)) * [0.25 if rosette else 1, 1, 1]
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        points *= self.rng.uniform(0.3 if rosette else 0.0, 0.75, (count, 1)) ** (1 / 3)
        hull = ellipsoid(0.8 * semi_axes * self.g1_radius_um)
        return hull + self._rods(points * (semi_axes - 0.12), thickness=0.16)

    def _rods(self, centres: Values, thickness: float) -> Form:
        semi_axes = [
            np.diag([thickness, thickness, self.rng.uniform(0.2, 0.36)]) @ any_rotation(self.flat, self.rng)
            for _ in centres
        ]
        return Form(centres * self.visible_axes * self.g1_radius_um, np.array(semi_axes) * self.g1_radius_um)
