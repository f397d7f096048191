"""Whether DNA totals gather at steps of an octave, as 2N and 4N do, wherever their peaks lie."""

import numpy as np
from numpy.typing import NDArray

from cyclometry.classification.experiment import Floats, Rows

MOST_IN_S = 0.45
"""The most `bunching` that cells in S phase show."""


def arrows(octaves: Floats, sample: Rows) -> NDArray[np.complex128]:
    """Each sample's sum of unit arrows that turn once an octave, so that 2N and 4N point the same way."""
    angle = (2 * np.pi * (octaves - np.floor(octaves))).astype(np.float32)
    return np.bincount(sample, np.cos(angle)) + 1j * np.bincount(sample, np.sin(angle))


def sharpness(octaves: Floats, sample: Rows) -> float:
    return float(sum(np.abs(arrows(turns * octaves, sample)).sum() for turns in (1, 2)))


def are_bunched(octaves: Floats, sample: Rows, margin: float = 3) -> bool:
    """Rayleigh's test, summed over samples. A smear of few cells has chance peaks.

    Each unit of `margin` makes those of a single sample about three times rarer.
    """
    cells = np.bincount(sample)
    strength = max(
        (np.abs(arrows(turns * octaves, sample)) ** 2 / np.maximum(cells, 1)).sum() for turns in (1, 2)
    )
    # In a smear each sample adds 1 on average, with an SD of 1.
    samples = np.count_nonzero(cells)
    return bool(strength > samples + 3 * np.sqrt(samples) + margin)


def bunching(octaves: Floats) -> float:
    """About 0.8 for G1 and G2 cells, and 0.2 for cells in S; NaN without any total."""
    octaves = octaves[np.isfinite(octaves)]
    if not len(octaves):
        return np.nan
    return float(np.abs(arrows(octaves, np.zeros(len(octaves), np.intp))[0]) / len(octaves))
