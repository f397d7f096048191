"""Drawing each object's edge at a share of its own core, which a threshold for a whole window cannot do."""

from dataclasses import dataclass

import numpy as np

from cyclometry.image import FloatImage, Labels
from cyclometry.kernels.filters import gaussian
from cyclometry.kernels.labelling import fill_holes, label_maxima
from cyclometry.segmentation.contrast import Contrast
from cyclometry.segmentation.haze import estimate_haze, haziness

LARGEST_HOLE = 0.4  # in nuclear diameters
_SIGMA = 0.04
_FLAT_SHARE, _CLEAR_SHARE, _HAZY_SHARE = 0.4, 0.1, 0.4


@dataclass(frozen=True)
class Edges:
    smooth: FloatImage
    """The contrast, lightly smoothed."""
    clear: FloatImage
    """The same less its haze."""
    haziness: float
    levels: FloatImage
    """The level of `clear` at which an object's edge lies if this voxel is its core."""
    largest_hole_px: float

    def trim(self, labels: Labels) -> Labels:
        inside = labels > 0
        inside[inside] = self.clear[inside] > label_maxima(labels, self.levels)[labels[inside]]
        return labels * fill_holes(inside, self.largest_hole_px)


def find_edges(contrast: Contrast) -> Edges:
    grid = contrast.grid
    smooth = gaussian(contrast.image, grid.voxels(_SIGMA))
    if grid.is_flat:
        return Edges(smooth, smooth, 0, _FLAT_SHARE * contrast.body, grid.disc_pixels(LARGEST_HOLE))
    hazy = haziness(contrast)
    haze = estimate_haze(contrast, hazy)
    share = float(np.interp(hazy, (0, 1), (_CLEAR_SHARE, _HAZY_SHARE)))
    return Edges(smooth, smooth - haze, hazy, share * (contrast.body - haze), grid.disc_pixels(LARGEST_HOLE))
