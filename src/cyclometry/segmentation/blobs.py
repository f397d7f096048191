"""Nuclei from blob seeds, cut too finely and then merged (Chittajallu et al. 2015).

Lengths are in nuclear diameters, and brightness in typical nuclei.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from cyclometry.image import FloatImage, Labels, Mask, Spacing
from cyclometry.kernels.distance import distance_map
from cyclometry.kernels.filters import gaussian, local_maxima
from cyclometry.kernels.labelling import (
    components,
    fill_holes,
    keep_labels,
    label_maxima,
    label_sizes,
)
from cyclometry.kernels.watershed import watershed
from cyclometry.learning.forests import Forests
from cyclometry.segmentation.contrast import THICK_PLANE, Contrast, find_contrast, typical_value
from cyclometry.segmentation.grid import Grid
from cyclometry.segmentation.haze import estimate_haze, haziness
from cyclometry.segmentation.merging import Judge, forest_judge, load_merge_model, merge_pieces
from cyclometry.segmentation.thresholds import threshold_map
from cyclometry.settings import Threshold

SMALLEST_BLOB = 0.8
_LARGEST_BLOB = 1.7
_SCALE_RATIO = 1.45
_FLAT_PX, _SOLID_PX = 24, 12
_SIGMA = 0.04
_LARGEST_HOLE = 0.4
_OPENING_RADIUS = 0.1
_FLAT_EDGE, _CLEAR_EDGE, _HAZY_EDGE = 0.4, 0.1, 0.4
_CLEAR_FAINTEST, _HAZY_FAINTEST = 0.07, 0.3
_FLAT_SMALLEST, _SOLID_SMALLEST = 0.3, 0.5


@dataclass(frozen=True)
class _Edge:
    """Draws each object's edge at a share of its own core, which a threshold for a whole window cannot."""

    image: FloatImage
    levels: FloatImage
    """Where the edge would lie if this voxel were the core."""
    largest_hole_px: float

    def trim(self, labels: Labels) -> Labels:
        inside = labels > 0
        inside[inside] = self.image[inside] > label_maxima(labels, self.levels)[labels[inside]]
        return labels * fill_holes(inside, self.largest_hole_px)


@dataclass(frozen=True)
class Pieces:
    """Nuclei cut too finely, on the working grid."""

    grid: Grid
    labels: Labels
    contrast: FloatImage
    edge: _Edge
    is_distinct: Mask
    """Voxels whose blob response is strong enough to vouch for the nucleus that they end up in."""


def segment_blobs(
    image: FloatImage,
    spacing_um: Spacing,
    diameter_um: float,
    threshold: Threshold = "poisson",
    merger: Forests | None = None,
) -> Labels:
    """Find nuclei by cutting them too finely, then merging the pieces by `merger` or the shipped model."""
    pieces = cut_pieces(image, spacing_um, diameter_um, threshold)
    if pieces is None:
        return np.zeros(image.shape, dtype=np.int32)
    return assemble_nuclei(pieces, forest_judge(merger or load_merge_model()))


def cut_pieces(
    image: FloatImage,
    spacing_um: Spacing,
    diameter_um: float,
    threshold: Threshold = "poisson",
    smallest_blob: float = SMALLEST_BLOB,
) -> Pieces | None:
    """Watershed the foreground from its blobs. None if there are none."""
    grid = Grid.covering(image.shape, spacing_um, diameter_um, _FLAT_PX if len(image) == 1 else _SOLID_PX)
    contrast = find_contrast(image, grid, median=True)
    if contrast is None:
        return None
    smooth = gaussian(contrast.image, grid.voxels(_SIGMA))
    haze = estimate_haze(contrast)
    clear = smooth - haze
    foreground = _foreground(clear, contrast, threshold)
    response = _blob_response(smooth, foreground, grid, smallest_blob)
    seeds = components(local_maxima(response) & (response > 0) & foreground)
    if not seeds.any():
        return None
    labels = watershed(-response, seeds, foreground)

    hazy = haziness(contrast)
    strengths = label_maxima(labels, response)[1:]
    faintest = np.interp(hazy, (0, 1), (_CLEAR_FAINTEST, _HAZY_FAINTEST)) * typical_value(
        strengths, strengths
    )
    edge = _Edge(clear, (contrast.body - haze) * _edge_share(grid, hazy), grid.disc_pixels(_LARGEST_HOLE))
    return Pieces(grid, edge.trim(labels), smooth, edge, (response > faintest) & contrast.is_clear)


def assemble_nuclei(pieces: Pieces, judge: Judge | None) -> Labels:
    """Merge the pieces, unless `judge` is None, and drop what is too small or too faint to be a nucleus."""
    grid, labels = pieces.grid, pieces.labels
    if judge is not None:
        labels = merge_pieces(labels, pieces.contrast, grid.step, judge)
    labels = pieces.edge.trim(labels)
    sizes = label_sizes(labels)
    is_large = sizes >= max(1, grid.ball_voxels(_FLAT_SMALLEST if grid.is_flat else _SOLID_SMALLEST))
    is_distinct = np.bincount(labels[pieces.is_distinct], minlength=len(sizes)) > 0
    return grid.restore(keep_labels(labels, is_large & is_distinct))


def _edge_share(grid: Grid, hazy: float) -> float:
    if grid.is_flat:
        return _FLAT_EDGE
    # Planes are set far apart where the focus is deep, and there one plane too many doubles a nucleus.
    coarse = np.interp(grid.step[0], (THICK_PLANE, 1.6 * THICK_PLANE), (0, 1))
    return float(np.interp(max(hazy, coarse), (0, 1), (_CLEAR_EDGE, _HAZY_EDGE)))


def _foreground(image: FloatImage, contrast: Contrast, threshold: Threshold) -> Mask:
    """Threshold, fill holes, and open to remove vessels and fibres."""
    grid = contrast.grid
    filled = fill_holes(image > threshold_map(image, contrast, threshold), grid.disc_pixels(_LARGEST_HOLE))
    _, rows, columns = (2 * round(radius) + 1 for radius in grid.voxels(_OPENING_RADIUS))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (columns, rows))
    return np.stack([cv2.morphologyEx(plane.view(np.uint8), cv2.MORPH_OPEN, disc) for plane in filled]) > 0


def _blob_response(image: FloatImage, foreground: Mask, grid: Grid, smallest_blob: float) -> FloatImage:
    """The greatest scale-normalised Laplacian, as differences of Gaussians, over the blobs that fit."""
    ratio = _SCALE_RATIO
    diameters = smallest_blob * ratio ** np.arange(
        1 + max(0, np.log(_LARGEST_BLOB / smallest_blob) // np.log(ratio))
    )
    sigma_per_diameter = 0.5 / np.sqrt(2 if grid.is_flat else 3)
    room = distance_map(foreground, grid.step)
    finer = gaussian(image, grid.voxels(smallest_blob * sigma_per_diameter / np.sqrt(ratio)))
    response = np.full(image.shape, -np.inf, dtype=np.float32)
    for diameter in diameters:
        sigma = diameter * sigma_per_diameter
        coarser = gaussian(finer, grid.voxels(sigma * np.sqrt(ratio - 1 / ratio)))
        fits = diameter == diameters[0] or room >= diameter / 2
        np.maximum(response, finer - coarser, out=response, where=fits)
        finer = coarser
    return response
