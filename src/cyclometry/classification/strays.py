"""Files that were imaged at another exposure than the rest of their batch.

Wells of a plate share an exposure, so a well's DNA is followed only within bounds. Loose files need not.
"""

import numpy as np

from cyclometry.classification.anchoring import DRIFT_BOUND, FEWEST_NUCLEI, Landmarks, find_anchor
from cyclometry.classification.experiment import Floats

_PEAK_WIDTH = 0.25
_FEWEST_IN_A_PEAK = 15
# Nuclei differ in size between treatments too, so between these ratios size tells nothing.
_SAME_SIZE, _TETRAPLOID_SIZE = 1.25, 1.5


def g1_size(octaves: Floats, sizes: Floats, two_n: float) -> float | None:
    """The median size of the nuclei at 2N: NaN if sizes are unknown, and None if hardly a nucleus is there."""
    at_peak = sizes[np.abs(octaves - two_n) < _PEAK_WIDTH]
    if len(at_peak) < max(_FEWEST_IN_A_PEAK, 0.01 * len(octaves)):
        return None
    known = at_peak[np.isfinite(at_peak)]
    return float(np.median(known)) if len(known) else np.nan


def stray_two_n(
    octaves: Floats, sizes: Floats, landmarks: Landmarks, batch_two_n: float, batch_g1_size: float | None
) -> float | None:
    """A sample's own 2N, in octaves, if it lies beyond the bounds of its batch's; NaN if that cannot be told."""
    if len(octaves) < FEWEST_NUCLEI:
        return None
    offsets = octaves - batch_two_n
    at_half, at_two_n, at_twice = (np.mean(np.abs(offsets - step) < DRIFT_BOUND) for step in (-1, 0, 1))
    if at_half < 0.1 and at_two_n > 0.5 and at_twice > 0.1:
        return None  # It cycles where the others do.
    if (own := _own_cycle(octaves, sizes, landmarks, batch_two_n, batch_g1_size)) is not None:
        return own

    def relative_size(step: int) -> float:
        return (g1_size(offsets, sizes, step) or np.nan) / (batch_g1_size or np.nan)

    # At twice the exposure G1 reads as 4N and the rest as polyploid. At half, G1 reads as a peak at 1N.
    # A doubled genome makes nuclei larger, and death makes them smaller.
    if at_two_n < 0.04 and at_twice > 0.3 and np.mean(offsets > 1.4) > 0.1:
        return None if relative_size(1) > _TETRAPLOID_SIZE else np.nan
    if at_half > 0.3 and at_half > 5 * np.mean(offsets < -1 - DRIFT_BOUND):
        return None if relative_size(-1) < 1 / _SAME_SIZE else np.nan
    return None


def _own_cycle(
    octaves: Floats, sizes: Floats, landmarks: Landmarks, batch_two_n: float, batch_g1_size: float | None
) -> float | None:
    own = find_anchor(octaves, landmarks, "the sample")
    if own is None or own.doubt or abs(own.two_n - batch_two_n) <= DRIFT_BOUND:
        return None
    in_peaks = [np.mean(np.abs(octaves - own.two_n - step) < _PEAK_WIDTH) for step in (0, own.spacing)]
    if min(in_peaks) < 0.04 or sum(in_peaks) < 0.55:
        return None
    # An arrest or a doubled genome also moves the peaks by whole octaves, but makes the nuclei larger.
    above = own.two_n - batch_two_n
    if batch_g1_size is not None and above > 0 and abs(above - round(above)) < DRIFT_BOUND:
        size = g1_size(octaves, sizes, own.two_n)
        same_size = size is not None and size < _SAME_SIZE * batch_g1_size
        return own.two_n if same_size else None
    return own.two_n
