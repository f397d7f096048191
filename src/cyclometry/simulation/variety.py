"""Scenes of any kind of specimen on any kind of microscope, for training and for testing robustness."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from cyclometry.image import Values
from cyclometry.simulation.recipe import UNPERTURBED_MITOSIS, Arrangement, Look, Optics, Population
from cyclometry.simulation.scene import Scene, simulate_scene
from cyclometry.vocabulary import Phase, Role, Stage

_DIAMETER_UM = 12.0
_LEAST_SIGNAL_TO_NOISE = 2.0
"""Per pixel, of a typical nucleus in the deepest plane."""


def random_scene(
    shape: Sequence[int], seed: int, *, diameter_px: float = 20.0, z_step_px: float | None = None
) -> Scene:
    """A scene with one chromatin channel, `dna` or `histone`, and everything else left to the seed.

    `diameter_px` is that of a G1 nucleus; the median over all phases is about a tenth larger.
    `z_step_px` is the distance between planes in pixels; by default a nucleus spans 2 to 10 planes.
    """
    rng = np.random.default_rng([seed, 1])
    pixel_um = _DIAMETER_UM / diameter_px
    z_um = _DIAMETER_UM / _log_uniform(rng, 2.2, 10) if z_step_px is None else z_step_px * pixel_um
    spacing_um = (z_um, pixel_um, pixel_um)[-len(shape) :]
    in_depth = len(shape) == 3 and shape[0] > 1
    arrangement: Arrangement = rng.choice(get_args(Arrangement), p=[0.13, 0.18, 0.06, 0.31, 0.24, 0.08])
    role = Role.HISTONE if rng.random() < 0.65 else Role.DNA
    bleeds = rng.random() < 0.2
    look = _look(rng, in_depth)
    extent = np.multiply(shape, spacing_um) / (1.15 * _DIAMETER_UM * look.separation)
    scene = simulate_scene(
        shape,
        spacing_um,
        cells=_count(extent if in_depth else extent[-2:], arrangement, rng),
        roles=(role, Role.GEMININ) if bleeds else (role,),
        arrangement=arrangement,
        population=_population(rng),
        look=look,
        optics=_optics(rng, role, in_depth, bleeds),
        seed=seed,
    )
    scene.channels.pop(Role.GEMININ, None)
    return scene


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _sometimes(rng: np.random.Generator, chance: float, low: float, high: float) -> float:
    return rng.uniform(low, high) * (rng.random() < chance)


def _count(extent_cells: Values, arrangement: Arrangement, rng: np.random.Generator) -> int:
    if arrangement == "shell":
        across = rng.uniform(0.5, 0.9) * extent_cells[-2:].min()
        return max(2, round(2.2 * across ** (len(extent_cells) - 1)))
    room = extent_cells[-2:].prod() if arrangement == "sheet" else extent_cells.prod()
    filled = {"scattered": (0.06, 0.6), "colonies": (0.15, 0.7), "spheroid": (0.15, 0.6)}.get(
        arrangement, (0.35, 1.2)
    )
    return max(2, round(room * _log_uniform(rng, *filled)))


def _population(rng: np.random.Generator) -> Population:
    arrested = rng.random() < 0.25
    phases: dict[str, float] = {
        Phase.G1: 0.6,
        Phase.S: 0.2,
        Phase.G2: 0.15,
        Phase.M: rng.uniform(0.1, 0.5) if arrested else rng.uniform(0, 0.08),
        Phase.POLYPLOID: _sometimes(rng, 0.35, 0, 0.1),
        Phase.DEAD: _sometimes(rng, 0.5, 0, 0.08),
    }
    return Population(
        phases=phases,
        stages={Stage.PROMETAPHASE: 0.8, Stage.METAPHASE: 0.2} if arrested else UNPERTURBED_MITOSIS,
        lobed=_sometimes(rng, 0.3, 0, 0.3),
        multinucleated=_sometimes(rng, 0.25, 0, 0.12),
        micronucleated=_sometimes(rng, 0.3, 0, 0.1),
        misaligned=0.7 if arrested else 0.05,
        debris=_sometimes(rng, 0.5, 0, 1.5),
    )


def _look(rng: np.random.Generator, in_depth: bool) -> Look:
    return Look(
        diameter_um=_DIAMETER_UM,
        size_spread=rng.uniform(0.04, 0.2),
        elongation=1 + _log_uniform(rng, 0.12, 1.3),
        flatness=rng.uniform(0.6, 1.1),
        roughness=_log_uniform(rng, 0.03, 0.14),
        bent=_sometimes(rng, 0.6, 0, 0.4),
        dented=_sometimes(rng, 0.45, 0.1, 0.8),
        separation=_log_uniform(rng, 0.82, 1.5),
        gap=rng.uniform(0, 0.07) if in_depth else rng.uniform(-0.12, 0.06),
        dome=rng.uniform(0, 1),
        grain=_log_uniform(rng, 0.07, 0.33),
        nucleoli=_sometimes(rng, 0.75, 0.15, 0.85),
        chromocentres=_sometimes(rng, 0.25, 0.3, 2),
        rim=_sometimes(rng, 0.55, 0, 1.1),
        cytoplasm=_sometimes(rng, 0.35, 0.02, 0.25),
        dna_spread=rng.uniform(0.03, 0.25),
        expression_spread=rng.uniform(0.15, 0.7),
    )


def _optics(rng: np.random.Generator, role: Role, in_depth: bool, bleeds: bool) -> Optics:
    haze = rng.uniform(0.05, 0.75) if in_depth else _log_uniform(rng, 0.04, 0.45)
    fading = _log_uniform(rng, 1, 5) if in_depth else 1.0
    background = _log_uniform(rng, 0.005, 0.35)
    # A label on a nucleus that is lost in noise would teach a network to invent nuclei.
    faintest = (1 - 0.7 * haze) / fading
    photons = max(
        _log_uniform(rng, 6, 3000), _LEAST_SIGNAL_TO_NOISE**2 * (faintest + background) / faintest**2
    )
    read_noise = min(_log_uniform(rng, 0.002, 0.1), 0.5 * faintest / _LEAST_SIGNAL_TO_NOISE)
    level = _log_uniform(rng, 100, 3000)
    blur_um = _log_uniform(rng, 0.15, 0.8)
    return Optics(
        photons=photons,
        gain=level / photons,
        offset=0.3 * level * rng.random(),
        read_noise=level * read_noise,
        saturation=round(level * rng.uniform(1.5, 3)) if rng.random() < 0.15 else 65535,
        background=background,
        mottle=_sometimes(rng, 0.4, 0.01, 0.1),
        blur_um=blur_um,
        axial_blur_um=0.5 + blur_um * rng.uniform(1, 3.5),
        deep_blur=1 + _sometimes(rng, 0.5, 0, 1.3),
        haze=haze,
        shading=_sometimes(rng, 0.5, 0, 0.7),
        shading_centre=(rng.random(), rng.random()),
        fading={role: fading},
        bleed={(Role.GEMININ, role): rng.uniform(0.1, 0.5)} if bleeds else {},
    )
