"""Intervals of fractions."""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Z = NormalDist().inv_cdf(0.975)


def wilson(hits: ArrayLike, total: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Wilson's 95% interval of hits over total, for whole arrays at once; NaN where the total is zero."""
    trials = np.where(np.asarray(total) > 0, total, np.nan)
    share = np.asarray(hits) / trials
    centre = (share + _Z**2 / (2 * trials)) / (1 + _Z**2 / trials)
    reach = _Z * np.sqrt(share * (1 - share) / trials + (_Z / (2 * trials)) ** 2) / (1 + _Z**2 / trials)
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)
