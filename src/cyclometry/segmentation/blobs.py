"""Nuclei from blob seeds, cut too finely and then merged (Chittajallu et al. 2015).

Lengths are in nuclear diameters, and brightness in typical nuclei.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from cyclometry.image import FloatImage, Labels, Mask, Spacing
from cyclometry.kernels.distance import distance_map
from cyclometry.kernels.filters import gaussian, local_maxima
from cyclometry.kernels.labelling import components, fill_holes, keep_labels, label_maxima, label_sizes
from cyclometry.kernels.watershed import watershed
from cyclometry.learning.forests import Forests
from cyclometry.segmentation.contrast import Contrast, find_contrast, typical_value
from cyclometry.segmentation.edges import LARGEST_HOLE, Edges, find_edges
from cyclometry.segmentation.grid import Grid
from cyclometry.segmentation.merging import Judge, forest_judge, load_merge_model, merge_pieces
from cyclometry.segmentation.thresholds import threshold_map
from cyclometry.settings import Threshold

_OPENING_RADIUS = 0.1
_FLAT_SMALLEST_BLOB, _SOLID_SMALLEST_BLOB = 0.75, 1.1
_LARGEST_BLOB = 1.65
_SCALE_RATIO = 1.45
_CLEAR_FAINTEST, _HAZY_FAINTEST = 0.07, 0.2  # of the typical blob's response


@dataclass(frozen=True)
class Pieces:
    """Nuclei cut too finely, on the working grid."""

    grid: Grid
    labels: Labels
    edges: Edges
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
    smallest_blob: float | None = None,
) -> Pieces | None:
    """Watershed the foreground from its blobs. None if there are none."""
    grid = Grid.covering(image.shape, spacing_um, diameter_um)
    contrast = find_contrast(image, grid, median=True)
    if contrast is None:
        return None
    edges = find_edges(contrast)
    foreground = _foreground(edges.clear, contrast, threshold)
    smallest_blob = smallest_blob or (_FLAT_SMALLEST_BLOB if grid.is_flat else _SOLID_SMALLEST_BLOB)
    response = _blob_response(edges.smooth, foreground, grid, smallest_blob)
    seeds = components(local_maxima(response) & (response > 0) & foreground)
    if not seeds.any():
        return None
    labels = watershed(-response, seeds, foreground)

    strengths = label_maxima(labels, response)[1:]
    faintest = float(np.interp(edges.haziness, (0, 1), (_CLEAR_FAINTEST, _HAZY_FAINTEST)))
    is_distinct = (response > faintest * typical_value(strengths, strengths)) & contrast.is_clear
    return Pieces(grid, edges.trim(labels), edges, is_distinct)


def assemble_nuclei(pieces: Pieces, judge: Judge | None) -> Labels:
    """Merge the pieces, unless `judge` is None, and drop what is too small or too faint to be a nucleus."""
    grid, edges, labels = pieces.grid, pieces.edges, pieces.labels
    if judge is not None:
        labels = edges.trim(merge_pieces(labels, edges.smooth, grid.step, judge))
    sizes = label_sizes(labels)
    is_distinct = np.bincount(labels[pieces.is_distinct], minlength=len(sizes)) > 0
    return grid.restore(keep_labels(labels, is_distinct & (sizes >= grid.least_voxels)))


def _foreground(image: FloatImage, contrast: Contrast, threshold: Threshold) -> Mask:
    """Threshold, fill holes, and open to remove vessels and fibres."""
    grid = contrast.grid
    filled = fill_holes(image > threshold_map(image, contrast, threshold), grid.disc_pixels(LARGEST_HOLE))
    _, rows, columns = (2 * round(radius) + 1 for radius in grid.voxels(_OPENING_RADIUS))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (columns, rows))
    return np.stack([cv2.morphologyEx(plane.view(np.uint8), cv2.MORPH_OPEN, disc) for plane in filled]) > 0


def _blob_response(image: FloatImage, foreground: Mask, grid: Grid, smallest_blob: float) -> FloatImage:
    """The greatest scale-normalised Laplacian, as differences of Gaussians, over the blobs that fit."""
    sigma_per_diameter = 0.5 / np.sqrt(2 if grid.is_flat else 3)

    def next_scale(finer: FloatImage, diameter: float) -> FloatImage:
        added_sigma = diameter * sigma_per_diameter * np.sqrt(_SCALE_RATIO - 1 / _SCALE_RATIO)
        return gaussian(finer, grid.voxels(added_sigma))

    finer = gaussian(image, grid.voxels(smallest_blob * sigma_per_diameter / np.sqrt(_SCALE_RATIO)))
    coarser = next_scale(finer, smallest_blob)
    response = finer - coarser
    room = 2 * distance_map(foreground, grid.step)
    diameter = smallest_blob
    while (diameter := diameter * _SCALE_RATIO) <= _LARGEST_BLOB:
        finer, coarser = coarser, next_scale(coarser, diameter)
        np.maximum(response, finer - coarser, out=response, where=room >= diameter)
    return response
