"""Second moments of weighted points, and the deepest balanced valley in their projections."""

import math

import numpy as np

from cyclometry.image import FloatImage, Values
from cyclometry.kernels.compiled import kernel
from cyclometry.kernels.neighbourhood import Indices

_BINS = 33
_BINS_PER_SD = 4


@kernel
def weighted_moments(points: FloatImage, weights: FloatImage, starts: Indices) -> tuple[Values, Values]:
    """The centre (n, 3) and covariance (n, 3, 3) of each run of `points`, which are (count, 3)."""
    count = len(starts) - 1
    centres, covariances = np.zeros((count, 3)), np.zeros((count, 3, 3))
    for n in range(count):
        first = starts[n]
        total = z = y = x = zz = zy = zx = yy = yx = xx = 0.0
        for index in range(first, starts[n + 1]):
            weight = np.float64(weights[index])
            a = np.float64(points[index, 0] - points[first, 0])
            b = np.float64(points[index, 1] - points[first, 1])
            c = np.float64(points[index, 2] - points[first, 2])
            total, z, y, x = total + weight, z + weight * a, y + weight * b, x + weight * c
            zz, zy, zx = zz + weight * a * a, zy + weight * a * b, zx + weight * a * c
            yy, yx, xx = yy + weight * b * b, yx + weight * b * c, xx + weight * c * c
        if total > 0:
            sums, products = (z, y, x), ((zz, zy, zx), (zy, yy, yx), (zx, yx, xx))
            for one in range(3):
                centres[n, one] = points[first, one] + sums[one] / total
                for other in range(3):
                    covariances[n, one, other] = (
                        products[one][other] - sums[one] * sums[other] / total
                    ) / total
    return centres, covariances


@kernel
def deepest_valleys(
    points: FloatImage,
    weights: FloatImage,
    starts: Indices,
    centres: Values,
    directions: Values,
    spreads: Values,
    least_steps: Values,
) -> tuple[Values, Values]:
    """Per run of points, and for each of its `directions` (n, d, 3): the best valley's score and place.

    The score is the valley's relative depth times the lighter side's weight over the heavier's. `spreads` are
    the SDs along the directions, and a direction with none is skipped. No bin is narrower than `least_steps`.
    """
    count = len(starts) - 1
    scores, places = np.zeros(spreads.shape), np.zeros(spreads.shape)
    profile, highest_after = np.empty(_BINS), np.empty(_BINS)
    for n in range(count):
        for way in range(directions.shape[1]):
            if not spreads[n, way] > 0:
                continue
            step = max(spreads[n, way] / _BINS_PER_SD, least_steps[n, way])
            a, b, c = directions[n, way, 0] / step, directions[n, way, 1] / step, directions[n, way, 2] / step
            origin = _BINS // 2 - a * centres[n, 0] - b * centres[n, 1] - c * centres[n, 2]
            profile[:] = 0
            for index in range(starts[n], starts[n + 1]):
                place = origin + a * points[index, 0] + b * points[index, 1] + c * points[index, 2]
                if 0 <= place < _BINS - 1:
                    below = math.floor(place)
                    profile[below] += weights[index] * (below + 1 - place)
                    profile[below + 1] += weights[index] * (place - below)
            total = highest = 0.0
            for slot in range(_BINS - 1, -1, -1):
                total, highest = total + profile[slot], max(highest, profile[slot])
                highest_after[slot] = highest
            before = highest = 0.0
            for slot in range(_BINS):
                highest = max(highest, profile[slot])
                rim, one_side = min(highest, highest_after[slot]), before + profile[slot] / 2
                before += profile[slot]
                if rim > profile[slot]:
                    balance = min(one_side, total - one_side) / max(one_side, total - one_side)
                    score = (1 - profile[slot] / rim) * balance
                    if score > scores[n, way]:
                        scores[n, way], places[n, way] = score, (slot - _BINS // 2) * step
    return scores, places
