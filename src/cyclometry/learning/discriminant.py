"""Choosing features: dropping the redundant ones, and stepwise discriminant analysis (Jennrich 1977)."""

import numpy as np
from numpy.typing import NDArray

from cyclometry.image import Values

F_TO_ENTER, F_TO_REMOVE = 3.84, 2.71
_TOLERANCE = 1e-6


def independent_columns(values: Values) -> NDArray[np.intp]:
    """Columns of which none is a linear combination of the others and a constant. There is at least one."""
    from scipy.linalg import qr

    triangle, order = qr(values - values.mean(axis=0), mode="r", pivoting=True)
    sizes = np.abs(np.diag(triangle))
    return np.sort(order[: max(np.count_nonzero(sizes > _TOLERANCE * sizes[0]), 1)]).astype(np.intp)


def stepwise_discriminant(values: Values, classes: NDArray[np.intp]) -> NDArray[np.intp]:
    """Add the column that lowers Wilks's lambda most, and drop any that no longer helps, until neither happens."""
    count, groups = len(values), int(classes.max()) + 1
    means = np.array([values[classes == number].mean(axis=0) for number in range(groups)])
    within, total = (spread.T @ spread for spread in (values - means[classes], values - values.mean(axis=0)))
    # A little noise within classes keeps a feature that separates them perfectly from dividing by zero.
    ridge = np.diag(_TOLERANCE * np.diag(total) + 1e-18)
    within, total = within + ridge, total + ridge
    chosen = np.zeros(values.shape[1], bool)
    for _ in range(3 * values.shape[1]):
        # Once a column is swept in, its diagonal entries are the inverses of what it adds.
        gain = np.where(chosen, np.diag(within) / np.diag(total), np.diag(total) / np.diag(within))
        freedom = count - groups - chosen.sum() + chosen
        statistic = (gain - 1) * freedom / (groups - 1)
        weakest, strongest = (
            np.where(chosen, statistic, np.inf).argmin(),
            np.where(chosen, -np.inf, statistic).argmax(),
        )
        if chosen.sum() > 1 and statistic[weakest] < F_TO_REMOVE:
            column = weakest
        elif not chosen[strongest] and (statistic[strongest] > F_TO_ENTER or not chosen.any()):
            column = strongest
        else:
            break
        within, total = _swept(within, int(column)), _swept(total, int(column))
        chosen[column] = not chosen[column]
    return np.flatnonzero(chosen)


def _swept(matrix: Values, column: int) -> Values:
    """Goodnight's sweep, which is its own inverse."""
    pivot = matrix[column, column]
    result: Values = matrix - np.outer(matrix[:, column], matrix[column]) / pivot
    result[column], result[:, column] = matrix[column] / pivot, -matrix[:, column] / pivot
    result[column, column] = 1 / pivot
    return result
