"""What each treatment did: differences from control with their intervals, and a screen's ranking."""

from collections.abc import Iterator

import numpy as np

from cyclometry.report.charts.parts import (
    WIDTH,
    by_phase,
    data,
    layer,
    names,
    number,
    panel_grid,
    panels,
    rows,
    tips,
)
from cyclometry.report.figure import Figure, Spec
from cyclometry.report.palette import MUTED, colour_of
from cyclometry.report.view import View
from cyclometry.report.wording import COUNTS, p_value
from cyclometry.statistics.readouts import CYCLE
from cyclometry.statistics.screens import HIT_Z

_MOST_ROWS = 48
_MOST_RANKED = 1536


def differences(view: View) -> Iterator[Figure]:
    table = view.table("comparisons")
    if table.empty or (table := table[table["question"] == "treatment"]).empty:
        return
    table = table.assign(name=(table["treatment"] + ", " + table["within"]).str.removesuffix(", "))
    caption = "Fractions in percentage points; cell number in per cent of the control."
    if table["p_value"].notna().any():
        caption += " Lines are Dunnett's 95% intervals. Filled dots are significant after correction for all measures."
    if table["name"].nunique() > _MOST_ROWS:
        sizes = table["difference"].where(~table["measure"].isin(COUNTS)).abs().groupby(table["name"]).max()
        table = table[table["name"].isin(sizes.nlargest(_MOST_ROWS).index)]
        caption += f" These are the {_MOST_ROWS} treatments with the largest changes."
    notable = table["measure"].isin([*CYCLE, *COUNTS]) | table["significant"].astype(bool)
    labels, measures = list(table["name"].unique()), list(table["measure"].unique())
    measures = [measure for measure in measures if notable[table["measure"] == measure].any()]
    # Beyond seven panels there is no room for an axis, and the table has the rest.
    measures = [each for each in measures if each not in view.stages or len(measures) <= 7][-7:]
    width = min(200, (WIDTH - 30 - min(260, 7 * max(map(len, labels)))) // len(measures) - 20)
    reach = (
        100
        * table.loc[
            table["measure"].isin(measures) & ~table["measure"].isin(COUNTS), ["difference", "low", "high"]
        ]
    )
    # One scale for all fractions, or a change of 2 points would look like one of 30.
    shared = {"domain": [bound(np.nan_to_num(reach), initial=0).item() for bound in (np.min, np.max)]}
    charts: list[Spec] = []
    for measure in measures:
        part = table[table["measure"] == measure]
        scale = 100 / part["control_mean"].where(part["control_mean"] > 0) if measure in COUNTS else 100
        records = rows(
            name=part["name"],
            phase=measure if measure in view.phases else None,
            **{column: part[column] * scale for column in ("difference", "low", "high")},
            p=[p_value(p) for p in part["p_adjusted"]],
            fill=np.where(part["significant"], colour_of(measure), "white"),
        )
        charts.append(
            {
                "title": measure,
                "width": width,
                "height": (20 if len(labels) > 3 else 28) * len(labels),
                **_forest(records, labels, measure, {} if measure in COUNTS else shared, not charts),
            }
        )
    yield Figure("differences", "Difference from control", caption, {"hconcat": charts, "spacing": 20})


def ranking(view: View) -> Iterator[Figure]:
    table = view.table("hits")
    if table.empty or len(view.names) > _MOST_RANKED:
        return
    label_of = dict(zip(view.names, view.labels, strict=True))
    measures = [
        each.name for each in view.study.readouts if each.name in {*table["measure"]} - {*view.stages}
    ]
    records = []
    for measure in measures:
        part = table[table["measure"] == measure].sort_values("robust_z")
        records += rows(
            panel=measure,
            kind="sample",
            sample=part["sample"],
            name=part["sample"].map(label_of),
            phase=measure if measure in view.phases else None,
            rank=range(1, len(part) + 1),
            z=part["robust_z"],
        )
        records += rows(panel=measure, kind="limit", z=[-HIT_Z, HIT_Z])
    columns, width = panel_grid(len(measures), 4, 260, 20)
    y = number("z", "Robust z-score", tickCount=5)
    dots = layer(
        {"type": "circle", "size": 32, "cursor": "pointer"},
        "sample",
        x={"field": "rank", "type": "quantitative", "axis": None, "scale": {"nice": False, "padding": 8}},
        y=y,
        color=by_phase(measures, "panel", legend=False),
        opacity={"condition": {"test": f"abs(datum.z) >= {HIT_Z}", "value": 1}, "value": 0.35},
        tooltip=tips("name", z="+.1f"),
    )
    limits = layer({"type": "rule", "color": MUTED, "strokeDash": [3, 3]}, "limit", y=y)
    caption = (
        "Samples in order of their distance from the plate's median. "
        f"Beyond ±{HIT_Z:g} is a hit, to be confirmed with replicates."
    )
    yield Figure(
        "hits",
        "Samples that stand out",
        caption,
        panels(records, {"width": width, "height": 140, "layer": [limits, dots]}, columns),
    )


def _forest(records: list[Spec], labels: list[str], measure: str, scale: Spec, with_labels: bool) -> Spec:
    y = names("name", labels, labels=with_labels, grid=True, gridColor="#f1f3f5")
    x = number(
        "difference", "%" if measure in COUNTS else "points", scale | {"padding": 6}, tickCount=3, format="~f"
    )
    colour = colour_of(measure)
    interval = layer(
        {"type": "rule", "color": colour, "strokeWidth": 1.5},
        y=y,
        x=x | {"field": "low"},
        x2={"field": "high"},
    )
    dot = layer(
        {"type": "point", "size": 48, "stroke": colour, "strokeWidth": 1.5, "opacity": 1},
        y=y,
        x=x,
        fill={"field": "fill", "type": "nominal", "scale": None},
        tooltip=tips("name", "p", difference="+.1f", low="+.1f", high="+.1f"),
    )
    zero = {"data": data([{"difference": 0}]), **layer({"type": "rule", "color": "#b4bcc5"}, x=x)}
    has_intervals = any(record["low"] is not None for record in records)
    return {"data": data(records), "layer": [zero, *[interval] * has_intervals, dot]}
