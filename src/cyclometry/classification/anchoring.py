"""Which peak of a batch is 2N, and how far each of its samples has drifted. All places are in octaves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cyclometry.classification.bunching import are_bunched
from cyclometry.classification.experiment import Floats, Rows
from cyclometry.classification.histograms import Density, gaussian

CONTROLS = "the controls"
DRIFT_BOUND = float(np.log2(1.25))
FEWEST_NUCLEI = 25
BROADEST_CV = 0.22
# A peak without a partner is taken for a ploidy only when it is this sharp.
_BROADEST_LONE_CV = 0.13
_SPACING = (float(np.log2(1.7)), float(np.log2(2.35)))
# Real totals always spread further than this. Their logarithms, passed by mistake, do not.
_LEAST_RANGE = 0.25
_FEWEST_FOR_A_SHAPE = 60
_STEP = 0.01
_SEARCHED = 0.5


@dataclass(frozen=True)
class Anchor:
    two_n: float
    spacing: float
    cv: float
    how: str
    doubt: str | None = None


class Landmarks(NamedTuple):
    """The DNA of cells whose place in the cycle a marker gives away."""

    mitotic: Floats
    replicating: Floats


def peak_density(octaves: Floats, centre: float) -> Density:
    bandwidth = float(np.clip(0.25 * max(len(octaves), 1) ** -0.2, 0.04, 0.1))
    return Density.of(octaves, centre - 3.5, centre + 3.5, bandwidth)


def peak_cv(density: Density, summit: int) -> float:
    left, right = density.widths(summit)
    # S phase widens one flank of each peak.
    return float(np.log(2) * (min(left, right) + min(max(left, right), 1.3 * min(left, right))) / 2)


def find_anchor(octaves: Floats, landmarks: Landmarks, source: str) -> Anchor | None:
    """Place 2N among nuclei whose samples have been aligned; None if their peaks are not resolved."""
    if len(octaves) < FEWEST_NUCLEI or not are_bunched(octaves, np.zeros(len(octaves), np.intp)):
        return None
    if np.ptp(np.percentile(octaves, [1, 99])) < _LEAST_RANGE:
        return None
    density = peak_density(octaves, float(np.median(octaves)))
    main = density.tallest()
    if main is None or (cv := peak_cv(density, main)) > BROADEST_CV:
        return None
    place = density.place(main)
    below, above = _partner(density, main, -1), _partner(density, main, +1)
    controls = source == CONTROLS
    flanks, doubt = _Flanks.of(octaves - place, cv), None

    g1_below = below and flanks.show_g1_below() and _is_g1(density, below, main, above, controls)
    verdict = _by_landmarks(place, landmarks)
    if g1_below and verdict and not verdict[0] and sum(map(len, landmarks)) < 0.5 * flanks.below:
        return None  # A few marked cells say 2N, and many more unmarked ones say 4N.
    if verdict is not None and (below or above or cv <= _BROADEST_LONE_CV):
        main_is_4n, why = verdict
    elif g1_below:
        main_is_4n, why = True, "it has a sharp peak at half its DNA"
    elif not controls and flanks.could_hide_g1():
        return None
    elif above:
        main_is_4n, why = False, "it has a peak at twice its DNA"
        if np.mean(np.abs(octaves - place + 1) < 0.35) > 0.15:
            doubt = "many cells have half the DNA of the peak taken for 2N, which could be 4N"
        elif not controls and _lacks_s_phase(density, main, above):
            doubt = "no cells lie between the DNA peaks, so 2N could be 4N: mark a cycling control"
    elif cv <= _BROADEST_LONE_CV and (controls or _has_shoulder(density, main)):
        main_is_4n, why = False, "it is their only peak"
    else:
        return None

    partner = below if main_is_4n else above
    spacing = abs(density.place(partner) - place) if partner else 1.0
    if not partner and _partner(density, main, -1 if main_is_4n else 1, (0.4, _SPACING[0])):
        doubt = "the DNA peaks are much less than twofold apart: background or saturation may distort them"
    # A spacing measured on few cells is drawn towards twofold.
    cells = 16 * density.height[partner] if partner else 0
    spacing = 1 + (spacing - 1) * cells / (cells + 15)
    how = f"the tallest peak of {source} is {'4N' if main_is_4n else '2N'}: {why}"
    return Anchor(place - spacing * main_is_4n, spacing, cv, how, doubt)


@dataclass(frozen=True)
class _Flanks:
    """How many cells lie in the octave above the tallest peak, in the one below it, and in the next below."""

    above: int
    below: int
    far_below: int

    @classmethod
    def of(cls, offsets: Floats, cv: float) -> "_Flanks":
        foot = min(max(3 * cv / np.log(2), 0.3), 0.65)
        far_below, below, _, above = np.histogram(offsets, [-2.35, -1.35, -foot, foot, 1.3])[0].tolist()
        return cls(above, below, far_below)

    @property
    def living_below(self) -> float:
        """Dying cells hold any amount of DNA, so an octave has twice as many of them as the next below."""
        return self.below - 2 * self.far_below

    def show_g1_below(self) -> bool:
        error = np.sqrt(self.below + 4 * self.far_below)
        return bool(self.living_below > 1.5 * error + 0.25 * self.above)

    def could_hide_g1(self) -> bool:
        """Whether the cells below are too many to ignore, and too few for the shape of their peak to tell."""
        many = self.living_below >= max(2, 0.4 * self.above) or self.below > max(2, 1.3 * self.above)
        return many and self.below < _FEWEST_FOR_A_SHAPE


def _partner(density: Density, main: int, side: int, spacing: tuple[float, float] = _SPACING) -> int | None:
    """A peak an octave away that is more than a chance ripple."""
    low, high = sorted(density.x[main] + side * np.array(spacing))
    summit = density.tallest(low, high)
    if summit is None:
        return None
    valley = density.valley(main, summit)
    real = density.rise(summit, valley) > 1.5 and density.height[valley] < 0.92 * density.height[summit]
    return summit if real and density.height[summit] > 0.015 * density.height[main] else None


def _is_g1(density: Density, below: int, main: int, above: int | None, controls: bool) -> bool:
    """Tell the G1 cells left by an arrest from a hump of dying cells or of split nuclei."""
    height = density.height
    # The width of a peak of few cells is itself uncertain.
    slack = 1.6 + 1 / np.sqrt(height[below])
    sharp = peak_cv(density, below) < slack * peak_cv(density, main) + 0.02
    if controls:
        return bool(height[below] > 0.35 * height[main] and (sharp or not above))
    return bool(sharp and (not above or height[below] > 0.25 * height[above]))


def _lacks_s_phase(density: Density, main: int, above: int) -> bool:
    between = density.height[(main + above) // 2]
    return bool(between < 0.004 * density.height[main] and density.height[main] > 10)


def _has_shoulder(density: Density, main: int) -> bool:
    """Whether S and G2 cells trail above the peak and end at twice its DNA, though they make no peak."""

    def share(low: float, high: float) -> float:
        span = slice(density.index(density.x[main] + low), density.index(density.x[main] + high))
        return float(density.height[span].sum() / density.height.sum())

    trail = share(0.45, 1.2)
    return trail > 0.1 and trail > 3 * share(-1.2, -0.45) and trail > 3 * share(1.3, 2.05)


def _by_landmarks(main: float, landmarks: Landmarks) -> tuple[bool, str] | None:
    """Whether the tallest peak is 4N, by where S phase and mitosis lie."""
    if len(landmarks.replicating) >= 15:
        low, offset = np.percentile(landmarks.replicating, [10, 50]) - main
        # An arrested sample that goes on to 8N replicates on both sides of its tallest peak.
        if 0.15 < offset < 1 and low > -0.3:
            return False, "EdU-positive cells lie above it"
        if -0.95 < offset < -0.15:
            return True, "EdU-positive cells lie below it"
    if len(landmarks.mitotic) >= 8:
        # An upper quantile, since clipping and separated anaphase masses both read low.
        offset = np.percentile(landmarks.mitotic, 70) - main
        if 0.6 < offset < 1.4:
            return False, "mitotic cells have twice its DNA"
        if -0.3 < offset < 0.25:
            return True, "mitotic cells lie on it"
    return None


@dataclass(frozen=True)
class Drift:
    """By sample: the shift of its peaks, and whether they are a pair at 2N and 4N."""

    octaves: Floats
    paired: np.typing.NDArray[np.bool_]


def follow_drift(offsets: Floats, sample: Rows, samples: int, spacing: float, cv: float) -> Drift:
    """Slide a comb with teeth at 2N and 4N along each sample's `offsets` from the batch's 2N."""
    bins = round(3 / _STEP)
    inside = np.abs(offsets - 0.5) < 1.49
    slots = sample[inside] * bins + np.round((offsets[inside] + 1) / _STEP).astype(np.intp)
    counts = np.bincount(slots, minlength=samples * bins).reshape(samples, bins).astype(float)
    cells = counts.sum(axis=1, keepdims=True)
    sigma = np.clip(0.8 * cv / np.log(2), 0.05, 0.14) / _STEP
    # Less a broader blur, so that a sharp peak outweighs a taller hump of S-phase cells.
    narrow, broad = gaussian(sigma), gaussian(2.5 * sigma)
    kernel = np.pad(narrow, (len(broad) - len(narrow)) // 2) - 0.6 * broad
    padded = np.pad(counts, [(0, 0), (len(kernel) // 2,) * 2], "symmetric")
    sharp = np.array([np.convolve(row, kernel, "valid") for row in padded])
    sharp = np.maximum(sharp, 0) / np.maximum(cells, 1)

    shifts = np.arange(-round(_SEARCHED / _STEP), round(_SEARCHED / _STEP) + 1)
    low, high = (sharp[:, shifts + round((1 + tooth) / _STEP)] for tooth in (0, spacing))
    # Two peaks in step are better evidence than one tall one, and a small shift is likelier than a large.
    score = (low + high + 1.5 * np.sqrt(low * high)) * (1 - (shifts * _STEP) ** 2)
    best = score.argmax(axis=1)
    every = np.arange(samples)
    weaker, stronger = np.sort([low[every, best], high[every, best]], axis=0)
    drift = np.where((cells[:, 0] >= FEWEST_NUCLEI) & (stronger > 0), shifts[best] * _STEP, 0.0)
    # An arrest in S and its clumps make two peaks too, but leave a third where G1 was.
    left_behind = (drift > 0) & (low[every, best] == stronger) & (low[:, len(shifts) // 2] > 0.05 * stronger)
    return Drift(drift, (weaker > 0.05 * stronger) & ~left_behind)
