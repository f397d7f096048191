"""The learned comparator of Slattery et al. 2012: an ensemble of RBF support vector machines on balanced subsets."""

from dataclasses import dataclass, fields
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cyclometry.errors import InputError
from cyclometry.image import Values
from cyclometry.learning.discriminant import independent_columns, stepwise_discriminant
from cyclometry.learning.model_file import read_model, write_model

SUBSETS = 30
GAMMAS = (0.5, 2.0, 8.0, 32.0, 128.0)
PENALTIES = (1.0, 4.0, 16.0, 64.0, 256.0, 1024.0)
FOLDS = 5
MOST_PER_CLASS = 300
"""Training time grows with the square of a subset's size, and the subsets together still see the rest."""
_ROWS_AT_ONCE = 4096

Numbers = NDArray[np.intp]


@dataclass(frozen=True)
class Machine:
    """One subset's machines, one for each pair of classes, as plain arrays."""

    mean: Values
    sd: Values
    selected: Numbers
    gamma: Values
    vectors: Values
    weights: Values
    """(vector, pair). A positive decision favours the pair's first class."""
    intercepts: Values
    slopes: Values
    """By pair: the log-odds for each unit of the decision."""

    def pairwise(self, rows: Values) -> Values:
        """(row, pair): the probability of the pair's first class."""
        from scipy.spatial.distance import cdist

        points = _normalised(rows, self.mean, self.sd)[:, self.selected]
        decisions = (
            np.exp(-self.gamma * cdist(points, self.vectors, "sqeuclidean")) @ self.weights + self.intercepts
        )
        return np.asarray(1 / (1 + np.exp(-np.clip(self.slopes * decisions, -12, 12))))


@dataclass(frozen=True)
class Machines:
    classes: tuple[str, ...]
    features: tuple[str, ...]
    machines: tuple[Machine, ...]

    def probabilities(self, rows: ArrayLike) -> Values:
        """The mean over the subsets, which assumes that all classes are equally common."""
        values = np.asarray(rows, np.float64)
        result = np.zeros((len(values), len(self.classes)))
        for start in range(0, len(values), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            for machine in self.machines:
                result[part] += _coupled(machine.pairwise(values[part]), len(self.classes))
        return result / len(self.machines)


def fit_machines(rows: ArrayLike, labels: ArrayLike, features: list[str], subsets: int = SUBSETS) -> Machines:
    """Each subset has as many cells of every class as the rarest has, less one. Missing values are allowed."""
    values = np.asarray(rows, np.float64)
    classes, numbers = np.unique(np.asarray(labels, str), return_inverse=True)
    each = int(np.clip(np.bincount(numbers).min() - 1, 1, MOST_PER_CLASS))
    rng = np.random.default_rng(0)
    machines = []
    for _ in range(subsets):
        members = [
            rng.choice(np.flatnonzero(numbers == number), each, replace=False)
            for number in range(len(classes))
        ]
        chosen = np.concatenate(members)
        machines.append(_fit_machine(values[chosen], numbers[chosen], np.arange(len(chosen)) % each % FOLDS))
    return Machines(tuple(classes.tolist()), tuple(features), tuple(machines))


def _fit_machine(values: Values, numbers: Numbers, folds: Numbers) -> Machine:
    from scipy.spatial.distance import cdist

    known = np.isfinite(values)
    count = np.maximum(known.sum(axis=0), 1)
    mean = np.where(known, values, 0).sum(axis=0) / count
    sd = np.sqrt(np.square(np.where(known, values - mean, 0)).sum(axis=0) / count)
    sd = np.where(sd > 1e-9 * np.abs(mean), sd, np.inf)
    points = _normalised(values, mean, sd)
    independent = independent_columns(points)
    selected = independent[stepwise_discriminant(points[:, independent], numbers)]
    points = points[:, selected]

    distances = cdist(points, points, "sqeuclidean")
    pairs = np.array(list(combinations(range(numbers.max() + 1), 2)))
    kernels = {gamma: np.exp(-gamma * distances) for gamma in GAMMAS}
    held_out = {
        (gamma, penalty): _held_out(kernels[gamma], numbers, folds, penalty)
        for gamma, penalty in product(GAMMAS, PENALTIES)
    }

    def accuracy(choice: tuple[float, float]) -> float:
        winners = np.where(held_out[choice] > 0, pairs[:, 0], pairs[:, 1])
        votes = (winners[:, :, None] == np.arange(numbers.max() + 1)).sum(axis=1)
        return float(np.mean(votes.argmax(axis=1) == numbers))

    # Of equals the first wins, which is the smoothest.
    gamma, penalty = max(held_out, key=accuracy)
    weights, intercepts = _solve(kernels[gamma], numbers, penalty)
    slopes = [
        _slope(decisions, numbers, pair)
        for decisions, pair in zip(held_out[gamma, penalty].T, pairs, strict=True)
    ]
    used = weights.any(axis=1)
    return Machine(
        mean, sd, selected, np.array(gamma), points[used], weights[used], intercepts, np.array(slopes)
    )


def _held_out(kernel: Values, numbers: Numbers, folds: Numbers, penalty: float) -> Values:
    """(row, pair): decisions from machines that were fitted to the other folds."""
    count = int(numbers.max()) + 1
    decisions = np.zeros((len(numbers), count * (count - 1) // 2))
    for fold in range(folds.max() + 1):
        held = folds == fold
        # With one cell of each class, nothing can be held out.
        rest = ~held if folds.any() else held
        weights, intercepts = _solve(kernel[np.ix_(rest, rest)], numbers[rest], penalty)
        decisions[held] = kernel[np.ix_(held, rest)] @ weights + intercepts
    return decisions


def _solve(kernel: Values, numbers: Numbers, penalty: float) -> tuple[Values, Values]:
    """One-against-one machines, as weights (row, pair) and intercepts."""
    from sklearn import config_context
    from sklearn.svm import SVC

    with config_context(assume_finite=True, skip_parameter_validation=True):
        fitted = SVC(C=penalty, kernel="precomputed").fit(kernel, numbers)
    pairs = list(combinations(range(len(fitted.classes_)), 2))
    weights, owner = np.zeros((len(numbers), len(pairs))), numbers[fitted.support_]
    for column, (first, second) in enumerate(pairs):
        for number, row in ((first, second - 1), (second, first)):
            weights[fitted.support_[owner == number], column] = fitted.dual_coef_[row, owner == number]
    # For two classes alone, scikit-learn turns the signs to favour the second.
    sign = -1 if len(pairs) == 1 else 1
    return sign * weights, sign * fitted.intercept_


def _slope(decisions: Values, numbers: Numbers, pair: Numbers) -> float:
    """Platt's scaling. The classes are balanced, so the curve needs no offset."""
    within = np.isin(numbers, pair)
    margins = np.where(numbers == pair[0], decisions, -decisions)[within]
    target = (within.sum() / 2 + 1) / (within.sum() / 2 + 2)
    slopes = np.geomspace(0.2, 20, 40)
    odds = np.outer(slopes, margins)
    losses = target * np.logaddexp(0, -odds) + (1 - target) * np.logaddexp(0, odds)
    return float(slopes[losses.sum(axis=1).argmin()])


def _coupled(pairwise: Values, count: int) -> Values:
    """Class probabilities from those of the pairs (Price et al. 1995)."""
    against = np.ones((len(pairwise), count))
    for chance, (first, second) in zip(pairwise.T, combinations(range(count), 2), strict=True):
        against[:, first] += (1 - chance) / chance
        against[:, second] += chance / (1 - chance)
    return np.asarray(1 / against / (1 / against).sum(axis=1, keepdims=True))


def _normalised(values: Values, mean: Values, sd: Values) -> Values:
    """Each feature standardised, then each cell scaled to length one."""
    standard = (np.where(np.isfinite(values), values, mean) - mean) / sd
    return np.asarray(standard / np.maximum(np.linalg.norm(standard, axis=1, keepdims=True), 1e-12))


def write_machines(path: Path, model: Machines, kind: str, about: dict[str, Any]) -> None:
    header = {
        "classes": model.classes,
        "features": model.features,
        "machines": len(model.machines),
        "about": about,
    }
    arrays = {
        f"{part.name}_{number}": getattr(machine, part.name)
        for number, machine in enumerate(model.machines)
        for part in fields(Machine)
    }
    write_model(path, kind, header, arrays)


def read_machines(path: Path, kind: str) -> Machines:
    header, arrays = read_model(path, kind)
    try:
        machines = tuple(
            Machine(*(arrays[f"{part.name}_{number}"] for part in fields(Machine)))
            for number in range(header["machines"])
        )
        model = Machines(tuple(map(str, header["classes"])), tuple(map(str, header["features"])), machines)
        with np.errstate(all="ignore"):
            works = np.isfinite(model.probabilities(np.zeros((1, len(model.features))))).all()
    except (KeyError, IndexError, TypeError, ValueError):
        works = np.False_
    if not works:
        raise InputError(f"{path} is damaged. Train it again with `cyclometry train {kind} --method svm`.")
    return model
