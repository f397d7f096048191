"""The 20 features of two touching pieces that tell whether they are one nucleus (Chittajallu et al. 2015).

All are free of units. Those that each piece has are sorted, so the order of the pair does not matter.
"""

import numpy as np

from cyclometry.image import Values
from cyclometry.kernels.pairs import Tallies

_SUMMARIES = ("mean", "sd", "min", "max")
MERGE_FEATURES = (
    "median_ratio",
    "histogram_overlap",
    "texture_cosine",
    "median_over_interface_low",
    "median_over_interface_high",
    "interface_spread_low",
    "interface_spread_high",
    "surface_on_interface_low",
    "surface_on_interface_high",
    *(f"neck_curvature_{summary}" for summary in _SUMMARIES),
    *(f"gap_{summary}" for summary in _SUMMARIES),
    "solidity",
    "solidity_gain_low",
    "solidity_gain_high",
)


def merge_features(tallies: Tallies) -> Values:
    """One row of `MERGE_FEATURES` per pair."""
    lower, medians, upper = _quartiles(tallies.histograms)
    spreads = upper - lower
    sizes = tallies.histograms[:, 1:].sum(axis=2)
    solidity = sizes.sum(axis=1, keepdims=True) / tallies.hulls[:, :1]
    appearance = [
        medians[:, 1:].min(axis=1) / medians[:, 1:].max(axis=1),
        # The Bhattacharyya overlap of two histograms is the cosine between their square roots.
        _cosine(np.sqrt(tallies.histograms[:, 1:])),
        _cosine(tallies.differences.reshape(len(sizes), 2, -1)),
    ]
    boundary_strength = [np.sort(medians[:, 1:] / medians[:, :1]), np.sort(spreads[:, :1] / spreads[:, 1:])]
    boundary_continuity = [
        np.sort(tallies.areas[:, :1] / tallies.areas[:, 1:]),
        *_summaries(tallies.curvature),
        *_summaries(tallies.gaps),
        solidity,
        np.sort(solidity / (sizes / tallies.hulls[:, 1:])),
    ]
    return np.column_stack([*appearance, *boundary_strength, *boundary_continuity])


def _quartiles(histograms: Values) -> Values:
    """In grey levels, taking each level's voxels as evenly spread over it."""
    shares = histograms / histograms.sum(axis=-1, keepdims=True)
    below = np.cumsum(shares, axis=-1) - shares
    wanted = np.array([0.25, 0.5, 0.75]).reshape(3, 1, 1, 1)
    return np.asarray(np.clip((wanted - below) / np.maximum(shares, 1e-9), 0, 1).sum(axis=-1))


def _cosine(vectors: Values) -> Values:
    lengths = np.sqrt((vectors**2).sum(axis=2)).prod(axis=1)
    return np.asarray((vectors[:, 0] * vectors[:, 1]).sum(axis=1) / np.maximum(lengths, 1e-9))


def _summaries(moments: Values) -> list[Values]:
    count = np.maximum(moments[:, 0], 1)
    mean = moments[:, 1] / count
    return [mean, np.sqrt(np.maximum(moments[:, 2] / count - mean**2, 0)), moments[:, 3], moments[:, 4]]
