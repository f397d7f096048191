"""DNA histograms with their gates and the Dean-Jett-Fox fit."""

from collections.abc import Iterator

import numpy as np

from cyclometry.report.charts.parts import by_phase, chooser, data, number, panel_grid, panels, plain
from cyclometry.report.figure import Figure, Spec
from cyclometry.report.palette import INK, MUTED
from cyclometry.report.view import View
from cyclometry.results.answers import HISTOGRAMS
from cyclometry.statistics.contrasts import Codes
from cyclometry.statistics.histogram_model import PARTS

MOST_PANELS = 36
_MOST_CHOICES = 1536
_CURVES = ("observed", "fitted", *PARTS)
_CAPTION = "Grey: cells. Dashes: the gates. Line and colours: the Dean-Jett-Fox fit and its parts."


def dna_axis(title: str | None = "DNA content") -> Spec:
    scale = {"type": "log", "domain": [1, 8], "nice": False}
    return number("dna", title, scale, values=[1, 2, 4, 8], labelExpr="datum.value + 'N'")


def dna_gates(view: View) -> dict[str, list[float]]:
    """By sample."""
    table = view.table(HISTOGRAMS)
    by_batch: dict[str, list[float]] = {}
    for gate in view.results.gates:
        if gate.unit == "N":
            by_batch.setdefault(gate.scope, []).append(gate.value)
    if table.empty:
        return {}
    firsts = table.drop_duplicates("sample")
    return {
        name: by_batch.get(batch, []) for name, batch in zip(firsts["sample"], firsts["batch"], strict=True)
    }


def histograms(view: View) -> Iterator[Figure]:
    table = view.table(HISTOGRAMS)
    if table.empty:
        return
    gates = dna_gates(view)
    place_of = {name: place for place, name in enumerate(gates)}
    curves = table[list(_CURVES)].to_numpy().reshape(len(gates), -1, len(_CURVES))
    bins = {"name": "bins", "value": plain(table["dna_content"].to_numpy()[: curves.shape[1]])}

    def record(panel: str, members: Codes) -> list[Spec]:
        known = [name for name in view.names[members] if name in gates]
        if not known:
            return []
        each = curves[[place_of[name] for name in known]]
        fitted = np.isfinite(each[:, 0, 1])
        # Samples too small to fit stay out of a pool that has others, so that the line matches the cells.
        total = np.nansum(each[fitted] if fitted.any() else each, axis=0).round(1)
        shown = _CURVES if fitted.any() else _CURVES[:1]
        columns = {
            name: total[:, place].tolist() if name in shown else [] for place, name in enumerate(_CURVES)
        }
        alike = [gates[name] for name in known if len(gates[name]) == len(gates[known[0]])]
        return [{"panel": panel, "gates": plain(np.median(alike, axis=0)), **columns}]

    if len(view.arms) <= MOST_PANELS:
        records = [each for name, members in view.arms.items() for each in record(name, members)]
        columns, width = panel_grid(len(records), 5, 420, 20)
        chart = panels(
            records, _histogram(width, int(np.clip(0.55 * width, 90, 200)), len(records) <= 3), columns
        )
        chart["resolve"]["scale"] = {"y": "independent"}
        caption = _CAPTION + " Replicates are pooled." * view.is_pooled
        yield Figure("dna-histograms", "DNA content", caption, chart | {"params": [bins]})
    if view.is_pooled or len(view.arms) > MOST_PANELS:
        records = [
            each for row in view.order[:_MOST_CHOICES] for each in record(view.labels[row], np.array([row]))
        ]
        if records:
            menu = chooser("Sample", [each["panel"] for each in records], "panel")
            chart = {
                "data": data(records),
                **menu,
                "params": [*menu["params"], bins],
                **_histogram(560, 190, True),
            }
            yield Figure("dna-histogram-by-sample", "DNA content of one sample", _CAPTION, chart)


def _histogram(width: int, height: int, with_axes: bool) -> Spec:
    spread = [{"calculate": "bins", "as": "dna"}, {"flatten": ["dna", *_CURVES]}]
    x = dna_axis("DNA content" if with_axes else None)

    def y(field: str) -> Spec:
        encoding = number(field, "Cells", tickCount=4) | {"stack": None}
        return encoding if with_axes else encoding | {"axis": None}

    return {
        "width": width,
        "height": height,
        "layer": [
            {
                "transform": spread,
                "mark": {"type": "area", "interpolate": "step", "color": "#d3d8de", "clip": True},
                "encoding": {"x": x, "y": y("observed")},
            },
            {
                "transform": [*spread, {"fold": list(PARTS), "as": ["part", "cells"]}],
                "mark": {"type": "area", "opacity": 0.6, "clip": True},
                "encoding": {"x": x, "y": y("cells"), "color": by_phase(PARTS, "part")},
            },
            {
                "transform": spread,
                "mark": {"type": "line", "color": INK, "strokeWidth": 1.2, "clip": True},
                "encoding": {"x": x, "y": y("fitted")},
            },
            {
                "transform": [{"flatten": ["gates"], "as": ["dna"]}],
                "mark": {"type": "rule", "color": MUTED, "strokeDash": [3, 3], "clip": True},
                "encoding": {"x": x},
            },
        ],
    }
