"""The tables that a results folder has only when the experiment calls for them."""

import pandas as pd

from cyclometry.results.audit import AUDIT_TABLES
from cyclometry.results.opened import Results
from cyclometry.results.record import RunRecord
from cyclometry.statistics import analysis
from cyclometry.statistics.study import Study, group_column, plan_study

HISTOGRAMS, MARKERS, DEPTH = "dna_histograms", "markers", "depth"
FURTHER_TABLES = (*analysis.TABLES, HISTOGRAMS, MARKERS, DEPTH, *AUDIT_TABLES)


def further_table(results: Results, name: str) -> pd.DataFrame:
    """Without rows or columns if the folder does not have it."""
    return results.table(name) if (results.folder / f"{name}.parquet").is_file() else pd.DataFrame()


def study_of(samples: pd.DataFrame, record: RunRecord) -> Study:
    settings = record.settings
    column = group_column(map(str, samples.columns), settings.group_by, settings.control)
    named_by_file = set(samples["sample"]) <= {field.sample for field in record.fields}
    return plan_study(samples, column, bare_images=record.source == "images" and named_by_file)
