"""What the classical segmenters start from: an image freed of its background, offset and gain.

Lengths are in nuclear diameters.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cyclometry.image import FloatImage, Mask
from cyclometry.kernels.filters import box_maximum, gaussian, local_maxima, resample
from cyclometry.kernels.median import median_3
from cyclometry.segmentation.grid import Grid
from cyclometry.segmentation.noise import detection_limit, looks_like_noise

_BACKGROUND_WINDOW = 4.0
_BACKGROUND_STEP = 0.25
_BODY_SIGMA = 0.15
_CORE_RADIUS = 0.2
_CIRCLE_POINTS = 16
_SURROUND_SIGMA = 0.3
_LEAST_RISE = 0.1  # of a peak's height, over its surround; shading has none
_LEAST_BREADTH = 0.4  # of a peak's height, a core's radius away from it
_BRIGHTEST = 4.0  # typical nuclei; a speck is clipped here, lest its smoothed glow cover its neighbours
THICK_PLANE = 0.25


@dataclass(frozen=True)
class Contrast:
    """An image on a grid, in units in which a typical nucleus stands 1 above the background."""

    grid: Grid
    image: FloatImage
    background: FloatImage
    body: FloatImage
    """The image smoothed until a nucleus has about one peak."""
    peaks: Mask
    """The peaks of `body` that stand out of noise and shading."""
    is_clear: Mask
    """Where `body` rises over its surround by more than noise does."""
    noise_limit: float


def find_contrast(image: FloatImage, grid: Grid, *, median: bool) -> Contrast | None:
    """Bring raw pixels to the standard form, after a `median` if asked. None if nothing stands out."""
    reduced = resample(image, grid.shape)
    limit = detection_limit(reduced, grid.voxels(_BODY_SIGMA)[1])
    if median and grid.step[0] > THICK_PLANE:  # across such planes a median would erase whole nuclei
        reduced = np.concatenate([median_3(plane[None]) for plane in reduced])
    elif median:
        reduced = median_3(reduced)
    background, ceiling = _background(reduced, grid)
    lifted = reduced - background
    body, rise, peaks = _find_peaks(lifted, grid, limit)
    # A speck has no height a little way from its peak, whereas even a metaphase plate has at its two ends.
    core_px = max(2.5, grid.voxels(_CORE_RADIUS)[1])
    heights = np.quantile(around_peaks(reduced - ceiling, peaks, core_px), 0.8, axis=1)
    heights = heights[heights > np.maximum(limit, _LEAST_BREADTH * body[peaks])]
    spots = body.size / grid.ball_voxels(0.5)
    if len(heights) == 0 or (looks_like_noise(rise, spots) and looks_like_noise(body, spots)):
        return None
    typical = typical_value(heights, heights)
    np.minimum(lifted, _BRIGHTEST * typical, out=lifted)
    if body.max() > _BRIGHTEST * typical:
        body, rise, peaks = _find_peaks(lifted, grid, limit)
    return Contrast(
        grid, lifted / typical, background / typical, body / typical, peaks, rise > limit, limit / typical
    )


def _find_peaks(lifted: FloatImage, grid: Grid, limit: float) -> tuple[FloatImage, FloatImage, Mask]:
    body = gaussian(lifted, grid.voxels(_BODY_SIGMA))
    rise = body - wide_gaussian(body, grid, _SURROUND_SIGMA)
    return body, rise, local_maxima(body) & (body > limit) & (rise > np.maximum(limit, _LEAST_RISE * body))


def around_peaks(image: FloatImage, peaks: Mask, radius_px: float) -> FloatImage:
    """For each peak, a row of the values on a circle round it, within its plane."""
    z, y, x = (index[:, None] for index in np.unravel_index(np.flatnonzero(peaks), peaks.shape))
    angles = np.linspace(0, 2 * np.pi, _CIRCLE_POINTS, endpoint=False)
    rows = np.clip(y + np.rint(radius_px * np.sin(angles)).astype(int), 0, image.shape[1] - 1)
    columns = np.clip(x + np.rint(radius_px * np.cos(angles)).astype(int), 0, image.shape[2] - 1)
    return np.asarray(image[z, rows, columns])


def typical_value(values: ArrayLike, heights: ArrayLike, weights: ArrayLike = 1) -> float:
    """The median over peaks, which count by `weights` and, as most are faint, by their squared `heights`."""
    tamed = np.asarray(heights, dtype=np.float64)
    # The highest one or two are lowered, given enough others, so that dust cannot outvote the nuclei.
    tamed = np.minimum(tamed, np.sort(tamed)[-1 - min(2, len(tamed) // 4)])
    return float(np.quantile(np.asarray(values), 0.5, weights=tamed**2 * weights, method="inverted_cdf"))


def wide_gaussian(image: FloatImage, grid: Grid, sigma: float) -> FloatImage:
    """A Gaussian so wide that it can be computed on fewer pixels."""
    coarse = resample(image, grid.coarser(sigma / 1.5))
    sigmas = np.multiply(grid.voxels(sigma), coarse.shape) / grid.shape
    return resample(gaussian(coarse, tuple(sigmas)), grid.shape)


def _background(image: FloatImage, grid: Grid) -> tuple[FloatImage, FloatImage]:
    """What, in each plane, is too wide to be nuclei: its opening smoothed, and at its highest nearby.

    The first leaves a ridge along a step, such as a well's rim, or where a slope meets the image's edge.
    The second does not.
    """
    coarse = resample(image, grid.coarser(_BACKGROUND_STEP))
    radius = round(_BACKGROUND_WINDOW / _BACKGROUND_STEP / 2)

    def opening(planes: FloatImage, further: int) -> FloatImage:
        eroded = -box_maximum(-planes, (0, radius, radius))
        return box_maximum(eroded, (0, radius + further, radius + further))

    smooth = gaussian(opening(coarse, 0), (0, radius / 4, radius / 4))
    extended = np.pad(coarse, ((0, 0), (radius, radius), (radius, radius)), mode="edge")
    ceiling = opening(extended, 2)[:, radius:-radius, radius:-radius]
    return resample(smooth, grid.shape), resample(ceiling, grid.shape)
