"""Five random forests, each fitted to a class-balanced undersample (Chittajallu et al. 2015).

scikit-learn fits them. They are kept as plain arrays, so predicting needs neither it nor its version.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cyclometry.errors import InputError
from cyclometry.kernels.compiled import kernel
from cyclometry.learning.model_file import read_model, write_model

FORESTS = 5
TREES_PER_FOREST = 100
_LEAF = -1


class Trees(NamedTuple):
    """The nodes of all trees, end to end. A node's children come after it."""

    roots: NDArray[np.int32]
    feature: NDArray[np.int32]
    """The feature that a node tests, or -1 at a leaf."""
    threshold: NDArray[np.float32]
    """Values at or below it go left."""
    missing_left: NDArray[np.bool_]
    steps: NDArray[np.int32]
    """How far on the left and the right child are."""
    shares: NDArray[np.float32]
    """Each class's share of a leaf."""


_TYPES = (np.int32, np.int32, np.float32, np.bool_, np.int32, np.float32)


@dataclass(frozen=True, eq=False)
class Forests:
    """A classifier. Its probabilities assume that all classes are equally common."""

    classes: tuple[str, ...]
    features: tuple[str, ...]
    trees: Trees

    def probabilities(self, rows: ArrayLike) -> NDArray[np.float64]:
        """One row per row of features, one column per class. NaN stands for a missing feature."""
        values = np.array(rows, dtype=np.float32, order="C")
        if values.ndim != 2 or values.shape[1] != len(self.features):
            raise ValueError(f"Expected rows of {len(self.features)} features, not shape {values.shape}.")
        votes = np.zeros((len(values), len(self.classes)))
        _vote(*self.trees, values, votes)
        return votes / len(self.trees.roots)


def fit_forests(
    rows: ArrayLike,
    labels: ArrayLike,
    features: Sequence[str],
    *,
    seed: int = 0,
    most_leaves: int | None = None,
) -> Forests:
    """Fit to `rows` of the named `features`, each with a class name in `labels`."""
    from sklearn.ensemble import RandomForestClassifier

    values = np.asarray(rows, dtype=np.float32)
    classes, codes, counts = np.unique(np.asarray(labels, dtype=str), return_inverse=True, return_counts=True)
    if len(classes) < 2:
        raise InputError(
            f"The labels hold {len(classes)} class, and training needs two. Label another class."
        )
    random = np.random.default_rng(seed)
    members = [np.flatnonzero(codes == code) for code in range(len(classes))]
    trees = []
    for _ in range(FORESTS):
        chosen = np.concatenate([random.choice(member, counts.min(), replace=False) for member in members])
        forest = RandomForestClassifier(
            TREES_PER_FOREST, max_leaf_nodes=most_leaves, random_state=int(random.integers(1 << 31))
        )
        trees += [estimator.tree_ for estimator in forest.fit(values[chosen], codes[chosen]).estimators_]
    return Forests(tuple(map(str, classes)), tuple(features), flatten_trees(trees))


def flatten_trees(trees: Sequence[Any]) -> Trees:
    """Copy scikit-learn's fitted trees into plain arrays."""

    def gather(attribute: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, attribute) for tree in trees])

    sizes = np.array([tree.node_count for tree in trees])
    place_in_tree = np.concatenate([np.arange(size) for size in sizes])
    children = np.column_stack([gather("children_left"), gather("children_right")])
    is_leaf = children[:, 0] < 0
    exact = gather("threshold")
    rounded = exact.astype(np.float32)
    # What is never read is zeroed, so that the file compresses.
    return _typed(
        np.cumsum(sizes) - sizes,
        np.where(is_leaf, _LEAF, gather("feature")),
        np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded),  # no value may change sides
        gather("missing_go_to_left"),
        (children - place_in_tree[:, None]) * ~is_leaf[:, None],
        gather("value")[:, 0] * is_leaf[:, None],
    )


def write_forests(path: Path, forests: Forests, kind: str, about: Mapping[str, Any]) -> None:
    """Write a model file. `about` records, as JSON, what it was trained on."""
    header = {"classes": forests.classes, "features": forests.features, "about": about}
    write_model(path, kind, header, forests.trees._asdict())


def read_forests(path: Path, kind: str) -> Forests:
    header, arrays = read_model(path, kind)
    damaged = InputError(
        f"The trees in {path} are damaged. Train the model again with `cyclometry train {kind}`."
    )
    try:
        trees = _typed(*(arrays[name] for name in Trees._fields))
        forests = Forests(tuple(header["classes"]), tuple(header["features"]), trees)
    except (KeyError, TypeError, ValueError) as error:
        raise damaged from error
    if not _is_sound(forests):
        raise damaged
    return forests


def _typed(*arrays: NDArray[Any]) -> Trees:
    typed: list[Any] = [
        np.ascontiguousarray(array, dtype) for array, dtype in zip(arrays, _TYPES, strict=True)
    ]
    return Trees(*typed)


def _is_sound(forests: Forests) -> bool:
    """Whether every walk ends at a leaf. The compiled walk checks no index."""
    trees = forests.trees
    nodes = trees.feature.size
    expected = [(trees.roots.size,), (nodes,), (nodes,), (nodes,), (nodes, 2), (nodes, len(forests.classes))]
    if [array.shape for array in trees] != expected or trees.roots.size == 0:
        return False
    forks = np.flatnonzero(trees.feature != _LEAF)
    return bool(
        np.all((trees.roots >= 0) & (trees.roots < nodes))
        and np.all((trees.feature >= _LEAF) & (trees.feature < len(forests.features)))
        and np.all((trees.steps[forks] > 0) & (trees.steps[forks] + forks[:, None] < nodes))
        and np.all((trees.shares >= 0) & (trees.shares <= 1))
    )


@kernel
def _vote(
    roots: NDArray[np.int32],
    feature: NDArray[np.int32],
    threshold: NDArray[np.float32],
    missing_left: NDArray[np.bool_],
    steps: NDArray[np.int32],
    shares: NDArray[np.float32],
    rows: NDArray[np.float32],
    votes: NDArray[np.float64],
) -> None:
    for root in roots:  # a tree stays in the processor's cache while every row walks it
        for row in range(len(rows)):
            node = root
            while feature[node] != _LEAF:
                value = rows[row, feature[node]]
                goes_left = (value <= threshold[node]) | ((value != value) & missing_left[node])
                node += steps[node, 1 - goes_left]
            for column in range(shares.shape[1]):
                votes[row, column] += shares[node, column]
