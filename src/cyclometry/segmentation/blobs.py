"""Nuclei from blob seeds, cut too finely and then merged (Chittajallu et al. 2015)."""

import cv2
import numpy as np

from cyclometry.kernels.distance import distance_map
from cyclometry.kernels.filters import box_maximum, gaussian, local_maxima, resample
from cyclometry.kernels.labelling import *
from cyclometry.kernels.median import median_3
from cyclometry.kernels.watershed import watershed
from cyclometry.segmentation.basins import _peaks
from cyclometry.segmentation.contrast import Grid, above_background, detection_limit
from cyclometry.segmentation.thresholds import local_threshold

B = dict(
    px=14,
    px2=24,
    win=3,
    lo=0.8,
    hi=1.4,
    n=3,
    rule="poisson",
    op=0.14,
    small=0.4,
    sm=0.05,
    cap=3,
    clamp=2,
    a=0.8,
    hs=0.6,
    share=0.15,
    haze=0.3,
    weak=0.1,
    near=0.2,
    nr=1.0,
    rel=0.0,
    h0=0.38,
    hw=0.15,
    hwk=0.0,
    rr=0,
)


def segment_blobs(image, spacing_um, diameter_um, threshold="poisson", merger=None):
    grid = Grid.covering(image.shape, spacing_um, diameter_um, B["px2"] if len(image) == 1 else B["px"])
    reduced = resample(image, grid.shape)
    if grid.step[0] < 0.25:
        den = median_3(reduced)
    else:
        den = np.concatenate([median_3(p[None]) for p in reduced])
    smooth = gaussian(above_background(den, grid, B["win"]), grid.voxels(B["sm"]))
    limit = detection_limit(reduced, grid.voxels(0.12)[1])
    peaks, typical = _peaks(smooth, grid, limit)
    if not peaks.any():
        return np.zeros(image.shape, dtype=np.int32)
    raw = (den - np.quantile(den[:, ::3, ::3], 0.05)) / typical
    smooth = np.minimum(smooth / typical, B["cap"])
    wide = gaussian(smooth, grid.voxels(B["hs"]))
    sharp = smooth - B["a"] * wide if not grid.is_flat else smooth
    fg = fill_holes(sharp > local_threshold(sharp, grid, B["rule"]), grid.disc_pixels(0.4))
    r = round(grid.voxels(B["op"])[1])
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * r + 1,) * 2)
    fg = np.stack([cv2.morphologyEx(p.view(np.uint8), cv2.MORPH_OPEN, disc) for p in fg]).view(bool)
    dist = distance_map(fg, grid.step)
    ds = np.geomspace(B["lo"], B["hi"], B["n"])
    k = ds[1] / ds[0]
    sig = np.append(ds, ds[-1] * k) / k**0.5 / 2 / np.sqrt(2 if grid.is_flat else 3)
    prev = gaussian(np.minimum(raw, B["cap"]) if B["rr"] else smooth, grid.voxels(sig[0]))
    for i, d in enumerate(ds):
        nxt = gaussian(prev, grid.voxels(np.sqrt(sig[i + 1] ** 2 - sig[i] ** 2)))
        dog = (prev - nxt) / np.float32(np.log(k))
        if i == 0:
            resp = dog
            first = prev
        else:
            np.maximum(resp, dog, out=resp, where=dist * B["clamp"] >= d / 2)
        prev = nxt
    seeds = components(local_maxima(resp) & (resp > 0) & fg)
    pieces = watershed(-resp, seeds, fg)
    top = label_maxima(pieces, resp)
    top = np.maximum(top, 0)
    near = label_maxima(seeds, box_maximum(resp, np.round(grid.voxels(B["nr"])).astype(int)))
    ty = np.quantile(top, 0.5, weights=top**2, method="inverted_cdf")
    haze = np.clip(
        label_means(pieces, gaussian(raw, grid.voxels(B["hs"]))) / np.maximum(label_means(pieces, raw), 1e-3),
        0,
        1,
    )
    H = np.clip((np.quantile(haze, 0.5, weights=top**2, method="inverted_cdf") - B["h0"]) / B["hw"], 0, 1)
    B["_h"] = np.quantile(haze, 0.5, weights=top**2, method="inverted_cdf")
    pieces = keep_labels(
        pieces, (top > (B["weak"] + H * B["hwk"]) * ty) & (top > B["near"] * np.maximum(near, 0))
    )
    core = np.maximum(label_maxima(pieces, gaussian(sharp, grid.voxels(0.15))), 0)
    pieces[sharp < ((B["share"] + B["haze"] * H) * core)[pieces]] = 0
    return grid.restore(drop_small(pieces, grid.ball_voxels(B["small"])))
