"""The `network` segmenter: a small U-Net says where nuclei are, and which way their centres lie."""

import numpy as np

from cyclometry.image import FloatImage, Labels, Spacing
from cyclometry.segmentation.network_flow import LEAST_PIXELS, draw_nuclei, find_candidates
from cyclometry.segmentation.network_maps import network_input, predict
from cyclometry.segmentation.network_packing import pack
from cyclometry.segmentation.network_scale import network_diameter

__all__ = ["network_diameter", "segment_network"]

_LEAST_PRESENCE = 0.75
_SPECK_PLANES = 2
"""Blur along z spreads even a speck over this many planes."""


def segment_network(image: FloatImage, spacing_um: Spacing, diameter_um: float) -> Labels:
    """Outline the nuclei in raw (z, y, x) pixels. `diameter_um` need only be right to within a third."""
    packed = pack(network_input(image, spacing_um, diameter_um))
    cells = predict(packed.image)
    candidates = find_candidates(cells)
    least_pixels = LEAST_PIXELS * min(len(cells), _SPECK_PLANES)
    is_nucleus = (candidates.presence >= _LEAST_PRESENCE) & (candidates.pixels >= least_pixels)
    kept = np.where(is_nucleus, np.arange(is_nucleus.size), 0).astype(np.int32)
    return draw_nuclei(cells, kept[candidates.labels], packed, image.shape)
