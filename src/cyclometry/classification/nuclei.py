"""The ordinary nucleus of each batch, against which sizes and shapes are judged."""

import numpy as np

from cyclometry.classification.dna_content import dna_content
from cyclometry.classification.experiment import Experiment, Floats, Rows, once
from cyclometry.classification.histograms import finite


@once
def ordinary_rows(experiment: Experiment) -> dict[str, Rows]:
    """By batch: its 2N nuclei, which cannot be clumps; or all its nuclei, where those are too few."""
    content = dna_content(experiment).values
    chosen = {}
    for batch in experiment.batches:
        rows = experiment.survey(batch.samples)
        two_n = rows[np.abs(content[rows] - 2) < 0.4]
        chosen[batch.name] = two_n if len(two_n) >= max(20, 0.05 * len(rows)) else rows
    return chosen


def relative(experiment: Experiment, values: Floats) -> Floats:
    """Each row's value over the median of its batch's ordinary nuclei."""
    typical = experiment.per_sample()
    for batch in experiment.batches:
        ordinary = finite(values[ordinary_rows(experiment)[batch.name]])
        if len(ordinary) and np.median(ordinary) > 0:
            typical[batch.samples] = np.median(ordinary)
    return np.asarray(values / typical[experiment.sample])


def elongation(experiment: Experiment) -> Floats | None:
    length, width = experiment.column("length_um"), experiment.column("width_um")
    return None if length is None or width is None else length / np.where(width > 0, width, np.nan)
