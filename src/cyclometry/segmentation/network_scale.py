"""The nuclear diameter, as the 2D network sees it.

The network reports the size of whatever it outlines, even when the image is shown at the wrong scale.
So each first guess is corrected until it holds still, and the scale that gives the surest nuclei wins.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from cyclometry.image import FloatImage, Spacing, Values
from cyclometry.segmentation.network_contrast import resize_planes
from cyclometry.segmentation.network_flow import find_candidates
from cyclometry.segmentation.network_maps import WORKING_DIAMETER_PX, predict

_FIRST_GUESSES_PX = (14.0, 36.0, 90.0)
_LIMITS_PX = (5.0, 400.0)
_WINDOW_DIAMETERS = 14
_BLOCK_PX = 4
_MOST_VIEWS = 8
_SEARCHED_VIEWS = 2
_SURE = 0.65
_POWER = 2
_WEIGHT = 1
_SLAB_UM = 4.0


@dataclass(frozen=True)
class _View:
    plane: FloatImage
    detail: FloatImage
    """Local contrast in coarse blocks, which says where to look."""


@dataclass(frozen=True)
class _Sighting:
    """The sure nuclei in some views. Diameters are in the image's own pixels."""

    outlined_px: Values
    judged_px: Values
    evidence: float


def network_diameter(images: Sequence[FloatImage], spacing_um: Spacing) -> float | None:
    """The typical diameter of the nuclei in raw (z, y, x) images, or None if there are none."""
    views = [view for image in images for view in _views_of(image, spacing_um)]
    views = sorted(views, key=lambda view: -float(view.detail.std()))[:_MOST_VIEWS]
    # Views without nuclei may have the most contrast, from a fibre or the edge of the well.
    for start in range(0, len(views), _SEARCHED_VIEWS):
        diameter_px = _best_scale(views[start : start + _SEARCHED_VIEWS])
        if diameter_px is not None:
            sighting = _look(views, diameter_px)
            return spacing_um[2] * (_typical(sighting.outlined_px) if sighting.evidence else diameter_px)
    return None


def _views_of(image: FloatImage, spacing_um: Spacing) -> list[_View]:
    """A 2D image itself, or the three most detailed thin slabs of a stack, with square pixels."""
    slabs = np.array_split(image, max(1, min(len(image), round(len(image) * spacing_um[0] / _SLAB_UM))))
    height = max(1, round(image.shape[1] * spacing_um[1] / spacing_um[2]))
    views = []
    for slab in slabs:
        plane = resize_planes(
            slab if len(slab) == 1 else slab.mean(0, keepdims=True), (height, image.shape[2])
        )
        blocks = resize_planes(plane, (-(-height // _BLOCK_PX), -(-image.shape[2] // _BLOCK_PX)))[0]
        # The root keeps one bright speck from outweighing a field of nuclei.
        detail = np.sqrt(np.abs(cv2.blur(blocks, (2, 2)) - cv2.blur(blocks, (12, 12))))
        views.append(_View(plane, detail.astype(np.float32)))
    return sorted(views, key=lambda view: -float(view.detail.std()))[:3]


def _best_scale(views: Sequence[_View]) -> float | None:
    evidence: dict[float, float] = {}
    for diameter_px in _FIRST_GUESSES_PX:
        for _ in range(4):
            if any(abs(np.log(diameter_px / tried)) < 0.15 for tried in evidence):
                break
            sighting = _look(views, diameter_px)
            evidence[diameter_px] = sighting.evidence
            if sighting.judged_px.size == 0:
                break
            diameter_px = float(np.clip(_typical(sighting.judged_px), *_LIMITS_PX))
    best = max(evidence, key=evidence.__getitem__)
    return best if evidence[best] > 0 else None


def _look(views: Sequence[_View], diameter_px: float) -> _Sighting:
    """Outline the busiest window of each view, supposing nuclei of this diameter."""
    outlined, judged, evidence = [], [], 0.0
    for view in views:
        window = _busiest_window(view, round(_WINDOW_DIAMETERS * diameter_px))
        maps = predict(window, (1, 1, 1), diameter_px)
        found = find_candidates(maps)
        is_sure = (found.certainty >= _SURE) & (found.pixels >= 12)
        pixels = found.pixels[is_sure]
        outlined.append(2 * np.sqrt(pixels / np.pi))
        judged.append(found.diameter_px[is_sure])
        in_range = np.exp(-0.5 * (np.log(outlined[-1] / WORKING_DIAMETER_PX) / 0.5) ** 2)
        sureness = (found.certainty[is_sure] - _SURE) ** _POWER
        evidence += float(np.sum(pixels * in_range * sureness)) / maps.foreground.size**0.75
    zoom = diameter_px / WORKING_DIAMETER_PX
    return _Sighting(zoom * np.concatenate(outlined), zoom * np.concatenate(judged), evidence)


def _busiest_window(view: _View, side_px: int) -> FloatImage:
    rows, columns = (min(max(side_px // _BLOCK_PX, 1), length) for length in view.detail.shape)
    sums = cv2.integral(view.detail, sdepth=cv2.CV_64F)
    totals = sums[rows:, columns:] - sums[:-rows, columns:] - sums[rows:, :-columns] + sums[:-rows, :-columns]
    y, x = (_BLOCK_PX * int(index) for index in np.unravel_index(totals.argmax(), totals.shape))
    return np.ascontiguousarray(view.plane[:, y : y + side_px, x : x + side_px])


def _typical(diameters: Values) -> float:
    """The median, in which small debris counts for little."""
    return float(np.quantile(diameters, 0.5, weights=diameters**_WEIGHT, method="inverted_cdf"))
