"""The table of what each label really is."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cyclometry.image import Labels, Values
from cyclometry.settings import Sensor
from cyclometry.simulation.grid import Grid
from cyclometry.simulation.markers import reporter_phase
from cyclometry.simulation.painting import PlacedCell

_DESCRIPTION = {
    "cell": int,
    "kind": str,
    "phase": str,
    "stage": str,
    "reporter_phase": str,
    "dna_content": float,
    "lobed": bool,
    "multinucleated": bool,
    "misaligned": bool,
}


def tabulate(
    labels: Labels, cells: Sequence[PlacedCell], grid: Grid, sensor: Sensor
) -> tuple[Labels, pd.DataFrame]:
    """Describe the masses that can be seen, and renumber their labels to close the gaps."""
    table = _describe(cells, sensor)
    voxels = np.nonzero(labels)
    row_of_voxel = labels[voxels] - 1

    def summed(values: ArrayLike) -> Values:
        return np.bincount(row_of_voxel, values, minlength=len(table)).astype(float)

    sizes = summed(np.ones(len(row_of_voxel)))
    at_edge = [(index == 0) | (index == size - 1) for index, size in zip(voxels, grid.shape, strict=True)]
    for name, index, step_um in zip(("z_um", "y_um", "x_um"), voxels, grid.spacing_um, strict=True):
        table[name] = step_um * summed(index) / np.maximum(sizes, 1)
    table["touches_border"] = summed(at_edge[1] | at_edge[2]) > 0
    table["touches_z"] = (summed(at_edge[0]) > 0) & (not grid.flat)

    table = table[sizes > 0].reset_index(drop=True)
    table.insert(0, "label", np.arange(1, len(table) + 1))
    table["cell"] = pd.factorize(table["cell"])[0] + 1
    renumbered = np.concatenate([[0], np.cumsum(sizes > 0)]).astype(np.int32)
    return renumbered[labels], table


def true_fractions(truth: pd.DataFrame, column: str = "phase") -> dict[str, float]:
    """The share of cells, not of masses, with each value of a column of one scene's truth."""
    shares = truth.drop_duplicates("cell")[column].value_counts(normalize=True)
    return {str(name): float(share) for name, share in shares.items()}


def _describe(cells: Sequence[PlacedCell], sensor: Sensor) -> pd.DataFrame:
    rows = [
        (
            2 * number + mass.daughter,
            mass.kind,
            str(cell.state.phase),
            str(cell.state.stage or ""),
            str(reporter_phase(cell.state, sensor)),
            mass.dna_content,
            cell.state.lobed and not cell.state.multinucleated,
            cell.state.multinucleated,
            cell.state.misaligned,
        )
        for number, cell in enumerate(cells)
        for mass in cell.anatomy.masses
    ]
    return pd.DataFrame(rows, columns=list(_DESCRIPTION)).astype(_DESCRIPTION)
