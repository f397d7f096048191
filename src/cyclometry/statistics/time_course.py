"""Following a treatment over days, within one animal and across its positions (Chittajallu et al. 2015)."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cyclometry.statistics.comparisons import Columns, Family, compare, fit_replicates, replicates_of
from cyclometry.statistics.contrasts import Codes, fit_slope, t_below, t_reach
from cyclometry.statistics.readouts import Readout
from cyclometry.statistics.study import Study, codes_of, joined, split_by

FEWEST_CELLS = 100
FEWEST_MITOSES = 9
COLUMNS = ["series", "treatment", "time", "measure", "n", "mean", "sd", "relative"]


@dataclass(frozen=True)
class Series:
    """One animal, or the wells of one condition, over time."""

    treatment: str
    family: Family
    """The reference is every time up to 0, which is before the drug, or else the first."""


def series_of(study: Study) -> list[Series]:
    dosage = np.array(
        [
            f"{dose:g} {unit}".strip() if dose > 0 else ""
            for dose, unit in zip(study.doses, study.dose_units, strict=True)
        ],
        object,
    )
    treatments = joined([study.groups, dosage], " ")
    by_subject = all(study.subjects) and not all(study.wells)
    lines = [study.cell_lines] if len(set(study.cell_lines)) > 1 else []
    names = study.subjects if by_subject else joined([treatments, *lines], ", ")
    unit, units = study.unit, study.units
    if by_subject or (unit is None and all(study.positions)):
        places = np.where(study.positions == "", study.names, study.positions)
        unit, units = "position", codes_of(places)
    found = []
    for name, rows in split_by(names, np.isfinite(study.times)).items():
        times = study.times[rows]
        if len(np.unique(times)) > 1:
            start = 0.0 if times.min() <= 0 < times.max() else times.min()
            later = np.unique(times[times > start])
            groups = np.where(times > start, 1 + np.searchsorted(later, times), 0)
            labels = [study.time_name(time) for time in (times[times <= start].max(), *later)]
            family = Family(name, labels, rows, groups, unit, units[rows], units[rows])
            found.append(Series(treatments[rows[times.argmax()]], family))
    return found


def shown_readouts(study: Study, series: list[Series]) -> list[Readout]:
    """The readouts without the days that have too few cells, or too few mitoses, for a share to mean much."""
    days = [
        each.family.rows[study.times[each.family.rows] == time]
        for each in series
        for time in np.unique(study.times[each.family.rows])
    ]
    cells = study.readouts[-1].counted

    def shown(readout: Readout) -> Readout:
        values = readout.values.copy()
        for rows in [] if readout.is_count else days:
            few_mitoses = readout.name == "misaligned" and np.nansum(readout.counted[rows]) < FEWEST_MITOSES
            if few_mitoses or np.nansum(cells[rows]) < FEWEST_CELLS:
                values[rows] = np.nan
        return replace(readout, values=values)

    return [shown(readout) for readout in study.readouts]


def summarise_series(study: Study, series: list[Series]) -> pd.DataFrame:
    """The mean and SD over positions; phenotypes pool their positions. `relative` is to the mean before the drug."""
    rows = []
    for readout in shown_readouts(study, series):
        for each in series:
            family = each.family
            kept = np.isfinite(readout.values[family.rows])
            before = readout.values[family.rows[kept & (family.groups == 0)]]
            baseline = before.mean() if readout.is_count and before.sum() > 0 else np.nan
            for time in np.unique(study.times[family.rows[kept]]):
                day = family.rows[kept & (study.times[family.rows] == time)]
                values = readout.values[day]
                pooled = readout.name in ("misaligned", "multinucleated") and readout.counted[day].sum() > 0
                mean = np.average(values, weights=readout.counted[day] if pooled else None)
                sd = values.std(ddof=1) if len(day) > 1 else np.nan
                rows.append(
                    (family.within, each.treatment, time, readout.name, len(day), mean, sd, mean / baseline)
                )
    return pd.DataFrame(rows, columns=COLUMNS)


def compare_times(study: Study, series: list[Series]) -> list[Columns]:
    """Each time against the start; then whether cell number falls, and whether multinucleation rises."""
    readouts = shown_readouts(study, series)
    families = [each.family for each in series]
    trends = [_falling(study, family, readouts[-1]) for family in families]
    trends += [
        _rising(family, each) for each in readouts if each.name == "multinucleated" for family in families
    ]
    tested = sum(np.isfinite(trend["p_value"]) for trend in trends)
    for trend in trends:
        trend["p_adjusted"] = np.minimum(trend["p_value"] * tested, 1)
    return [*compare("time", families, readouts), *trends]


def _falling(study: Study, family: Family, readout: Readout) -> Columns:
    kept = np.isfinite(readout.values[family.rows])
    rows, units = family.rows[kept], family.units[kept]
    followed = len(np.unique(units)) < len(units)
    blocks: Codes = units if followed else np.zeros(len(rows), np.intp)
    replicates = replicates_of(family, readout)
    sizes = np.bincount(replicates.groups, minlength=len(family.names))
    fit = fit_slope(study.times[rows], readout.values[rows], blocks)
    replicated = family.unit is not None and sizes.max() > 1 and fit.error > 0
    reach = t_reach(fit.df) * fit.error if replicated else np.nan
    return _trend(
        family, readout, "falls", sizes.max(), fit.slope, reach, fit.p_falling() if replicated else np.nan
    ) | {"treatment": f"per {'day' if study.time_unit == 'd' else study.time_unit or 'unit of time'}"}


def _rising(family: Family, readout: Readout) -> Columns:
    """The last time against the start."""
    ends = np.isin(family.groups, (0, len(family.names) - 1))
    pair = replace(
        family,
        rows=family.rows[ends],
        groups=np.minimum(family.groups[ends], 1),
        units=family.units[ends],
        blocks=family.blocks[ends],
    )
    fit, (error,) = fit_replicates(replicates_of(pair, readout), 2)
    (rise,) = fit.differences
    replicated = family.unit is not None and fit.sizes.min() > 1 and error > 0
    reach, p = (t_reach(fit.df) * error, t_below(-rise / error, fit.df)) if replicated else (np.nan, np.nan)
    return _trend(family, readout, "rises", fit.sizes[1], rise, reach, p) | {"treatment": family.names[-1]}


def _trend(
    family: Family, readout: Readout, way: str, n: int, change: float, reach: float, p: float
) -> Columns:
    return {
        "question": way,
        "within": family.within,
        "control": family.names[0],
        "measure": readout.name,
        "unit": family.unit or "image",
        "n": n,
        "n_control": n,
        "difference": change,
        "low": change - reach,
        "high": change + reach,
        "p_value": p,
        "note": "one-sided t-test" if np.isfinite(p) else "no replicates",
    }
