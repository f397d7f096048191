"""Bleed-through from one channel into a reporter's, found from the nuclei themselves."""

import numpy as np

from cyclometry.classification.experiment import Experiment, Floats
from cyclometry.classification.thresholds import FEWEST_VALUES

_HARMLESS = 0.08
"""A ratio this low is taken off without further proof, since no lit nucleus is put out by it."""
_MOST = 0.6


def bleed_from(experiment: Experiment, shares: Floats, source: Floats) -> Floats:
    """By row, the part of `shares` that comes from `source`. Both are corrected for depth.

    Nuclei that are bright in the source and hold none of this reporter show the ratio.
    """
    ratio = experiment.per_sample(0)
    for batch in experiment.batches:
        rows = experiment.survey(batch.samples)
        rows = rows[(source[rows] > 0.5) & np.isfinite(shares[rows])]
        if len(rows) < FEWEST_VALUES:
            continue
        ratios = shares[rows] / source[rows]
        low, middle, high = np.quantile(ratios, [0.05, 0.15, 0.25])
        # Nuclei with both proteins scatter widely, so a high ratio is bleed-through only if it is tight.
        if middle > 0 and (middle < _HARMLESS or (high - low < 0.3 * middle and middle < _MOST)):
            ratio[batch.samples] = np.median(ratios[ratios < 1.5 * middle + 0.02])
    return np.asarray(ratio[experiment.sample] * np.nan_to_num(source).clip(0))
