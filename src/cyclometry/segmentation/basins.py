"""Nuclei from gradient basins, each outlined at its own brightness (Slattery et al. 2012)."""

import cv2
import numpy as np

from cyclometry.image import FloatImage, Labels, Mask, Spacing
from cyclometry.kernels.adjacency import join_shallow, touching_pairs
from cyclometry.kernels.distance import distance_map
from cyclometry.kernels.filters import box_maximum, gaussian, local_maxima, resample
from cyclometry.kernels.labelling import components, drop_small, fill_holes, label_means
from cyclometry.kernels.median import median_3
from cyclometry.kernels.watershed import watershed
from cyclometry.segmentation.contrast import Grid, above_background, detection_limit

P = dict(
    px=24,
    sm=0.04,
    win=3,
    pk=0.12,
    snr=1,
    dim=0.18,
    prom=0.1,
    share=0.5,
    hole=0.6,
    ds=0.05,
    h=0.04,
    wi=0.2,
    small=0.3,
    cand=0.12,
    cap=4,
)


def segment_basins(image: FloatImage, spacing_um: Spacing, diameter_um: float) -> Labels:
    """Find nuclei by gathering gradient basins round each peak, then splitting clumps at their necks."""
    grid = Grid.covering(image.shape, spacing_um, diameter_um, P["px"] if len(image) == 1 else 14)
    reduced = resample(image, grid.shape)
    smooth = gaussian(above_background(reduced, grid, P["win"]), grid.voxels(P["sm"]))
    peaks, typical = _peaks(smooth, grid, detection_limit(reduced, grid.voxels(P["pk"])[1]))
    if not peaks.any():
        return np.zeros(image.shape, dtype=np.int32)
    smooth = np.minimum(smooth / typical, P["cap"])
    basins = _basins(smooth, grid, smooth > P["cand"])
    foreground = fill_holes(_gather(basins, smooth, peaks), grid.disc_pixels(P["hole"]))
    nuclei = _split(foreground, smooth, grid)
    return grid.restore(drop_small(nuclei, grid.ball_voxels(P["small"])))


def _peaks(smooth, grid, noise):
    body = gaussian(smooth, grid.voxels(P["pk"]))
    peaks = local_maxima(body) & (body > P["snr"] * noise)
    rise = body - gaussian(body, grid.voxels(0.3))
    peaks &= rise > P["prom"] * body
    if not peaks.any():
        return peaks, 0
    h = body[peaks]
    w = np.minimum(h, np.sort(h)[max(0, len(h) - 3)])
    typical = float(np.quantile(w, 0.5, weights=w, method="inverted_cdf"))
    return peaks & (body > P["dim"] * typical), typical


def _basins(smooth, grid, lit):
    slope = np.zeros_like(smooth)
    for axis, step in enumerate(grid.step):
        if smooth.shape[axis] > 1:
            slope += np.gradient(smooth, step, axis=axis) ** 2
    pits = local_maxima(-slope) & (smooth > P["cand"])
    seeds = components(pits)
    seeds[~lit] = 0
    rim = box_maximum(lit.astype(np.float32), (1, 1, 1)) > 0
    seeds[rim & ~lit] = seeds.max() + 1
    return watershed(np.sqrt(slope), seeds, rim)


def _gather(basins, smooth, peaks):
    level = label_means(basins, smooth)
    limit = np.full(len(level), np.inf)
    starts = basins[peaks]
    limit[starts] = P["share"] * level[starts]
    limit[0] = limit[-1] = np.inf
    level[-1] = -1
    pairs = touching_pairs(basins)
    a, b = np.concatenate([pairs, pairs[:, ::-1]]).T
    while True:
        go = (limit[a] < limit[b]) & (level[b] >= limit[a])
        if not go.any():
            break
        np.minimum.at(limit, b[go], limit[a[go]])
    return np.isfinite(limit).take(basins)


def _split(foreground, smooth, grid):
    relief = (
        distance_map(foreground, grid.step)
        + np.float32(P["wi"]) * np.log(np.maximum(smooth, P["cand"])) * foreground
    )
    relief = gaussian(relief, grid.voxels(P["ds"]))
    relief[~foreground] = -1
    pieces = watershed(-relief, components(local_maxima(relief) & foreground), foreground)
    return join_shallow(pieces, relief, P["h"])
