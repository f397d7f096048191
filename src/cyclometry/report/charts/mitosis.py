"""The mitotic index with what it rests on, and faults of division."""

from collections.abc import Iterator

import numpy as np

from cyclometry.report.charts.parts import WIDTH, data, layer, names, number, rows, tips
from cyclometry.report.figure import Figure, Spec
from cyclometry.report.palette import MUTED, colour_of
from cyclometry.report.view import View
from cyclometry.statistics.dunnett import Numbers
from cyclometry.statistics.intervals import wilson
from cyclometry.statistics.readouts import PHENOTYPES
from cyclometry.statistics.time_course import FEWEST_MITOSES
from cyclometry.vocabulary import Phase

_MOST_ROWS = 48


def mitotic_index(view: View) -> Iterator[Figure]:
    if Phase.M in view.phases and len(view.arms) <= _MOST_ROWS:
        chart = _dots(view, view.column(Phase.M), view.column("cells"), "Share of cells", 620, Phase.M, True)
        title = (
            "Mitotic index"
            + ", estimated" * view.is_index_estimated
            + (f" from {view.evidence.kind}" if view.evidence else "")
        )
        yield Figure("mitotic-index", title, _caption(view), chart)


def phenotypes(view: View) -> Iterator[Figure]:
    shares = {
        name: np.where(view.column(f"{name}_of") >= FEWEST_MITOSES, view.column(name), np.nan)
        for name in PHENOTYPES
    }
    shown = [name for name, values in shares.items() if np.nansum(values[view.verdicts != "failed"]) > 0]
    if shown and len(view.arms) <= _MOST_ROWS:
        width = min(300, (WIDTH - min(260, 7 * max(map(len, view.arms)))) // len(shown) - 40)
        charts = [
            _dots(
                view,
                shares[name],
                view.column(f"{name}_of"),
                PHENOTYPES[name].capitalize(),
                width,
                None,
                name == shown[0],
            )
            for name in shown
        ]
        caption = f"{_caption(view)} A share of under {FEWEST_MITOSES} cells is not shown."
        yield Figure("phenotypes", "Faults of division", caption, {"hconcat": charts})


def _caption(view: View) -> str:
    return "Each dot is a sample." + " Lines are Wilson 95% intervals, which cover counting error only." * (
        not view.is_pooled
    )


def _dots(
    view: View, shares: Numbers, totals: Numbers, title: str, width: int, phase: str | None, with_labels: bool
) -> Spec:
    kept = (view.verdicts != "failed") & np.isfinite(shares)
    labels = list(view.arms)
    low, high = wilson(shares[kept] * totals[kept], totals[kept])
    arms = np.array(labels)[view.arm_of_sample[kept]]
    records = rows(name=arms, sample=view.names[kept], phase=phase, share=shares[kept], low=low, high=high)
    x, y = (
        number("share", title, format="~%", grid=True, tickCount=width // 90),
        names("name", labels, labels=with_labels),
    )
    colour = colour_of(phase) if phase else MUTED
    # An estimate is drawn hollow and dashed, so that it does not pass for a count.
    is_estimate = bool(phase) and view.is_index_estimated
    line = {"type": "rule", "color": colour, "strokeDash": [3, 2] if is_estimate else []}
    dot = {
        "type": "point",
        "size": 46,
        "stroke": colour,
        "fill": "white" if is_estimate else colour,
        "opacity": 0.8,
        "cursor": "pointer",
    }
    layers = [
        *[layer(line, x=x | {"field": "low"}, x2={"field": "high"}, y=y)] * (not view.is_pooled),
        layer(dot, x=x, y=y, tooltip=tips("sample", share=".1%", low=".1%", high=".1%")),
    ]
    return {
        "data": data(records),
        "width": width,
        "height": (18 if len(labels) > 4 else 30) * len(labels),
        "layer": layers,
    }
