"""Faults of division in each sample: misaligned chromosomes, several nuclei, micronuclei."""

import numpy as np
import pandas as pd

from cyclometry.classification.calls import Called
from cyclometry.statistics.counting import counted_rows

_FROM = {"misaligned": "misaligned", "multinucleated": "multinucleated", "micronucleated": "micronuclei"}


def summarise_phenotypes(called: Called) -> pd.DataFrame:
    """By sample, each one's share of the cells in which it could be judged, and their number as `<name>_of`."""
    counted, count = counted_rows(called.cells), len(called.samples)
    columns: dict[str, object] = {}
    for name, source in _FROM.items():
        if source in called.cells:
            values = called.cells[source].to_numpy(float, na_value=np.nan)
            judged = counted & ~np.isnan(values)
            if judged.any():
                total, hits = (
                    np.bincount(called.sample_numbers[rows], minlength=count)
                    for rows in (judged, judged & (values > 0))
                )
                columns |= {name: hits / np.where(total > 0, total, np.nan), f"{name}_of": total}
    return pd.DataFrame(columns, index=pd.Index(called.samples["sample"], name="sample"))
