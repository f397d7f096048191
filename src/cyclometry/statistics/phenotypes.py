"""Faults of division in each sample: misaligned chromosomes, several nuclei, micronuclei."""

import numpy as np

from cyclometry.classification.calls import Called
from cyclometry.statistics.counting import count, counted_rows, share
from cyclometry.vocabulary import Phase

_FROM = {"misaligned": "misaligned", "multinucleated": "multinucleated", "micronucleated": "micronuclei"}
# As Chittajallu et al. 2015 count them in tumours.
_IN_TISSUE = {"misaligned": Phase.M, "multinucleated": Phase.G1}


def summarise_phenotypes(called: Called) -> dict[str, object]:
    """By sample, each one's share of the cells in which it could be judged, and their number as `<name>_of`."""
    cells, counted = called.cells, counted_rows(called.cells)
    is_tissue = "volume_um3" in cells or "geminin_over_gate" in cells
    columns: dict[str, object] = {}
    for name, source in _FROM.items():
        if source not in cells:
            continue
        values = cells[source].to_numpy(np.float32, na_value=np.nan)
        judged = counted & ~np.isnan(values)
        if is_tissue and name in _IN_TISSUE:
            judged &= (cells["phase"] == _IN_TISSUE[name]).to_numpy()
            # A ball of chromosomes that the stack cuts through looks like a plate, and a cell can lose a nucleus.
            if "touches_z" in cells:
                judged &= ~cells["touches_z"].to_numpy(bool, na_value=False)
        elif not judged.any():
            continue
        total = count(called, judged)
        columns |= {name: share(count(called, judged & (values > 0)), total), f"{name}_of": total}
    return columns
