"""Every figure, by the section that it belongs to. A new chart is one function, and one entry here."""

from collections.abc import Callable, Iterable

from cyclometry.report import montage, outlines
from cyclometry.report.charts import decisions, dna, doses, effects, fractions, markers, plates, times
from cyclometry.report.figure import Figure
from cyclometry.report.view import View
from cyclometry.results.opened import Results

SECTIONS: dict[str, tuple[Callable[[View], Iterable[Figure]], ...]] = {
    "Findings": (fractions.overview,),
    "Dose response": (doses.dose_curves,),
    "Time course": (times.time_courses,),
    "Comparisons": (effects.differences, effects.ranking),
    "Samples": (plates.plate_maps, fractions.each_sample),
    "Gates": (dna.histograms, markers.marker_plots, decisions.decision_tree),
    "Mitosis": (effects.mitotic_index, fractions.stages, montage.stage_examples),
    "Markers": (markers.further_markers,),
    "Cells": (montage.examples, montage.montages),
    "Quality": (outlines.outline_pictures,),
}


def figures_by_section(view: View) -> dict[str, list[Figure]]:
    return {name: [figure for make in makers for figure in make(view)] for name, makers in SECTIONS.items()}


def figures(results: Results) -> dict[str, Figure]:
    """The report's figures by name. Each shows in a notebook, and has `save` for SVG, PDF and PNG."""
    return {
        figure.name: figure for section in figures_by_section(View(results)).values() for figure in section
    }
