"""The Dean-Jett-Fox model of a DNA histogram (Dean and Jett 1974; Fox 1980).

Gates cannot tell early S from G1, or late S from G2. The model can, in total though not cell by cell: two
peaks and, between them, a quadratic spread of S-phase cells, all blurred by one CV. Fox's wave of
synchronous cells is added where it earns its place. All samples are fitted at once, by expectation
maximisation, which stays sound when bins hold few cells.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cyclometry.classification.calls import Called
from cyclometry.classification.experiment import Floats
from cyclometry.statistics.counting import counted_rows
from cyclometry.vocabulary import Phase

PARTS = ("G1", "S", "G2/M")
FEWEST_CELLS = 50

# The axis is the natural logarithm of DNA content, on which a constant CV is a constant width.
_EDGES = np.linspace(np.log(1.1), np.log(7.0), 91, dtype=np.float32)
_CENTRES = (_EDGES[1:] + _EDGES[:-1]) / 2
_PROGRESS = (np.arange(14) + 0.5) / 14
# The model is a row of blurred spikes: G1, the steps of S phase, and G2/M.
_ALONG = np.concatenate([[0], np.log2(1 + _PROGRESS), [1]]).astype(np.float32)
_QUADRATIC = np.stack([(1 - _PROGRESS) ** 2, 2 * _PROGRESS * (1 - _PROGRESS), _PROGRESS**2])
# Outlines err now and then, which gives peaks longer tails than a Gaussian's; they would be read as S.
_TAIL_DEGREES = 31
# Debris fades upwards and clumps fade downwards.
_STRAYS = np.stack([np.exp(-3 * _CENTRES), np.exp(-0.5 * ((_CENTRES - np.log(6.5)) / 0.25) ** 2)])
_G1, _POLYNOMIAL, _WAVE, _G2, _STRAY = 0, slice(1, 4), 4, 5, slice(6, 8)
# In cells: how firmly a small sample is held to the usual shape of S phase, and to a twofold spacing.
# DNA is copied fastest in mid S, so EdU-positive cells gather at its two ends.
_USUAL_S = 20 * np.array([0.42, 0.16, 0.42])
_SPACING_PRIOR = 5
_ROUNDS = 14


@dataclass(frozen=True)
class HistogramModel:
    fractions: pd.DataFrame
    """By sample: G1, S and G2/M as shares of the cycling cells; and `misfit`, the share of the histogram
    that the model misses beyond counting error. Empty without peaks, or with too few cells."""
    observed: Floats
    """Cells by sample and bin."""
    parts: Floats
    """Cells by sample, part and bin. After the three parts come debris and clumps."""

    @property
    def dna_content(self) -> Floats:
        """The centres of the bins, in N."""
        return np.exp(_CENTRES)


@dataclass(frozen=True)
class _Fit:
    """Each array has one entry per sample."""

    g1: Floats
    spacing: Floats
    width: Floats
    wave_centre: Floats
    wave_width: Floats
    cells: Floats
    """In G1, the three terms of the quadratic, the wave, G2/M, debris and clumps."""

    def distances(self) -> Floats:
        """From each spike to each bin, in widths."""
        places = (self.g1[:, None] + self.spacing[:, None] * _ALONG).astype(np.float32)
        return np.asarray((_CENTRES - places[:, :, None]) / self.width[:, None, None].astype(np.float32))

    def recipes(self) -> Floats:
        """The share of each spike in each component."""
        recipes = np.zeros((len(self.g1), _G2 + 1, len(_ALONG)), np.float32)
        recipes[:, _G1, 0] = recipes[:, _G2, -1] = 1
        recipes[:, _POLYNOMIAL, 1:-1] = _QUADRATIC
        recipes[:, _WAVE, 1:-1] = np.exp(
            -0.5 * ((_PROGRESS - self.wave_centre[:, None]) / self.wave_width[:, None]) ** 2
        )
        return _summing_to_one(recipes)

    def shapes(self, spikes: Floats) -> Floats:
        strays = np.broadcast_to(_summing_to_one(_STRAYS), (len(self.g1), *_STRAYS.shape))
        return np.concatenate([self.recipes() @ spikes, strays], axis=1)

    def components(self) -> Floats:
        return self.cells[:, :, None] * self.shapes(_spikes(self.distances())[0])


def fit_histograms(called: Called) -> HistogramModel | None:
    """None where no sample has ploidy."""
    if called.peaks["two_n"].isna().all():
        return None
    cells = called.cells
    rows = counted_rows(cells) & (cells["phase"] != Phase.DEAD).to_numpy()
    content = cells["dna_content"].to_numpy()
    # A mitotic cell is 4N, however low one of its masses or a clipped total reads.
    rows &= ~((cells["phase"] == Phase.M).to_numpy() & (content < 3.3))
    place = (np.log(content) - _EDGES[0]) / (_EDGES[1] - _EDGES[0])
    rows &= (place >= 0) & (place < len(_CENTRES))
    slots = called.sample_numbers[rows] * len(_CENTRES) + place[rows].astype(np.intp)
    observed = np.bincount(slots, minlength=len(called.samples) * len(_CENTRES)).reshape(-1, len(_CENTRES))

    enough = observed.sum(axis=1) >= FEWEST_CELLS
    parts = np.full((len(observed), len(PARTS) + 1, len(_CENTRES)), np.nan)
    if enough.any():
        parts[enough] = _fit_parts(observed[enough].astype(float))
    cycling = parts[:, : len(PARTS)].sum(axis=2)
    cycling[cycling.sum(axis=1) < 1] = np.nan  # All were taken for debris or clumps.
    fitted = parts.sum(axis=1)
    beyond_chance = np.abs(observed - fitted).sum(axis=1) - np.sqrt(2 / np.pi * fitted).sum(axis=1)
    misfit = np.maximum(beyond_chance, 0) / (2 * np.maximum(observed.sum(axis=1), 1))
    values = np.column_stack([_summing_to_one(cycling), misfit])
    fractions = pd.DataFrame(values, index=called.peaks.index, columns=[*PARTS, "misfit"])
    return HistogramModel(fractions, observed.astype(float), parts)


def _fit_parts(observed: Floats) -> Floats:
    """Cells per bin in G1, S, G2/M and neither, by sample."""
    # Each sample is fitted twice, side by side: without the wave, and with it.
    ones, total = np.ones(2 * len(observed)), observed.sum(axis=1)
    shares = np.array([[0.5, 0.08, 0.08, 0.08, wave, 0.22, 0.02, 0.02] for wave in (0, 0.1)])
    cells = np.concatenate(total[:, None] * shares[:, None])
    start = _Fit(np.log(2) * ones, np.log(2) * ones, 0.07 * ones, 0.5 * ones, 0.2 * ones, cells)
    without, with_wave = np.split(_improve(start, np.tile(observed, (2, 1))).components(), 2)
    gain = (observed * np.log((with_wave.sum(axis=1) + 1e-9) / (without.sum(axis=1) + 1e-9))).sum(axis=1)
    # The information criterion for three more parameters; and in large samples, more than a trifle.
    earned = gain > np.maximum(1.5 * np.log(total), 0.01 * total)
    best = np.where(earned[:, None, None], with_wave, without)
    s_phase = best[:, _POLYNOMIAL].sum(axis=1) + best[:, _WAVE]
    return np.stack([best[:, _G1], s_phase, best[:, _G2], best[:, _STRAY].sum(axis=1)], axis=1)


def _improve(fit: _Fit, observed: Floats) -> _Fit:
    for _ in range(_ROUNDS):
        distances = fit.distances()
        spikes, trust = _spikes(distances)
        shapes = fit.shapes(spikes)
        cells = fit.cells
        # The amounts are cheap to refit and slow to settle, so they get several steps to each of the shapes.
        for _ in range(8):
            surplus = observed / ((cells[:, None] @ shapes)[:, 0] + 1e-9)
            cells = _steadied(cells * (shapes @ surplus[:, :, None])[:, :, 0])
        owned = spikes * surplus.astype(np.float32)[:, None]
        amounts = cells[:, : _G2 + 1, None] * fit.recipes()
        fit = _moved(replace(fit, cells=cells), owned, trust, distances, amounts)
    return fit


def _moved(fit: _Fit, owned: Floats, trust: Floats, distances: Floats, amounts: Floats) -> _Fit:
    """Refit the places and widths to the cells that each spike owns."""
    per_spike = amounts.sum(axis=1)
    trusted = owned * trust
    weight = per_spike * trusted.sum(axis=2)
    pull = per_spike * np.einsum("skb,skb->sk", trusted, distances) * fit.width[:, None]
    scatter = (per_spike * np.einsum("skb,skb,skb->sk", trusted, distances, distances)).sum(axis=1)
    width = fit.width * np.sqrt(scatter / (per_spike * owned.sum(axis=2)).sum(axis=1).clip(1e-9))

    design = np.stack([np.ones(len(_ALONG)), _ALONG])
    normal = (design * weight[:, None]) @ design.T + np.diag([1, _SPACING_PRIOR])
    target = pull @ design.T + np.stack(
        [np.log(2) - fit.g1, _SPACING_PRIOR * (np.log(2) - fit.spacing)], axis=1
    )
    step = np.linalg.solve(normal, target[:, :, None])[:, :, 0]

    wave = _summing_to_one((amounts[:, _WAVE] * owned.sum(axis=2))[:, 1:-1] + 1e-9)
    centre = wave @ _PROGRESS
    return _Fit(
        g1=np.clip(fit.g1 + step[:, 0], np.log(1.8), np.log(2.2)),
        spacing=np.clip(fit.spacing + step[:, 1], np.log(1.75), np.log(2.25)),
        width=np.clip(width, 0.015, 0.25),
        wave_centre=np.clip(centre, 0.15, 0.85),
        wave_width=np.sqrt(np.clip(wave @ _PROGRESS**2 - centre**2, 0.06**2, 0.25**2)),
        cells=fit.cells,
    )


def _spikes(distances: Floats) -> tuple[Floats, Floats]:
    """Student's t on the bins, and the weight that it gives each bin in a mean."""
    falling = 1 / (1 + distances * distances / _TAIL_DEGREES)
    return _summing_to_one(falling ** ((_TAIL_DEGREES + 1) // 2)), falling * (1 + 1 / _TAIL_DEGREES)


def _steadied(cells: Floats) -> Floats:
    in_s = cells[:, _POLYNOMIAL].sum(axis=1, keepdims=True)
    cells[:, _POLYNOMIAL] = in_s * _summing_to_one(cells[:, _POLYNOMIAL] + _USUAL_S)
    return cells


def _summing_to_one(values: Floats) -> Floats:
    return np.asarray(values / values.sum(axis=-1, keepdims=True))
