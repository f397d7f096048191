"""What whole runs find on a real plate and a real tumour stack."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

from benchmarks.datasets import TUMOUR_SPACING_UM, run_plate, run_tumour
from benchmarks.printing import print_table

_AUTHORS_COUNTS = {"G1": 132, "G1/S": 51, "S/G2": 37, "M": 40}
"""From the program of Chittajallu et al. 2015, on the same stack."""
_LABELLED_WIDTH_PX = 256
_NEARLY_EMPTY_WELL = "A04"
_MITOTIC_WELLS = ("A21", "A22", "B19")


def report_plate(data, methods):
    _report("The ht29 plate", run_plate, _plate_figures, data, methods)


def report_tumour(data, methods):
    _report("The tumour stack", run_tumour, _tumour_figures, data, methods)


def _report(title, run, figures, data, methods):
    columns = {}
    for method in methods:
        with TemporaryDirectory() as folder:
            columns[f"`{method}`"] = figures(data, run(data, Path(folder, "results"), segmenter=method))
    print_table(title, ["", *columns], pd.DataFrame(columns).itertuples())


def _counted(cells):
    return cells[cells["excluded"].isna() | (cells["excluded"] == "")]


def _plate_figures(data, results):
    cells, samples = results.cells, results.samples.set_index("sample")
    theirs = pd.read_csv(data / "ht29-plate" / "platemap.csv", index_col="well")["cellprofiler_nuclei"]
    ours = cells.loc[~cells["touches_border"], "sample"].map(samples["well"]).value_counts()
    ratios = ours.reindex(theirs.index, fill_value=0) / theirs

    dna = _counted(cells).groupby(["field", "cell"])["dna_content"].sum()
    (g1, g1_width), (g2, _) = _peak(dna, 1.5, 2.7), _peak(dna, 3.2, 5.0)
    wells = samples.set_index("well")
    alike = ratios.between(0.9, 1.2)
    empty = wells.loc[_NEARLY_EMPTY_WELL]
    ranks = wells["M"].rank(ascending=False, method="max")
    return {
        "wells with 0.9 to 1.2 times CellProfiler's nuclei": f"{alike.sum()} of {len(ratios)}",
        "nuclei over CellProfiler's, median well": f"{ratios.median():.2f}",
        "4N peak over 2N peak": f"{g2 / g1:.2f}",
        "G1 CV": f"{g1_width / g1:.1%}",
        f"rank in mitotic index of {', '.join(_MITOTIC_WELLS)}": ", ".join(
            f"{ranks[well]:.0f}" for well in _MITOTIC_WELLS
        ),
        f"verdict on the nearly empty {_NEARLY_EMPTY_WELL}": f"{empty['verdict']}: {empty['reasons']}",
    }


def _peak(dna, low, high):
    """Centre and width of a Gaussian fitted near the mode, whatever phase the run gave the cells."""
    counts, edges = np.histogram(dna, np.linspace(0, 6, 151))
    centres = (edges[:-1] + edges[1:]) / 2
    mode = centres[np.argmax(np.convolve(counts, np.ones(3), "same") * (centres > low) * (centres < high))]
    near = np.abs(centres / mode - 1) < 0.13

    def gaussian(x, height, centre, width):
        return height * np.exp(-0.5 * ((x - centre) / width) ** 2)

    (_, centre, width), _ = curve_fit(gaussian, centres[near], counts[near], (counts[near].max(), mode, 0.1))
    return centre, abs(width)


def _tumour_figures(data, results):
    cells, sample = results.cells, results.samples.iloc[0]
    authors = pd.Series(_AUTHORS_COUNTS) / sum(_AUTHORS_COUNTS.values())
    ours = sample.reindex(authors.index, fill_value=0).astype(float)

    points = pd.read_csv(data / "tumour" / "model_labelled.csv")
    labels = results.labels(cells["field"].iloc[0])
    label = pd.Series(labels[points["z"], points["y"], points["x"]])
    alone = (label > 0) & ~label.duplicated(keep=False)
    sure = points["sure"] == "yes"

    in_half = cells[cells["x_um"] < _LABELLED_WIDTH_PX * TUMOUR_SPACING_UM[2]]
    # The points include cells on the border, so those count here too.
    found = in_half.loc[~in_half["excluded"].isin(["debris", "fragment"]), "cell"].nunique()
    agrees = label.map(cells.set_index("label")["phase"].astype(str)) == points["state"]
    return {
        "cells counted (authors: 260)": str(sample["cells"]),
        **{f"{phase} (authors: {share:.0%})": f"{ours[phase]:.1%}" for phase, share in authors.items()},
        "largest difference, in points": f"{100 * (ours - authors).abs().max():.1f}",
        f"sure model-labelled cells alone in one nucleus, of {sure.sum()}": f"{alone[sure].mean():.1%}",
        "sure model-labelled cells given the same state": f"{agrees[sure].mean():.1%}",
        f"cells in the labelled half, over its {len(points)} points": f"{found / len(points):.2f}",
        "the same for all objects, fragments and debris too": f"{len(in_half) / len(points):.2f}",
    }
