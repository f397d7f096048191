"""Foreground rules of the blobs segmenter. All are local, because signal fades with depth and phase."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from cyclometry.image import FloatImage
from cyclometry.kernels.filters import resample
from cyclometry.segmentation.contrast import Grid

T = dict(floor=0.6, empty=0.4, win=5, gain=64, top=2)
_BINS = 48


def local_threshold(contrast, grid, rule):
    edges = (np.arange(_BINS + 1) / _BINS) ** 2 * T["top"]
    levels = ((edges[1:] + edges[:-1]) / 2).astype(np.float32)
    bins = np.minimum(np.sqrt(np.maximum(contrast, 0) / T["top"]) * _BINS, _BINS - 1).astype(np.int32)
    depth, height, width = grid.shape
    rows, columns = (max(1, round(grid.shape[a] * grid.step[a] / 0.85)) for a in (1, 2))
    tile = (np.arange(height) * rows // height)[:, None] * columns + np.arange(width) * columns // width
    counts = np.stack(
        [np.bincount((tile * _BINS + b).ravel(), minlength=rows * columns * _BINS) for b in bins]
    )
    counts = counts.reshape(depth, rows, columns, _BINS).astype(np.float32)
    from scipy import ndimage

    windows = ndimage.uniform_filter(counts, (1, T["win"], T["win"], 1), mode="reflect")
    split = lambda c: edges[1:][_best(c, levels, rule)]
    whole = split(counts.sum((0, 1, 2)))
    planes = split(counts.sum((1, 2)))
    local = np.maximum(split(windows), T["floor"] * np.maximum(planes, T["empty"] * whole)[:, None, None])
    return resample(local.astype(np.float32), grid.shape)


def _best(counts, levels, rule):
    share = counts / counts.sum(-1, keepdims=True)
    p0 = np.cumsum(share, -1)
    m0 = np.cumsum(share * levels, -1)
    p1, m1 = np.maximum(1 - p0, 1e-7), np.maximum(m0[..., -1:] - m0, 1e-9)
    p0, m0 = np.maximum(p0, 1e-7), np.maximum(m0, 1e-9)
    if rule == "otsu":
        return np.argmax(m0**2 / p0 + m1**2 / p1 * (p1 > 1e-5), -1)
    return np.argmax(
        p0 * np.log(p0) + p1 * np.log(p1) + T["gain"] * (m0 * np.log(m0 / p0) + m1 * np.log(m1 / p1)), -1
    )
