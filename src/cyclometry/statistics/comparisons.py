"""Each treatment against its controls, with the well, position or animal as the unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cyclometry.statistics.contrasts import Codes, Contrasts, contrast, means_by
from cyclometry.statistics.dunnett import ALPHA, Numbers, dunnett_p, dunnett_reach, holm
from cyclometry.statistics.readouts import Readout
from cyclometry.statistics.study import Study, codes_of, split_by

COLUMNS = [
    *("question", "within", "treatment", "control", "measure", "unit", "n", "n_control"),
    *("mean", "control_mean", "difference", "low", "high", "ratio", "gate_shift"),
    *("p_value", "p_adjusted", "significant", "note"),
]
Columns = dict[str, Any]


@dataclass(frozen=True)
class Family:
    """Groups that are tested against one reference, which is the first. The arrays go with `rows`."""

    within: str
    names: list[str]
    rows: Codes
    groups: Codes
    unit: str | None
    units: Codes
    blocks: Codes


@dataclass(frozen=True)
class Replicates:
    """One entry for each unit in each group: the mean of its samples."""

    groups: Codes
    blocks: Codes
    values: Numbers
    tested: Numbers
    counting_variance: Numbers
    gate_shift: Numbers


def treatment_families(study: Study) -> list[Family]:
    # The same animal or the same numbered repeat under several treatments is a block, as a plate is.
    blocks = study.units if study.unit in ("subject", "replicate") else codes_of(study.plates)
    families = []
    for within, rows in split_by(study.strata, study.control | (study.conditions != "")).items():
        treated = ~study.control[rows]
        if treated.any() and not treated.all():
            order = rows[treated][np.argsort(np.nan_to_num(study.doses[rows[treated]]), kind="stable")]
            order = order[np.argsort(codes_of(study.groups)[order], kind="stable")]
            number = {name: place + 1 for place, name in enumerate(dict.fromkeys(study.conditions[order]))}
            groups = np.where(treated, [number.get(name, 0) for name in study.conditions[rows]], 0)
            names = [study.control_name(rows), *number]
            families.append(Family(within, names, rows, groups, study.unit, study.units[rows], blocks[rows]))
    return families


def compare(question: str, families: Sequence[Family], readouts: Sequence[Readout]) -> list[Columns]:
    """Dunnett across the groups of a family, Holm across readouts, and Bonferroni across families."""
    blocks_of_rows = [[_against_reference(family, readout) for readout in readouts] for family in families]
    tested = sum(any(np.isfinite(each["p_value"]).any() for each in block) for block in blocks_of_rows)
    weights = np.array([readout.weight for readout in readouts])
    for block in blocks_of_rows:
        adjusted = holm(np.column_stack([each["p_value"] for each in block]), weights)
        for each, p in zip(block, adjusted.T, strict=True):
            each.update(question=question, p_adjusted=np.minimum(p * tested, 1))
    return [each for block in blocks_of_rows for each in block]


def as_table(blocks: Sequence[Columns]) -> pd.DataFrame:
    """Join blocks of rows, each a mapping of columns to one value or to one for each treatment."""
    if not blocks:
        return pd.DataFrame(columns=COLUMNS)
    sizes = [np.size(block["treatment"]) for block in blocks]
    columns = {
        name: np.concatenate(
            [
                np.broadcast_to(block.get(name, np.nan), size)
                for block, size in zip(blocks, sizes, strict=True)
            ]
        )
        for name in COLUMNS
    }
    return pd.DataFrame(columns | {"significant": columns["p_adjusted"] < ALPHA})


def replicates_of(family: Family, readout: Readout) -> Replicates:
    kept = np.isfinite(readout.values[family.rows])
    rows = family.rows[kept]
    keys = family.groups[kept] * (family.units.max() + 1) + family.units[kept]
    _, first, unit = np.unique(keys, return_index=True, return_inverse=True)
    tested, variance = readout.tested()
    return Replicates(
        groups=family.groups[kept][first],
        blocks=family.blocks[kept][first],
        values=means_by(unit, readout.values[rows]),
        tested=means_by(unit, tested[rows]),
        counting_variance=means_by(unit, variance[rows]) / np.bincount(unit),
        gate_shift=means_by(unit, np.nan_to_num(readout.gate_shift[rows])),
    )


def fit_replicates(replicates: Replicates, count: int) -> tuple[Contrasts, Numbers]:
    """The contrasts and their standard errors. Blocks are dropped if no group shares one with the reference."""
    fit = contrast(replicates.tested, replicates.groups, count, replicates.blocks)
    if np.isnan(fit.differences).all():
        fit = contrast(replicates.tested, replicates.groups, count)
    counting = means_by(replicates.groups, replicates.counting_variance, count) / np.maximum(fit.sizes, 1)
    # A few wells can agree by chance, but they cannot be surer than the cells counted in them.
    return fit, np.maximum(fit.cautious_errors(), np.sqrt(counting[0] + counting[1:]))


def _against_reference(family: Family, readout: Readout) -> Columns:
    count, replicates = len(family.names), replicates_of(family, readout)
    fit, errors = fit_replicates(replicates, count)
    means, tested_means, shifts = (
        means_by(replicates.groups, values, count)
        for values in (replicates.values, replicates.tested, replicates.gate_shift)
    )
    replicated = (fit.sizes[1:] > 1) & (fit.sizes[0] > 1) & (fit.df > 0) & (family.unit is not None)
    testable = replicated & np.isfinite(fit.differences) & (errors > 0)
    p, reach = np.full(count - 1, np.nan), np.full(count - 1, np.nan)
    if testable.any():
        loadings = fit.loadings(testable)
        p[testable] = dunnett_p(fit.differences[testable] / errors[testable], loadings, fit.df)
        reach[testable] = dunnett_reach(loadings, fit.df) * errors[testable]
    difference, low, high = (
        fit.differences + side * reach if side else fit.differences for side in (0, -1, 1)
    )
    if readout.is_count:
        root = tested_means[0]
        scale = means[0] / root**2 if root > 0 else 1.0
        difference, low, high = (
            scale * np.maximum(root + each, 0) ** 2 - means[0] for each in (difference, low, high)
        )
    notes = np.select(
        [(fit.sizes[1:] == 0) | (fit.sizes[0] == 0), np.isnan(fit.differences), ~replicated],
        ["no sample to compare", "no control shares its plate, subject or replicate", "no replicates"],
        "",
    )
    return {
        "within": family.within,
        "treatment": family.names[1:],
        "control": family.names[0],
        "measure": readout.name,
        "unit": family.unit or "image",
        "n": fit.sizes[1:],
        "n_control": fit.sizes[0],
        "mean": means[1:],
        "control_mean": means[0],
        "difference": difference,
        "low": low,
        "high": high,
        "ratio": 1 + difference / means[0] if means[0] > 0 else np.nan,
        "gate_shift": np.maximum(shifts[1:], shifts[0]),
        "p_value": p,
        "note": notes,
    }
