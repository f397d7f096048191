"""The two masses of a cell in anaphase or telophase, which count as one mitosis."""

import numpy as np
import pandas as pd

from cyclometry.classification.assay import Calls, Rule
from cyclometry.classification.chromatin import read_chromatin
from cyclometry.classification.dna_content import dna_content
from cyclometry.classification.experiment import Experiment, Floats, Rows
from cyclometry.classification.nuclei import elongation
from cyclometry.classification.ph3 import gated_ph3
from cyclometry.vocabulary import Phase

_FURTHEST_DIAMETERS = 1.8
_MOST_UNEQUAL = 1.35


def call_pairs(experiment: Experiment) -> Rule | None:
    chromatin, shape = read_chromatin(experiment), elongation(experiment)
    size = experiment.size()
    if chromatin is None or shape is None or size is None or not {"y_um", "x_um"} <= set(experiment.cells):
        return None
    dividing = (chromatin.condensation > 0.9) & (shape > 1.3)
    if gated := gated_ph3(experiment):
        dividing |= gated.positive()
    has_ploidy = dna_content(experiment).resolved[experiment.sample]
    half = (chromatin.content > np.where(has_ploidy, 1.5, 1.1)) & (chromatin.content < 2.7)
    rows = np.flatnonzero(dividing & half & (chromatin.size < 0.9) & experiment.usable)
    ordinary = size[rows] / chromatin.size[rows]
    diameter = (
        np.cbrt(6 * ordinary / np.pi) if "volume_um3" in experiment.cells else np.sqrt(4 * ordinary / np.pi)
    )
    first, second = _mutual_neighbours(experiment, rows, diameter)
    alike = np.abs(np.log(chromatin.content[first] / chromatin.content[second])) < np.log(_MOST_UNEQUAL)
    first, second = first[alike], second[alike]
    if not len(first):
        return None
    stands_for = np.arange(len(experiment))
    stands_for[second] = first
    paired = np.zeros(len(experiment), bool)
    paired[first] = paired[second] = True

    def rule(calls: Calls, nudge: float) -> None:
        calls.assign(paired, Phase.M, "one of two matching mitotic masses, side by side", 0.8)
        calls.join(stands_for)

    return rule


def _mutual_neighbours(experiment: Experiment, rows: Rows, diameter: Floats) -> tuple[Rows, Rows]:
    from scipy.spatial import KDTree

    if len(rows) < 2:
        return rows[:0], rows[:0]
    cells = experiment.cells.iloc[rows]
    places = np.nan_to_num(cells[cells.columns.intersection(["z_um", "y_um", "x_um"])].to_numpy(float))
    field = pd.factorize(cells["field"])[0] if "field" in cells else np.zeros(len(rows))
    # Two more axes put each field and sample out of the others' reach.
    places = np.column_stack([places, 1e6 * field, 1e6 * experiment.sample[rows]])
    distance, nearest = (found[:, 1] for found in np.array(KDTree(places).query(places, k=2)))
    nearest, own = nearest.astype(np.intp), np.arange(len(rows))
    paired = (nearest[nearest] == own) & (own < nearest) & (distance < _FURTHEST_DIAMETERS * diameter)
    return rows[paired], rows[nearest[paired]]
