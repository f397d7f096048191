"""The rows that a column of labels points to, and sums over the masses of one cell."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cyclometry.classification.experiment import Experiment, Floats, Rows, once


@once
def linked_rows(experiment: Experiment, column: str) -> Rows:
    """For each row, the row of its field that `column` names; its own where there is none."""
    rows = np.arange(len(experiment))
    if column not in experiment.cells or "label" not in experiment.cells:
        return rows
    wanted = experiment.cells[column].to_numpy(np.int64, na_value=0)
    asking = np.flatnonzero(wanted > 0)
    fields, keys, order = _keys(experiment)
    sought = fields[asking] << 32 | wanted[asking]
    places = np.searchsorted(keys, sought).clip(max=len(keys) - 1)
    present = keys[places] == sought
    rows[asking[present]] = order[places[present]]
    return rows


@once
def field_numbers(experiment: Experiment) -> NDArray[np.int64]:
    fields = experiment.sample.astype(np.int64)
    if "field" in experiment.cells:
        names, _ = pd.factorize(experiment.cells["field"], use_na_sentinel=False)
        fields = pd.factorize(fields * (names.max(initial=0) + 1) + names)[0].astype(np.int64)
    return fields


@once
def _keys(experiment: Experiment) -> tuple[NDArray[np.int64], NDArray[np.int64], Rows]:
    labels, fields = experiment.cells["label"].to_numpy(np.int64, na_value=0), field_numbers(experiment)
    order = np.argsort(fields << 32 | labels, kind="stable")
    if (np.diff((fields << 32 | labels)[order]) == 0).any():
        # Tables that were joined without a `field` column: each image's labels start again.
        fields = np.cumsum((np.diff(labels, prepend=0) <= 0) | (np.diff(fields, prepend=0) != 0))
        order = np.arange(len(labels))
    return fields, (fields << 32 | labels)[order], order


def roots(parent: Rows) -> Rows:
    """Where each row's chain of links ends."""
    for _ in range(64):
        if np.array_equal(further := parent[parent], parent):
            break
        parent = further
    return parent


def summed(leader: Rows, values: Floats) -> Floats:
    """For each row, the sum over the rows that share its leader."""
    others = np.flatnonzero(leader != np.arange(len(leader)))
    totals = values.copy()
    np.add.at(totals, leader[others], np.nan_to_num(values[others]))
    totals[others] = totals[leader[others]]
    return totals
