"""What each mass looks like to the shipped chromatin model, by its shape and grain alone."""

from collections.abc import Callable

import numpy as np

from cyclometry.image import FloatImage, Values
from cyclometry.learning.runtime import shipped_network
from cyclometry.measurement.outlined import Outlined
from cyclometry.measurement.patches import cut_patches
from cyclometry.measurement.shape import Columns
from cyclometry.vocabulary import LOOKS

SCORES = ("lobed_score", "misaligned_score")
"""The networks give a logit for each look, then one for each score."""

_PLAIN_INTERPHASE, _PLAINLY_WHOLE = 0.88, 0.2
_BATCH = 32

Network = Callable[[FloatImage], list[FloatImage]]


def measure_looks(field: Outlined) -> Columns:
    """`looks_<class>`, which sum to one, and the two scores."""
    diameter_px = field.diameter_um / field.spacing_um[2]
    patches = cut_patches(field.chromatin, field.nuclei, field.background(field.chromatin_role), diameter_px)
    logits = judge_patches(patches, shipped_network("chromatin_screen"), shipped_network("chromatin"))
    values = _probabilities(logits)
    return dict(zip([*(f"looks_{look}" for look in LOOKS), *SCORES], values.T, strict=True))


def judge_patches(patches: FloatImage, screen: Network, full: Network) -> FloatImage:
    """The small network's logits for plain interphase nuclei, which are most, and the large one's for the rest."""
    logits = _run(screen, patches)
    interphase, lobed = _probabilities(logits)[:, [0, len(LOOKS)]].T
    doubtful = (interphase < _PLAIN_INTERPHASE) | (lobed > _PLAINLY_WHOLE)
    logits[doubtful] = _run(full, patches[doubtful])
    return logits


def _probabilities(logits: FloatImage) -> Values:
    odds = np.exp(logits.astype(np.float64).clip(-80, 80))
    looks, scores = odds[:, : len(LOOKS)], odds[:, len(LOOKS) :]
    return np.hstack([looks / looks.sum(axis=1, keepdims=True), scores / (1 + scores)])


def _run(network: Network, patches: FloatImage) -> FloatImage:
    logits = np.empty((len(patches), len(LOOKS) + len(SCORES)), np.float32)
    for start in range(0, len(patches), _BATCH):
        logits[start : start + _BATCH] = network(patches[start : start + _BATCH, None])[0]
    return logits
