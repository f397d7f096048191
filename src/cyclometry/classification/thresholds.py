"""Where a marker's negative cells lie, and where they end.

A split of the histogram in two, such as Otsu's, always finds positives. Here the negative peak is found
first, and only cells that lie beyond it can be positive, whether they are none or most.
"""

from dataclasses import dataclass

import numpy as np

from cyclometry.classification.experiment import Floats
from cyclometry.classification.histograms import Density

FEWEST_VALUES = 12
# In widths of the negative peak. No gate lies nearer than the first; and none nearer than the second
# unless positives make a peak of their own.
NEAREST_GATE = 3.0
LONE_GATE = 7.0
_FURTHEST_FOOT = 25.0
_BEYOND_DOUBT = 60.0
_LINEAR_WIDTHS = 3.0
_SURE_FLANK = 50


@dataclass(frozen=True)
class Split:
    """Places on the marker's axis, in widths above the negative peak."""

    knee: float
    """Where the histogram stops falling."""
    foot: float
    """Where the negative peak has run out."""
    valley: float
    """The middle of the gap below the positives; the foot, if they make no peak."""
    positives: float | None
    """The peak of the positives."""
    leeway: float = 1.0
    """The factor by which a gate can leave `valley`, either way, and still lie in the gap."""


def negative_peak(values: Floats) -> tuple[float, float]:
    """The place and SD of the lowest substantial peak, whatever the gain and offset."""
    values = _without_ties(np.sort(values.astype(float)))
    low, centre, high = values[(np.array([0.02, 0.15, 0.4]) * len(values)).astype(int)]
    width = max(high - low, 1e-6 * abs(centre), 1e-12) / 5
    fineness = float(np.clip(1.6 * len(values) ** -0.2, 0.35, 0.7))
    start, stop = low - 8 * width, high + 20 * width
    # The first look may be far too coarse or too fine, so look again until the width settles.
    for _ in range(6):
        density = Density.of(values, start, stop, fineness * width)
        summit = _lowest_summit(density)
        if summit is None:
            break
        centre, previous = density.place(summit), width
        left, right = density.widths(summit)
        width = (left + min(right, 1.5 * left)) / 2
        if 0.7 < width / previous < 1.4:
            break
        start, stop = centre - 5 * max(width, previous), centre + 5 * max(width, previous)
    return float(centre), float(width)


def steadied(values: Floats, centre: float, width: float) -> tuple[float, float]:
    """Widen a peak of few cells by its own uncertainty. Taken too narrow, its tail would pass for positives."""
    below = centre - values[values < centre]
    if not 0 < len(below) < _SURE_FLANK:
        return centre, width
    by_flank = float(np.median(below)) / 0.6745
    return centre, max(width, by_flank) * (1 + 2 * (len(below) ** -0.5 - _SURE_FLANK**-0.5))


def _lowest_summit(density: Density) -> int | None:
    tallest = density.tallest()
    if tallest is None:
        return None
    for summit in density.summits():
        if summit >= tallest:
            break
        valley = density.valley(summit, tallest)
        height = density.height[summit]
        apart = density.height[valley] < 0.6 * height and density.rise(summit, valley) > 2
        if apart and height > 0.12 * density.height[tallest]:
            return summit
    return tallest


def _without_ties(ordered: Floats) -> Floats:
    """Undo rounding and clipping at zero, either of which looks like a peak with no width."""
    levels, counts = np.unique(ordered, return_counts=True)
    if len(levels) < 2 or counts.max() < max(3, 0.03 * len(ordered)):
        return ordered
    step = np.diff(levels[:20]).min()
    # Triangular noise, unlike even noise, leaves no ledges that could pass for peaks.
    spread = ordered + np.random.default_rng(0).triangular(-step, 0, step, len(ordered))
    at_floor = counts[0]
    if at_floor > max(0.05 * len(ordered), 3 * counts[1]) and counts[1] < 0.01 * len(ordered) + 3:
        # What was clipped is taken to mirror what lies just above.
        above = spread[at_floor : at_floor + min(at_floor, (len(ordered) - at_floor) // 2 + 1)]
        spread[:at_floor] = 2 * ordered[0] - np.resize(above, at_floor)
    return np.sort(spread)


def compress(widths: Floats | float) -> Floats:
    """An axis that is linear across the negative peak and logarithmic above it."""
    return np.asarray(np.arcsinh(widths / _LINEAR_WIDTHS))


def expand(compressed: float) -> float:
    return float(_LINEAR_WIDTHS * np.sinh(compressed))


def split(widths: Floats) -> Split:
    """Find the end of the negative peak, and the gap below the positives if there are any."""
    if len(widths) < FEWEST_VALUES:
        return Split(LONE_GATE, LONE_GATE, LONE_GATE, None)
    compressed = compress(widths)
    bandwidth = float(np.clip(0.6 * len(widths) ** -0.2, 0.1, 0.25))
    density = Density.of(compressed, -2, max(float(compressed.max()), 2) + 1.5, bandwidth)
    height = density.height
    nearest, lone = (density.index(float(compress(gate))) for gate in (NEAREST_GATE, LONE_GATE))
    run_out = 0.005 * height[:nearest].max()

    positives = _positive_summit(density, nearest, lone)
    if positives is None:
        # Positives may spread into a plateau, so the peak also ends where the histogram stops falling.
        beyond = height[lone:]
        ahead = np.interp(density.x[lone:] + 0.7, density.x, height)
        ended = (beyond <= run_out) | (ahead > 0.6 * beyond)
        knee = min(expand(density.x[lone + np.argmax(ended)]), _FURTHEST_FOOT)
        foot = knee
        if np.count_nonzero(widths > _BEYOND_DOUBT) < max(2, 0.1 * np.count_nonzero(widths > knee)):
            # Nothing says that the plateau is signal: negatives, too, can have a long tail.
            foot = min(expand(density.x[lone + np.argmax(beyond <= run_out)]), _BEYOND_DOUBT)
        return Split(knee, foot, foot, None)
    gap = height[nearest:positives]
    floor = nearest + np.flatnonzero(gap <= gap.min() + 0.15 * (height[positives] - gap.min()))
    foot_index = nearest + np.argmax(gap <= max(1.25 * gap.min() + run_out, height[floor].max()))
    middle = (density.x[floor[0]] + density.x[floor[-1]]) / 2
    foot = min(expand(density.x[foot_index]), _FURTHEST_FOOT)
    leeway = expand(density.x[floor[-1]]) / expand(middle)
    return Split(foot, foot, expand(middle), expand(density.x[positives]), leeway)


def _positive_summit(density: Density, nearest: int, lone: int) -> int | None:
    """The peak that stands most surely above the valley between it and the negatives."""
    best, surest = None, 1.6
    for summit in density.summits():
        if summit > (nearest + lone) // 2:
            valley = density.valley(nearest, summit)
            rise = density.rise(summit, valley)
            if rise > surest and density.height[valley] < 0.8 * density.height[summit]:
                best, surest = summit, rise
    return best
