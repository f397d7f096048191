"""One row per sample: its fractions, how sure they are, and its verdict."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cyclometry.classification.calls import Called
from cyclometry.statistics.counting import counted_rows, tally
from cyclometry.statistics.histogram_model import HistogramModel, fit_histograms
from cyclometry.statistics.intervals import wilson
from cyclometry.statistics.verdicts import field_counts, judge, unread
from cyclometry.vocabulary import Phase


def summarise(
    called: Called,
    samples: pd.DataFrame | None = None,
    fields: pd.DataFrame | None = None,
    model: HistogramModel | None = None,
) -> pd.DataFrame:
    """The table that is written as samples.csv.

    `samples` gives the sheet's columns, and any sample without rows. `fields` has the columns sample and
    problem, which is empty unless the field could not be analysed. `model` saves fitting the histograms again.
    """
    called = _with_every_sample(called, samples, fields)
    names = called.samples["sample"].tolist()
    counted = counted_rows(called.cells)
    counts = tally(called, "phase", counted)
    cells = counts.sum(axis=1)

    columns: dict[str, object] = {"cells": cells.astype("Int64").mask(unread(names, fields))}
    shown = called.possible.to_numpy() | (counts.to_numpy() > 0)
    for number, phase in enumerate(counts.columns):
        if counts[phase].any() or (shown[:, number].any() and phase != Phase.UNCALLED):
            total = cells.where(shown[:, number] | (phase == Phase.UNCALLED), 0)
            columns |= _fraction(phase, counts[phase], total)
            columns[f"{phase}_gate_shift"] = np.where(total > 0, called.gate_shift[phase], np.nan)
    stages = tally(called, "stage", counted)
    if stages.any(axis=None):
        for stage in stages.columns:
            columns |= _fraction(stage, stages[stage], cells * (stage not in called.unseen_stages))
    fitted = (model or fit_histograms(called)).fractions.reindex(names)
    if called.peaks["two_n"].notna().any():
        columns |= {f"model_{name}": values.to_numpy() for name, values in fitted.items()}
        columns |= {name: called.peaks[name].to_numpy() for name in ("g1_cv", "peak_ratio", "drift")}
    excluded = tally(called, "excluded", ~counted)
    columns |= {f"excluded_{why}": excluded[why] for why in excluded.columns if excluded[why].any()}

    results = pd.DataFrame(columns).join(judge(called, counts, fields, fitted))
    sheet = called.samples.rename(columns={name: f"sheet_{name}" for name in results.columns})
    return sheet.join(results)


def _fraction(name: str, hits: "pd.Series[int]", total: "pd.Series[int]") -> dict[str, object]:
    low, high = wilson(hits, total)
    return {name: hits / total.where(total > 0), f"{name}_low": low, f"{name}_high": high}


def _with_every_sample(called: Called, sheet: pd.DataFrame | None, fields: pd.DataFrame | None) -> Called:
    """Add the samples that have no rows: zero cells is a result, and a failed sample must show."""
    listed = [] if sheet is None else sheet["sample"].astype(str).tolist()
    names = list(dict.fromkeys([*called.samples["sample"], *listed, *field_counts(fields).index]))
    table = called.samples.set_index("sample").reindex(names)
    if sheet is not None:
        given = sheet.astype({"sample": str}).set_index("sample").reindex(names)
        table = given.join(table[table.columns.difference(given.columns)])
    return replace(
        called,
        samples=table.rename_axis("sample").reset_index(),
        peaks=called.peaks.reindex(names),
        possible=called.possible.reindex(names, fill_value=False),
        gate_shift=called.gate_shift.reindex(names, fill_value=0.0),
    )
