"""The groups of rows that were lit alike: each stack, or in 2D each sample."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cyclometry.classification.experiment import Experiment, Floats, Rows, once
from cyclometry.classification.fading import Depths, survey_depths
from cyclometry.vocabulary import CHROMATIN_ROLES


@dataclass(frozen=True)
class Stack:
    sample: int
    rows: Rows
    depths: Depths


def chromatin_role(experiment: Experiment) -> str | None:
    """The channel that shows every nucleus, if there is one."""
    return next((role for role in (*CHROMATIN_ROLES, "nuclei") if f"{role}_mean" in experiment.cells), None)


def positions_um(experiment: Experiment) -> Floats | None:
    """(z, y, x) by row, or None unless the rows come from volumes."""
    axes = [values for axis in "zyx" if (values := experiment.column(f"{axis}_um")) is not None]
    if len(axes) < 3 or not np.isfinite(axes).all() or not axes[0].any():
        return None
    return np.stack(axes, axis=1)


@once
def stacks(experiment: Experiment) -> list[Stack]:
    positions = positions_um(experiment)
    role = chromatin_role(experiment)
    chromatin = experiment.column(f"{role}_core", f"{role}_mean")
    keys = pd.DataFrame({"sample": experiment.sample})
    if positions is not None and "field" in experiment.cells:
        keys["field"] = pd.factorize(experiment.cells["field"])[0]
    found = []
    for members in keys.groupby(list(keys.columns)).indices.values():
        rows = np.asarray(members, np.intp)
        depths = survey_depths(
            len(rows),
            None if positions is None else positions[rows],
            None if chromatin is None else chromatin[rows],
            experiment.usable[rows],
        )
        found.append(Stack(int(experiment.sample[rows[0]]), rows, depths))
    return found


@once
def chromatin_brightness(experiment: Experiment) -> Floats | None:
    """Each nucleus's chromatin, relative to the typical nucleus at its place."""
    role = chromatin_role(experiment)
    brightness = experiment.column(f"{role}_core", f"{role}_mean")
    if brightness is not None:
        for stack in stacks(experiment):
            brightness[stack.rows] /= stack.depths.expected(stack.depths.chromatin)
    return brightness
