"""The real crops that are labelled by stage, and their folds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

FOLDS = 4


@dataclass(frozen=True)
class CropSet:
    name: str
    pixel_um: float
    looks: dict[str, str]
    """Our class for each of the set's. Those that are missing are left out."""


_ODD_SHAPES = ("Binuclear", "Elongated", "Folded", "Grape", "Hole", "Large", "Polylobed", "SmallIrregular")
MITOCHECK = CropSet(
    "mitocheck",
    0.645,
    {
        **dict.fromkeys(("Interphase", *_ODD_SHAPES), "interphase"),
        **dict.fromkeys(("Prometaphase", "MetaphaseAlignment"), "prometaphase"),
        "Metaphase": "metaphase",
        "Anaphase": "anaphase",
        "Apoptosis": "dead",
    },
)
CELLCOGNITION = CropSet(
    "cellcognition",
    0.32,
    {
        **{name: name for name in ("interphase", "prophase", "prometaphase", "metaphase")},
        **dict.fromkeys(("early_anaphase", "late_anaphase"), "anaphase"),
        "telophase": "telophase",
        "apoptotic": "dead",
    },
)


def read_crops(data, crop_set):
    """The crops, and their table with `look` and `fold`. Fold 0 is the test split; no group is in two folds."""
    table = pd.read_csv(data / crop_set.name / "labels.csv")
    table["look"] = table["class"].map(crop_set.looks)
    train = table[table["split"] == "train"]
    shares = pd.crosstab(train["group"], train["class"], normalize="columns")
    filled = np.zeros((FOLDS - 1, shares.shape[1]))
    fold_of = {}
    # The largest groups first, each to the fold that has least of its classes so far.
    for group in shares.max(axis=1).sort_values(ascending=False, kind="stable").index:
        emptiest = int(np.argmin(filled @ shares.loc[group]))
        filled[emptiest] += shares.loc[group]
        fold_of[group] = 1 + emptiest
    table["fold"] = table["group"].map(fold_of).fillna(0).astype(int)
    return np.load(data / crop_set.name / "crops.npz")["dna"], table
