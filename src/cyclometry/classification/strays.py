"""Files that were imaged at another exposure than the rest of their batch.

Wells of a plate share an exposure, so a well's DNA is followed only within bounds. Loose files need not.
"""

import numpy as np

from cyclometry.classification.anchoring import DRIFT_BOUND, Landmarks, find_anchor
from cyclometry.classification.experiment import Floats

_PEAK_WIDTH = 0.25
_FEWEST_IN_A_PEAK = 15
_LARGER_IF_TETRAPLOID = 1.25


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
    """A sample's own 2N, in octaves, if it shows a whole cycle that lies beyond the bounds of its batch's."""
    own = find_anchor(octaves, landmarks, controls=False)
    if own is None or own.doubt or abs(own.two_n - batch_two_n) <= DRIFT_BOUND:
        return None
    in_peaks = [np.mean(np.abs(octaves - own.two_n - step) < _PEAK_WIDTH) for step in (0, own.spacing)]
    if min(in_peaks) < 0.04 or sum(in_peaks) < 0.55:
        return None
    # An arrest or a doubled genome also moves the peaks by whole octaves, but makes the nuclei larger.
    above = own.two_n - batch_two_n
    if batch_g1_size is not None and above > 0 and abs(above - round(above)) < DRIFT_BOUND:
        size = g1_size(octaves, sizes, own.two_n)
        same_size = size is not None and size < _LARGER_IF_TETRAPLOID * batch_g1_size
        return own.two_n if same_size else None
    return own.two_n
