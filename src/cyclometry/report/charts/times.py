"""Time courses: each animal's mean with one SD over its positions, and each position by itself."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cyclometry.report.charts.parts import (
    by_phase,
    by_series,
    data,
    layer,
    number,
    only,
    panel_grid,
    panels,
    rows,
    tips,
)
from cyclometry.report.figure import Figure, Spec
from cyclometry.report.view import View
from cyclometry.statistics.readouts import DENSITY, PHENOTYPES
from cyclometry.statistics.time_course import FEWEST_CELLS, FEWEST_MITOSES, series_of, shown_readouts

_MOST_SERIES = 24


def time_courses(view: View) -> Iterator[Figure]:
    table = view.table("time_course")
    if table.empty:
        return
    series = series_of(view.study)[:_MOST_SERIES]
    names = {
        each.family.within: " · ".join(
            filter(None, (each.family.within, each.treatment * (each.treatment not in each.family.within)))
        )
        or "All samples"
        for each in series
    }
    table = table[table["series"].isin(list(names))]
    table = table.assign(panel=table["series"].map(names))
    unit = series[0].family.unit or "image"
    label = {"d": "Day", "": "Time"}.get(view.study.time_unit, f"Time ({view.study.time_unit})")
    x = number(
        "time",
        label,
        {"nice": False, "padding": 10, "zero": False},
        tickCount=6,
        tickMinStep=float(np.diff(np.unique(table["time"])).min(initial=1)),
    )

    readouts = [each for each in shown_readouts(view.study, series) if each.name in view.phases]
    records = _means(table[table["measure"].isin(view.phases)], "mean")
    for each in series:
        members = each.family.rows
        for readout in readouts:
            records += rows(
                panel=names[each.family.within],
                kind="position",
                phase=readout.name,
                sample=view.names[members],
                position=each.family.units,
                time=view.study.times[members],
                value=readout.values[members],
            )
    if readouts and any(record["value"] is not None for record in records):
        columns, width = panel_grid(len(series), 3, 620, 24)
        y = number("value", "Share of cells", format="~%", tickCount=5, grid=True)
        colour = by_phase([each.name for each in readouts])
        trace = layer(
            {"type": "line", "opacity": 0.35, "strokeWidth": 1},
            x=x,
            y=y,
            color=colour,
            detail={"field": "position"},
        )
        dots = layer(
            {"type": "circle", "size": 18, "opacity": 0.5, "cursor": "pointer"},
            x=x,
            y=y,
            color=colour,
            tooltip=tips("sample", "phase", value=".1%"),
        )
        spec = {
            "width": width,
            "height": 220,
            "layer": [only("position", trace, dots), _mean_layers(x, y, colour, records)],
        }
        caption = (
            f"Mean and one SD over {unit}s; each {unit} is a faint line. "
            f"A time with under {FEWEST_CELLS} cells in all is not shown."
        )
        yield Figure("time-course", "Fractions over time", caption, panels(records, spec, columns))
    if (table["measure"] == view.study.readouts[-1].name).any():
        yield _others(view, table, list(names.values()), x, unit)


def _others(view: View, table: pd.DataFrame, series: list[str], x: Spec, unit: str) -> Figure:
    count = view.study.readouts[-1].name
    counts = table[table["measure"] == count]
    per = (
        "Cells per 256 × 256 × 80 µm"
        if count == DENSITY
        else "Cells per mm²"
        if "cells_per_mm2" in view.samples
        else "Cells per field"
    )
    parts = [
        (count.capitalize(), per, ",.0f", _means(counts, "mean")),
        (f"{count.capitalize()}, relative", "Of the start", "~%", _means(counts, "relative")),
    ]
    for name, words in PHENOTYPES.items():
        if records := _means(table[table["measure"] == name], "mean"):
            parts.append((name.capitalize(), words.capitalize(), "~%", records))
    columns, width = panel_grid(len(parts), 4, 300, 66)
    charts = [
        {
            "title": title,
            "data": data(records),
            "width": width,
            "height": 170,
            **_mean_layers(
                x,
                number("value", axis, format=how, tickCount=4, grid=True),
                by_series("panel", series),
                records,
            ),
        }
        for title, axis, how, records in parts
        if any(record["value"] is not None for record in records)
    ]
    caption = f"Mean and one SD over {unit}s." + f" Misalignment needs {FEWEST_MITOSES} mitoses in a day." * (
        "misaligned" in {*table["measure"]}
    )
    title = f"{count.capitalize()}{' and phenotypes' * (len(parts) > 2)} over time"
    return Figure("time-course-density", title, caption, {"concat": charts, "columns": columns})


def _means(table: pd.DataFrame, column: str) -> list[Spec]:
    value = table[column]
    sd = table["sd"] * (value / table["mean"].where(table["mean"] > 0))
    return rows(
        panel=table["panel"],
        kind="mean",
        phase=table["measure"],
        time=table["time"],
        value=value,
        low=(value - sd).clip(lower=0),
        high=value + sd,
        n=table["n"],
    )


def _mean_layers(x: Spec, y: Spec, colour: Spec, records: list[Spec]) -> Spec:
    bars = layer(
        {"type": "rule", "strokeWidth": 1.2}, x=x, y=y | {"field": "low"}, y2={"field": "high"}, color=colour
    )
    tooltip = tips("panel", "n", value=".3~g")
    return only(
        "mean",
        *[bars] * any(record.get("low") is not None for record in records),
        layer({"type": "line", "strokeWidth": 2.2}, x=x, y=y, color=colour),
        layer({"type": "circle", "size": 44, "opacity": 1}, x=x, y=y, color=colour, tooltip=tooltip),
    )
