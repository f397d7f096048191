"""Merging the pieces of nuclei, the likeliest pair first (Chittajallu et al. 2015)."""

import heapq
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np

from cyclometry.errors import InputError
from cyclometry.image import FloatImage, Labels, Spacing, Values
from cyclometry.kernels.adjacency import touching_pairs
from cyclometry.kernels.pairs import Integers, tally_pairs
from cyclometry.learning.forests import Forests, read_forests
from cyclometry.learning.runtime import MODELS
from cyclometry.segmentation.merge_features import MERGE_FEATURES, merge_features

SHIPPED_MERGE_MODEL = MODELS / "merge.npz"
MERGE_CLASSES = ("keep", "merge")
_NECK_RADIUS = 0.25  # in nuclear diameters
# A wrong merge costs two nuclei, whereas the larger piece of a split one often still serves.
_LEAST_PROBABILITY = 0.75


class Regions:
    """Pieces that are being merged. A merged region keeps the label of one of its parts."""

    def __init__(self, pieces: Labels, contrast: FloatImage, step: Spacing) -> None:
        from scipy import ndimage

        self.labels = pieces.copy()
        self._contrast, self._step = contrast, step
        self._boxes = np.zeros((pieces.max() + 1, 6), dtype=np.int64)
        for label, box in enumerate(ndimage.find_objects(pieces), start=1):
            if box is not None:
                self._boxes[label] = [part.start for part in box] + [part.stop for part in box]

    def features(self, pairs: Integers) -> Values:
        boxes = self._joint_boxes(pairs)
        return merge_features(
            tally_pairs(self.labels, self._contrast, self._step, pairs, boxes, _NECK_RADIUS)
        )

    def window(self, label: int) -> tuple[slice, ...]:
        return tuple(map(slice, self._boxes[label, :3], self._boxes[label, 3:]))

    def absorb(self, kept: int, lost: int) -> None:
        around = self.labels[self.window(lost)]
        around[around == lost] = kept
        self._boxes[kept] = self._joint_boxes(np.array([[kept, lost]]))[0]

    def _joint_boxes(self, pairs: Integers) -> Integers:
        boxes = self._boxes[pairs]
        return np.hstack([boxes[:, :, :3].min(axis=1), boxes[:, :, 3:].max(axis=1)])


Judge = Callable[[Regions, Integers], Values]
"""Gives, for rows of two touching regions, the probability that they are one nucleus."""


def forest_judge(forests: Forests) -> Judge:
    column = forests.classes.index("merge")
    return lambda regions, pairs: forests.probabilities(regions.features(pairs))[:, column]


def load_merge_model(path: Path | None = None) -> Forests:
    """Read a model from `cyclometry train merge`, or else the shipped one."""
    path = path or SHIPPED_MERGE_MODEL
    # Every field asks for the model, and a notebook may train it anew in between.
    return _read_merge_model(path, path.stat().st_mtime_ns if path.is_file() else None)


@lru_cache(maxsize=4)
def _read_merge_model(path: Path, modified_ns: int | None) -> Forests:
    forests = read_forests(path, "merge")
    if forests.features != MERGE_FEATURES or forests.classes != MERGE_CLASSES:
        raise InputError(
            f"{path} was trained on other features than this version of cyclometry measures. "
            "Train it again with `cyclometry train merge`."
        )
    return forests


def merge_pieces(pieces: Labels, contrast: FloatImage, step: Spacing, judge: Judge) -> Labels:
    """Merge the pairs that `judge` accepts, judging each new region afresh. Labels are not renumbered."""
    pairs = touching_pairs(pieces)
    if len(pairs) == 0:
        return pieces
    regions = Regions(pieces, contrast, step)
    graph = _Graph()
    graph.weigh(pairs, judge(regions, pairs))
    while merges := graph.pop_apart():
        for kept, lost in merges:
            regions.absorb(kept, lost)
        pairs = np.array([pair for merge in merges for pair in graph.contract(*merge)], dtype=np.int64)
        if len(pairs):
            graph.weigh(pairs, judge(regions, pairs))
    return regions.labels


class _Graph:
    """Touching regions, and a max-heap of the accepted edges that outweigh all edges around them."""

    def __init__(self) -> None:
        self._weights: dict[int, dict[int, float]] = {}
        self._heap: list[tuple[float, int, int]] = []

    def weigh(self, pairs: Integers, probabilities: Values) -> None:
        for (one, other), probability in zip(pairs.tolist(), probabilities.tolist(), strict=True):
            self._weights.setdefault(one, {})[other] = probability
            self._weights.setdefault(other, {})[one] = probability
        # An edge can only have become dominant if one of its ends has a changed edge.
        for region in np.unique(pairs).tolist():
            for neighbour, weight in self._weights[region].items():
                if self._is_dominant(region, neighbour):
                    heapq.heappush(self._heap, (-weight, min(region, neighbour), max(region, neighbour)))

    def pop_apart(self) -> list[tuple[int, int]]:
        """The top edges that lie apart from each other, whose new neighbours can be judged in one batch.

        An edge that is passed over touches a merged region, so it is weighed and queued again.
        """
        merges, reached = [], set[int]()
        while self._heap:
            _, one, other = heapq.heappop(self._heap)
            if one not in reached and other not in reached:
                merges.append((one, other))
                reached.update(self._weights[one], self._weights[other])
        return merges

    def contract(self, kept: int, lost: int) -> list[tuple[int, int]]:
        """Make two regions one, and give the pairs that must now be weighed."""
        neighbours = (self._weights.pop(kept).keys() | self._weights.pop(lost).keys()) - {kept, lost}
        for neighbour in neighbours:
            self._weights[neighbour].pop(lost, None)
        return [(kept, neighbour) for neighbour in sorted(neighbours)]

    def _is_dominant(self, one: int, other: int) -> bool:
        weight = self._weights[one][other]
        return weight > _LEAST_PROBABILITY and all(
            weight >= max(self._weights[end].values()) for end in (one, other)
        )
