"""Counting cells, not masses."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cyclometry.classification.calls import Called


def counted_rows(cells: pd.DataFrame) -> NDArray[np.bool_]:
    """One row for each cell that enters the fractions, of a whole table as `classify` returned it."""
    stands_for_cell = cells["cell"].to_numpy() == np.arange(1, len(cells) + 1)
    return np.asarray(stands_for_cell & cells["excluded"].isna().to_numpy())


def tally(called: Called, column: str, where: NDArray[np.bool_]) -> pd.DataFrame:
    """How many of the rows in `where` have each value of a categorical column, by sample."""
    values = called.cells[column].cat
    width = len(values.categories) + 1
    slots = called.sample_numbers * width + np.where(where, values.codes.to_numpy() + 1, 0)
    counts = np.bincount(slots, minlength=len(called.samples) * width).reshape(-1, width)
    return pd.DataFrame(counts[:, 1:], columns=values.categories)
