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
_LINEAR_WIDTHS = 3.0


@dataclass(frozen=True)
class Split:
    """Places on the marker's axis, in widths above the negative peak."""

    foot: float
    """Where the negative peak has run out."""
    valley: float
    """The middle of the gap below the positives; the foot, if they make no peak."""
    positives: float | None
    """The peak of the positives."""


def negative_peak(values: Floats) -> tuple[float, float]:
    """The place and SD of the lowest substantial peak, whatever the gain and offset."""
    values = _without_ties(np.sort(values.astype(float)))
    low, centre, high = values[(np.array([0.02, 0.15, 0.4]) * len(values)).astype(int)]
    width = max(high - low, 1e-6 * abs(centre), 1e-12) / 2
    fineness = float(np.clip(1.6 * len(values) ** -0.2, 0.35, 0.7))
    start, stop = low - 3 * width, high + 8 * width
    # Where most cells are positive the first look is far too coarse, so close in on the peak.
    for _ in range(6):
        density = Density.of(values, start, stop, fineness * width)
        summit = _lowest_summit(density)
        if summit is None:
            break
        centre, previous = density.place(summit), width
        left, right = density.widths(summit)
        width = (left + min(right, 1.5 * left)) / 2
        if width > 0.7 * previous:
            break
        start, stop = centre - 5 * previous, centre + 5 * previous
    return float(centre), float(width)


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
    steps = np.diff(ordered[: max(2, int(0.9 * len(ordered)))])
    if np.mean(steps == 0) < 0.05 or not steps.any():
        return ordered
    at_floor = int(np.searchsorted(ordered, ordered[0], side="right"))
    step = steps[steps > 0].min()
    spread = ordered + step * np.random.default_rng(0).uniform(-0.5, 0.5, len(ordered))
    if at_floor > 0.05 * len(ordered):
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
        return Split(LONE_GATE, LONE_GATE, None)
    compressed = compress(widths)
    bandwidth = float(np.clip(0.6 * len(widths) ** -0.2, 0.1, 0.25))
    density = Density.of(compressed, -2, max(float(compressed.max()), 2) + 1.5, bandwidth)
    height = density.height
    nearest, lone = (density.index(float(compress(gate))) for gate in (NEAREST_GATE, LONE_GATE))
    run_out = 0.005 * height[:nearest].max()

    positives = _positive_summit(density, nearest, lone)
    if positives is None:
        foot = expand(density.x[lone + np.argmax(height[lone:] <= run_out)])
        return Split(foot, foot, None)
    gap = height[nearest:positives]
    floor = nearest + np.flatnonzero(gap <= gap.min() + 0.15 * (height[positives] - gap.min()))
    foot_index = nearest + np.argmax(gap <= max(1.25 * gap.min() + run_out, height[floor].max()))
    middle = (density.x[floor[0]] + density.x[floor[-1]]) / 2
    return Split(expand(density.x[foot_index]), expand(middle), expand(density.x[positives]))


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
