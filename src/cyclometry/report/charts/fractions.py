"""Stacked fractions: of phases, and of the stages of mitosis."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cyclometry.report.charts.parts import WIDTH, by_phase, data, layer, names, number, rows, tips
from cyclometry.report.figure import Figure, Spec
from cyclometry.report.palette import MUTED, colour_of, ink_on
from cyclometry.report.view import View
from cyclometry.report.wording import several
from cyclometry.statistics.dunnett import Numbers
from cyclometry.vocabulary import Phase

MOST_BARS = 48
MOST_COLUMNS = 1536
_CLICK = "Click a fraction to see its cells."
_UNSTAGED = "M"


def overview(view: View) -> Iterator[Figure]:
    """By arm where there are replicates, and otherwise by sample."""
    if view.phases and len(view.arms) <= MOST_COLUMNS:
        shares = {phase: view.column(phase) for phase in view.phases}
        if view.is_pooled:
            caption = f"Means over replicates, without failed samples. {_CLICK}"
            yield Figure("fractions", "Cell-cycle fractions", caption, _by_arm(view, shares, "phase"))
        else:
            yield Figure(
                "fractions", "Cell-cycle fractions", _sample_caption(view), _by_sample(view, shares, "phase")
            )


def each_sample(view: View) -> Iterator[Figure]:
    if view.phases and view.is_pooled and len(view.names) <= MOST_COLUMNS:
        shares = {phase: view.column(phase) for phase in view.phases}
        yield Figure(
            "fractions-by-sample",
            "Fractions in each sample",
            _sample_caption(view),
            _by_sample(view, shares, "phase"),
        )


def stages(view: View) -> Iterator[Figure]:
    if view.stages and len(view.arms) <= MOST_COLUMNS:
        shares = {stage: view.column(stage) for stage in view.stages}
        unstaged = view.column(Phase.M) - np.nansum(list(shares.values()), axis=0)
        caption = f"As a share of all cells, so that each bar's length is the mitotic index. {_CLICK}"
        if np.nansum(unstaged) > 1e-9:
            shares[_UNSTAGED] = unstaged
            caption += " Grey is mitosis that could not be staged."
        chart = (_by_arm if view.is_pooled else _by_sample)(view, shares, "stage")
        yield Figure("stages", "Stages of mitosis", caption, chart)


def _sample_caption(view: View) -> str:
    return f"{'Pale bars are failed samples. ' * ('failed' in view.verdicts)}{_CLICK}"


def _by_arm(view: View, shares: Mapping[str, Numbers], kind: str) -> Spec:
    labels, kept = list(view.arms), view.verdicts != "failed"
    unit = view.study.unit or "image"
    counts = [len(set(view.study.units[members[kept[members]]])) for members in view.arms.values()]
    sides = [several(count, unit) if count else "failed" for count in counts]
    pooled = {name: view.by_arm(values) for name, values in shares.items()}
    return _stacked(labels, pooled, kind, sides, arm=labels, strength=1)


def _by_sample(view: View, shares: Mapping[str, Numbers], kind: str) -> Spec:
    order = view.order
    sides = [
        " · ".join([several(cells, "cell") if cells >= 0 else "not analysed", *[verdict] * (verdict != "ok")])
        for cells, verdict in zip(view.column("cells")[order], view.verdicts[order], strict=True)
    ]
    ordered = {name: values[order] for name, values in shares.items()}
    strength = np.where(view.verdicts[order] == "failed", 0.3, 1)
    return _stacked(
        list(view.labels[order]), ordered, kind, sides, sample=view.names[order], strength=strength
    )


def _stacked(
    labels: list[str], shares: Mapping[str, Numbers], kind: str, sides: Sequence[str], **more: object
) -> Spec:
    """Bars with their numbers while each has room for a label, and thin columns beyond that."""
    values = np.nan_to_num(list(shares.values()))
    ends = values.cumsum(axis=0)
    shown = ["unstaged" if kind == "stage" and name == _UNSTAGED else name for name in shares]
    records = [
        record
        for name, share, end in zip(shown, values, ends, strict=True)
        for record in rows(
            name=labels, **{kind: name}, share=share, start=end - share, end=end, of=sides, **more
        )
        if record["share"]
    ]
    scale = {"domain": [0, 1]} if kind == "phase" else {"nice": True}
    along = number("start", "Share of cells", scale, format="~%", tickCount=5)
    common = {
        "color": by_phase(shown, kind),
        "opacity": {"field": "strength", "type": "quantitative", "scale": None},
        "tooltip": tips("name", kind, "of", share=".1%"),
    }
    bar = {"type": "bar", "cursor": "pointer"}
    if len(labels) > MOST_BARS:
        across = names("name", labels, labelOverlap=True, labelSeparation=6, labelAngle=-90, labelLimit=150)
        across["scale"]["paddingInner"] = 0.15 if len(labels) < 200 else 0
        columns = layer(bar, x=across, y=along, y2={"field": "end"}, **common)
        return {"data": data(records), "width": WIDTH - 70, "height": 240, **columns}

    width = WIDTH - 150 - min(260, 7 * max(map(len, labels)))
    down = names("name", labels)
    down["scale"]["paddingInner"] = 0.18
    roomy = [
        {
            "name": each["name"],
            "share": each["share"],
            "middle": each["end"] - each["share"] / 2,
            "ink": ink_on(colour_of(each[kind])),
        }
        for each in records
        if each["share"] / max(ends.max(), 1e-9) * width > 34 and each["strength"] == 1
    ]
    figures = layer(
        {"type": "text"},
        y=down,
        x={"field": "middle", "type": "quantitative"},
        text={"field": "share", "format": ".0%" if kind == "phase" else ".1%"},
        color={"field": "ink", "type": "nominal", "scale": None},
    )
    side = layer(
        {"type": "text", "align": "left", "dx": 8, "color": MUTED},
        y=down,
        x={"value": width},
        text={"field": "of"},
    )
    return {
        "width": width,
        "height": len(labels) * (34 if len(labels) < 5 else 22 if len(labels) < 21 else 18),
        "layer": [
            {"data": data(records), **layer(bar, y=down, x=along, x2={"field": "end"}, **common)},
            {"data": data(roomy), **figures},
            {"data": data(rows(name=labels, of=sides)), **side},
        ],
    }
