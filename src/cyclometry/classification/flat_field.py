"""Uneven illumination, fitted to the nuclei's own DNA totals.

The background is a poor guide to it, since much of the background is the camera's offset or light from
elsewhere. But 2N is 2N wherever a nucleus lies, so the right surface is the one that sharpens the peaks.
"""

import numpy as np
import pandas as pd

from cyclometry.classification.experiment import Experiment, Floats, Rows

_FEWEST_NUCLEI = 80
_NUCLEI_PER_TERM = 25
_BLOCK_ROWS = 200_000


def fit_flat_field(experiment: Experiment, octaves: Floats) -> Floats | None:
    """The illumination at each row, in octaves; None if no plate gains from a correction."""
    y, x = experiment.column("field_y"), experiment.column("field_x")
    if y is None or x is None:
        return None
    y, x = np.nan_to_num(2 * y - 1), np.nan_to_num(2 * x - 1)
    plate_of = np.zeros(len(experiment.samples), np.intp)
    if "plate" in experiment.samples:
        plate_of = pd.factorize(experiment.samples["plate"], use_na_sentinel=False)[0]
    shading = np.zeros(len(octaves), np.float32)
    for plate in np.unique(plate_of):
        rows = experiment.survey(np.flatnonzero(plate_of == plate), 20_000)
        rows = rows[np.isfinite(octaves[rows])]
        sample = np.unique(experiment.sample[rows], return_inverse=True)[1]
        degree = _best_degree(y[rows], x[rows], octaves[rows], sample)
        if not degree:
            continue
        terms = _terms(y[rows], x[rows], degree)
        weights = _fit(terms, octaves[rows], sample)
        fitted = terms @ weights
        everyone = np.flatnonzero((plate_of == plate)[experiment.sample])
        for block in np.array_split(everyone, 1 + len(everyone) // _BLOCK_ROWS):
            # A polynomial is not to be followed beyond the nuclei that it was fitted to.
            surface = np.clip(_terms(y[block], x[block], degree) @ weights, fitted.min(), fitted.max())
            shading[block] = surface - np.median(fitted)
        fold = 2 ** np.ptp(np.percentile(fitted, [1, 99]))
        experiment.notes.append(f"Light varies {fold:.2f}-fold across the field; intensities are corrected.")
    return shading if shading.any() else None


def _best_degree(y: Floats, x: Floats, octaves: Floats, sample: Rows) -> int:
    """The degree that makes the sharpest peaks of nuclei that it was not fitted to; 0 for none."""
    if len(octaves) < _FEWEST_NUCLEI:
        return 0
    fold = np.arange(len(octaves)) % 3
    best, sharpest = 0, 1.02 * _sharpness(octaves, sample)
    for degree in (2, 4, 6):
        terms = _terms(y, x, degree)
        if degree > 2 and len(octaves) < _NUCLEI_PER_TERM * terms.shape[1]:
            break
        corrected = octaves.astype(float)
        for held_out in (fold == part for part in range(3)):
            weights = _fit(terms[~held_out], octaves[~held_out], sample[~held_out])
            corrected[held_out] -= terms[held_out] @ weights
        if (sharpness := _sharpness(corrected, sample)) > sharpest:
            best, sharpest = degree, 1.005 * sharpness
    return best


def _terms(y: Floats, x: Floats, degree: int) -> Floats:
    along_y = np.polynomial.legendre.legvander(y, degree)
    along_x = np.polynomial.legendre.legvander(x, degree)
    orders = [(i, j) for i in range(degree + 1) for j in range(degree + 1 - i) if i + j]
    return np.stack([along_y[:, i] * along_x[:, j] for i, j in orders], axis=1).astype(float)


def _phasors(octaves: Floats, sample: Rows) -> np.typing.NDArray[np.complex128]:
    """Each sample's sum of unit arrows that turn once an octave, so that 2N and 4N point the same way."""
    angle = 2 * np.pi * octaves
    return np.bincount(sample, np.cos(angle)) + 1j * np.bincount(sample, np.sin(angle))


def _sharpness(octaves: Floats, sample: Rows) -> float:
    return float(sum(np.abs(_phasors(turns * octaves, sample)).sum() for turns in (1, 2)))


def _fit(terms: Floats, octaves: Floats, sample: Rows) -> Floats:
    def regress(residual: Floats, trust: Floats) -> Floats:
        weighted = terms.T * trust
        return np.linalg.solve(weighted @ terms + 0.1 * np.eye(terms.shape[1]), weighted @ residual)

    # Twofold shading is as wide as the gap between the peaks, so start from the trend of all nuclei.
    means = np.bincount(sample, octaves) / np.maximum(np.bincount(sample), 1)
    weights = regress(np.clip(octaves - means[sample], -1.2, 1.2), np.ones(len(octaves)))
    for reach in (0.25, 0.2, 0.15, 0.15, 0.12, 0.12, 0.1, 0.1, 0.1, 0.1):
        corrected = octaves - terms @ weights
        peak = np.angle(_phasors(corrected, sample)) / (2 * np.pi)
        off_peak = (corrected - peak[sample] + 0.5) % 1 - 0.5
        weights = weights + 1.4 * regress(off_peak, np.exp(-0.5 * (off_peak / reach) ** 2))
    return weights
