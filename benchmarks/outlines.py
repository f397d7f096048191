"""How well nuclei are outlined, against masks and classes that people made."""

from functools import partial

import numpy as np
import pandas as pd

import cyclometry
from benchmarks.datasets import OUTLINE_SPACINGS_UM, read_image
from benchmarks.peers import skimage_script
from benchmarks.printing import print_table
from cyclometry.learning.scores import overlaps, pooled_f1

_MITOTIC_CLASSES = ["Prometaphase", "Metaphase", "MetaphaseAlignment", "ADCCM", "Anaphase"]
_SCRIPT_SMOOTHING = {"embryos": 1 / 8}
"""In diameters, where the script did better on the train split than with its own default."""
_MITOCHECK_SPACING_UM = (0.645, 0.645)


def report_outlines(data, methods, names, split):
    sets = {name: _read_set(data / name, split) for name in names}

    def row(title, segment, dimensions=(2, 3)):
        cells = [title]
        for name, pairs in sets.items():
            if len(OUTLINE_SPACINGS_UM[name]) not in dimensions:
                cells.append("")
                continue
            tables = [overlaps(truth, segment(name, image, truth)) for image, truth in pairs]
            cells.append(f"{pooled_f1(tables, 0.5):.3f}")
        return cells

    def rows():
        for method in methods:
            yield row(f"cyclometry `{method}`", partial(_ours, method))
        yield row("scikit-image, Otsu and distance", _script_by_distance)
        yield row("scikit-image, blob seeds", _script_by_blobs, (3,))

    header = ["F1", *(f"`{name}` ({len(pairs)} images)" for name, pairs in sets.items())]
    print_table(f"F1 at IoU above 0.5, pooled over the {split} split", header, rows())


def report_mitoses(data, methods, split):
    table = pd.read_csv(data / "mitocheck" / "labels.csv")
    chosen = (table["split"] == split) & table["class"].isin(_MITOTIC_CLASSES)
    crops = np.load(data / "mitocheck" / "crops.npz")["dna"][chosen]
    classes = table.loc[chosen, "class"].to_numpy()

    def row(method):
        found = np.array([_has_centre(crop, method) for crop in crops])
        by_class = [f"{found[classes == name].sum()} of {sum(classes == name)}" for name in _MITOTIC_CLASSES]
        return [f"`{method}`", f"{found.mean():.1%}", *by_class]

    title = f"Mitotic mitocheck crops of the {split} split with an object at their centre"
    print_table(title, ["", f"all {len(crops)}", *_MITOTIC_CLASSES], map(row, methods))


def _has_centre(crop, method):
    labels = cyclometry.segment(crop, spacing_um=_MITOCHECK_SPACING_UM, method=method)
    return labels[crop.shape[0] // 2, crop.shape[1] // 2] > 0


def _ours(method, name, image, _truth):
    return cyclometry.segment(image, spacing_um=OUTLINE_SPACINGS_UM[name], method=method)


def _script_by_distance(name, image, truth):
    spacing_um = OUTLINE_SPACINGS_UM[name]
    tuned = {"smoothing": _SCRIPT_SMOOTHING[name]} if name in _SCRIPT_SMOOTHING else {}
    return skimage_script.segment_by_distance(image, spacing_um, _median_diameter(truth, spacing_um), **tuned)


def _script_by_blobs(name, image, truth):
    spacing_um = OUTLINE_SPACINGS_UM[name]
    return skimage_script.segment_by_blobs(image, spacing_um, _median_diameter(truth, spacing_um))


def _median_diameter(labels, spacing_um):
    size = np.median(np.unique(labels[labels > 0], return_counts=True)[1]) * np.prod(spacing_um)
    return np.sqrt(4 * size / np.pi) if labels.ndim == 2 else np.cbrt(6 * size / np.pi)


def _read_set(folder, split):
    listing = pd.read_csv(folder / "images.csv", dtype={"file": str})
    return [
        (_read(folder / "images", stem), _read(folder / "labels", stem).astype(np.int32))
        for stem in listing.loc[listing["split"] == split, "file"]
    ]


def _read(folder, stem):
    (path,) = folder.glob(f"{stem}.*")
    return read_image(path)
