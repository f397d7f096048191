"""A curve for each drug's dose series: of cell number against control, and of each phase."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cyclometry.statistics.contrasts import Codes, means_by
from cyclometry.statistics.curves import FEWEST_DOSES, Curve, fit_curve
from cyclometry.statistics.dunnett import Numbers
from cyclometry.statistics.readouts import Readout
from cyclometry.statistics.study import Study, codes_of, joined, split_by

COLUMNS = [
    *("within", "treatment", "measure", "shape", "ec50", "ec50_low", "ec50_high", "dose_unit", "hill"),
    *("start", "end", "r_squared", "p_flat", "doses", "lowest_dose", "highest_dose", "n"),
]
# The least change over the whole series that counts as a response. Seeding alone moves cell number by a
# fifth from one side of a plate to the other, and doses are laid out from side to side.
_LEAST_COUNT_CHANGE = 0.25
_LEAST_POINTS = 0.02


@dataclass(frozen=True)
class Response:
    """One readout of one series: a point for each replicate, the controls at dose 0."""

    within: str
    treatment: str
    dose_unit: str
    readout: Readout
    doses: Numbers
    values: Numbers
    """Cell number is relative to the controls or, without any, to the lowest dose."""
    rows: Codes
    """A sample of each point."""

    def fit(self) -> Curve:
        if self.readout.is_count:
            return fit_curve(self.doses, self.values, _LEAST_COUNT_CHANGE)
        return fit_curve(self.doses, self.values, _LEAST_POINTS, ceiling=1)


def responses_of(study: Study) -> Iterator[Response]:
    dosed = np.isfinite(study.doses) & ~study.control & ~study.positive
    if not dosed.any():
        return
    untreated = study.control
    if not untreated.any():
        # Where no control is marked, a treatment that was only ever given at dose 0 is a vehicle.
        untreated = (study.doses == 0) & ~np.isin(study.groups, study.groups[study.doses > 0])
    times = study.time_names
    has_own_time = len(set(times[dosed])) > 1 and len(set(times[study.control])) == 1
    drugs = study.groups if study.group_column != "dose" else np.full(len(dosed), "", object)
    drugs = joined([drugs, times], " ") if has_own_time else drugs
    for within, in_stratum in split_by(study.strata).items():
        controls = in_stratum[untreated[in_stratum]]
        for drug, places in split_by(drugs[in_stratum], dosed[in_stratum]).items():
            for unit, alike in split_by(study.dose_units[in_stratum[places]]).items():
                rows = in_stratum[places[alike]]
                if np.count_nonzero(np.unique(study.doses[rows])) >= FEWEST_DOSES:
                    own = controls[np.isin(study.plates[controls], study.plates[rows])]
                    for readout in study.readouts:
                        points = _points(study, readout, rows, own if len(own) else controls)
                        yield Response(within, drug or "treatment", unit, readout, *points)


def fit_responses(study: Study) -> pd.DataFrame:
    """The table that is written as dose_response.csv. Only a sigmoid has an EC50."""
    rows = []
    for response in responses_of(study):
        curve, tried = response.fit(), np.unique(response.doses[response.doses > 0])
        row = {
            "within": response.within,
            "treatment": response.treatment,
            "measure": response.readout.name,
            "shape": curve.shape,
            "dose_unit": response.dose_unit,
            "r_squared": curve.r_squared,
            "p_flat": curve.p_flat,
            "doses": len(tried),
            "n": len(response.values),
        }
        if len(tried):
            row |= {"lowest_dose": tried[0], "highest_dose": tried[-1]}
        if curve.shape == "sigmoid":
            row |= {"ec50": curve.midpoint, "ec50_low": curve.low, "ec50_high": curve.high}
            row |= {"hill": curve.hill, "start": curve.start, "end": curve.end}
        rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS)


def _points(study: Study, readout: Readout, dosed: Codes, controls: Codes) -> tuple[Numbers, Numbers, Codes]:
    rows = np.concatenate([controls, dosed])
    rows = rows[np.isfinite(readout.values[rows])]
    doses, values = np.where(study.control[rows], 0, study.doses[rows]), readout.values[rows]
    if not len(rows):
        return doses, values, rows
    # Each plate is set against its own reference wells, where it has any.
    reference, plates = doses == doses.min(), codes_of(study.plates[rows])
    overall = values[reference].mean()
    own = np.nan_to_num(means_by(plates[reference], values[reference], plates.max() + 1), nan=overall)[plates]
    values = values / np.where(own > 0, own, np.nan) if readout.is_count else values - own + overall
    kept = np.isfinite(values)
    keys = np.column_stack([doses, study.units[rows]])[kept]
    _, first, point = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return doses[kept][first], means_by(point, values[kept]), rows[kept][first]
