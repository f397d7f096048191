"""Fractions against depth, which show a signal that fades, and against distance from a spheroid's surface."""

from collections.abc import Iterator

import numpy as np

from cyclometry.report.charts.parts import by_phase, layer, number, panel_grid, panels, rows, tips
from cyclometry.report.figure import Figure
from cyclometry.report.view import View
from cyclometry.results.answers import DEPTH

_FEWEST_CELLS = 15
_MOST_PANELS = 20
_AXES = {
    "depth": (
        "Fractions against depth",
        "Depth (µm)",
        "The reporters are corrected for their fading with depth.",
    ),
    "surface": ("Fractions against distance from the surface", "From the surface (µm)", ""),
}


def depth_profiles(view: View) -> Iterator[Figure]:
    table = view.table(DEPTH)
    if table.empty:
        return
    arms = list(view.arms) if len(view.arms) <= _MOST_PANELS else ["All samples"] * len(view.arms)
    arm_of = dict(zip(view.names, view.arm_of_sample.tolist(), strict=True))
    for axis, (title, label, remark) in _AXES.items():
        bands: dict[tuple[str, float], dict[str, int]] = {}
        columns = (table[name].tolist() for name in ("axis", "sample", "depth_um", "phase", "cells"))
        for along, sample, depth_um, phase, cells in sorted(
            zip(*columns, strict=True), key=lambda row: arm_of[row[1]]
        ):
            if along == axis and phase in view.phases:
                counts = bands.setdefault((arms[arm_of[sample]], depth_um), dict.fromkeys(view.phases, 0))
                counts[phase] += cells
        records = []
        for (arm, depth_um), counts in bands.items():
            if (total := sum(counts.values())) >= _FEWEST_CELLS:
                shares = np.array(list(counts.values())) / total
                records += rows(panel=arm, depth=depth_um, phase=view.phases, share=shares, cells=total)
        if len({record["depth"] for record in records}) > 1:
            lines = layer(
                {"type": "line", "point": {"size": 36, "opacity": 1}},
                x=number("depth", label, {"zero": True}, tickCount=5),
                y=number("share", "Share of cells", format="~%", tickCount=4, grid=True),
                color=by_phase(view.phases),
                tooltip=tips("phase", "cells", share=".1%"),
            )
            count, width = panel_grid(len({record["panel"] for record in records}), 4, 420, 26)
            caption = f"Bands with under {_FEWEST_CELLS} cells are not shown. {remark}".strip()
            yield Figure(
                f"fractions-by-{axis}",
                title,
                caption,
                panels(records, {"width": width, "height": 160, **lines}, count),
            )
