"""All that is asked of the table of samples, as far as the experiment's design allows."""

import numpy as np
import pandas as pd

from cyclometry.statistics.comparisons import as_table, compare, treatment_families
from cyclometry.statistics.dose_response import fit_responses
from cyclometry.statistics.screens import check_plates, rank_hits
from cyclometry.statistics.study import Study
from cyclometry.statistics.time_course import compare_times, series_of, summarise_series

TABLES = ("comparisons", "dose_response", "time_course", "hits", "plate_checks")


def analyse(study: Study) -> dict[str, pd.DataFrame]:
    """Those of `TABLES` that have any rows."""
    if len(study.names) < 2:
        return {}
    series = series_of(study)
    blocks = compare("treatment", treatment_families(study), study.readouts)
    has_tests = any(np.isfinite(block["p_value"]).any() for block in blocks)
    tables = {
        "comparisons": as_table([*blocks, *compare_times(study, series)]),
        "dose_response": fit_responses(study),
        "time_course": summarise_series(study, series),
        "plate_checks": check_plates(study),
    }
    untested = sum(np.isnan(block["p_value"]).mean() for block in blocks) > len(blocks) / 2
    if (untested or not has_tests) and not series and tables["dose_response"].empty:
        tables["hits"] = rank_hits(study)
    return {name: table for name, table in tables.items() if len(table)}


def describe_tests(study: Study, comparisons: pd.DataFrame) -> str:
    """What the unit is; or why there is no p-value, and what would give one."""
    asked = comparisons[comparisons["question"].isin(["treatment", "time"])] if len(comparisons) else None
    if asked is not None and asked["p_value"].notna().any():
        tested = asked[asked["p_value"].notna()]
        units = dict(zip(tested["question"], tested["unit"], strict=True))
        purposes = {"treatment": "Treatments are compared", "time": "Times are compared within each series,"}
        return " ".join(
            f"{purposes[question]} with the {unit} as the unit." for question, unit in units.items()
        )
    if len(study.names) < 2:
        return "There is one sample, so nothing is compared and there is no p-value."
    if asked is None and not study.control.any():
        return (
            "There are no p-values, because no control is marked. Mark one in the sample sheet's control "
            "column, or with --control COLUMN=VALUE."
        )
    if asked is None:
        return (
            "There are no p-values, because no treatment has a control of the same cell line and time. Name "
            "the treatments in the sample sheet's treatment column, or choose another with --group-by."
        )
    if study.unit is None:
        return (
            "There are no p-values, because these images may be fields of one dish, and fields are not "
            "replicates. Say which belong together in a well, replicate or subject column of the sample sheet."
        )
    return (
        f"There are no p-values, because there are no replicates: a test needs at least two {asked['unit'].iloc[0]}s "
        "on each side. Fields of one well are not replicates, and neither are cells."
    )
