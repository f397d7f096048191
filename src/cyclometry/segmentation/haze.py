"""Light from other planes of a stack, which fills the gaps between nuclei and mimics dim ones.

Lengths are in nuclear diameters.
"""

import numpy as np

from cyclometry.image import FloatImage
from cyclometry.segmentation.contrast import THICK_PLANE, Contrast, around_peaks, typical_value, wide_gaussian

_HAZE_SIGMA = 0.7
_CLEAR_REMOVED, _HAZY_REMOVED = 0.4, 0.9
_RING_RADIUS = 1.1
_CLEAR_RING, _HAZY_RING = 0.15, 0.3


def estimate_haze(contrast: Contrast, hazy: float) -> FloatImage:
    """What to subtract from `contrast.image`: more of a wide blur of it, the hazier it is."""
    removed = float(np.interp(hazy, (0, 1), (_CLEAR_REMOVED, _HAZY_REMOVED)))
    return removed * wide_gaussian(contrast.image, contrast.grid, _HAZE_SIGMA)


def haziness(contrast: Contrast) -> float:
    """From 0, where it is dark a diameter away from a nucleus, to 1, as in a widefield stack."""
    darkest = np.quantile(contrast.background[:, ::4, ::4], 0.05, axis=(1, 2), keepdims=True)
    light = contrast.body + (contrast.background - darkest.astype(np.float32))
    ring = np.median(around_peaks(light, contrast.peaks, contrast.grid.voxels(_RING_RADIUS)[1]), axis=1)
    share = typical_value(ring / np.maximum(light[contrast.peaks], 1e-6), contrast.body[contrast.peaks])
    # Planes are set far apart only where the focus is deep, and a deep focus brings haze.
    by_step = np.interp(contrast.grid.step[0], (THICK_PLANE, 1.4 * THICK_PLANE), (0, 1))
    return float(max(by_step, np.interp(share, (_CLEAR_RING, _HAZY_RING), (0, 1))))
