"""Mitosis and death from condensed chromatin: much DNA in little space.

The rule is strict, since mitoses are so few that a small rate of false ones would double their count. It
misses prophase and loosely packed prometaphase, so without a mitotic marker M is a lower bound.
"""

from dataclasses import dataclass

import numpy as np

from cyclometry.classification.assay import Calls, Rule, sureness
from cyclometry.classification.dna_content import dna_content
from cyclometry.classification.dna_totals import dna_totals
from cyclometry.classification.experiment import Experiment, Floats, Mask, once
from cyclometry.classification.histograms import finite
from cyclometry.classification.markers import negative_peaks, read_marker
from cyclometry.classification.nuclei import elongation, relative
from cyclometry.classification.ph3 import gated_ph3
from cyclometry.classification.stacks import positions_um, stacks
from cyclometry.classification.thresholds import FEWEST_VALUES, negative_peak
from cyclometry.vocabulary import CHROMATIN_ROLES, Phase, Role

_LEAST_DENSITY = 1.8
_SDS_ABOVE_INTERPHASE = 3.0
# Knowing that a nucleus is 4N is evidence in itself, so with ploidy the gate need be no higher than this.
_MOST_DENSITY_AT_4N = 2.5
_PLAUSIBLE_FACTOR = 1.05
# Where pH3 marks the other condensed cells, one without it must be this much denser still.
_AGAINST_PH3 = 1.25
_FEWEST_CONDENSED = 5


@dataclass(frozen=True)
class Chromatin:
    condensation: Floats
    """Each row's density over the gate, above which chromatin counts as condensed."""
    content: Floats
    """DNA in N; without ploidy, a rough guess that takes the median nucleus for 2.4N."""
    size: Floats
    """Over that of an ordinary nucleus."""


@once
def read_chromatin(experiment: Experiment) -> Chromatin | None:
    size = experiment.size()
    total = experiment.column(*(f"{role}_total" for role in (*CHROMATIN_ROLES, "nuclei")))
    # Another tool's outlines may shrink onto whatever is bright, so its areas are no evidence of mitosis.
    if size is None or total is None or "length_um" not in experiment.cells:
        return None
    totals, ploidy = dna_totals(experiment), dna_content(experiment)
    if totals is not None and totals.light is not None:
        total = total / totals.light
    for stack in stacks(experiment) if positions_um(experiment) is not None else ():
        total[stack.rows] /= stack.depths.expected(stack.depths.chromatin)
    amount = np.where(ploidy.resolved[experiment.sample], ploidy.values, total)
    amount, size = (np.where(values > 0, values, np.nan) for values in (amount, size))
    if (saturated := experiment.column("dna_saturated")) is not None:
        # Clipping takes most from the densest chromatin: about a fifth, when two thirds of it are clipped.
        amount = amount * (1 + 0.5 * np.nan_to_num(saturated) ** 2)
    density = np.log2(amount / size)

    interphase, gate = experiment.per_sample(), experiment.per_sample()
    for batch in experiment.batches:
        values = finite(density[experiment.survey(batch.samples)])
        if len(values) < FEWEST_VALUES:
            continue
        # The lowest peak and not the median, since most cells of an arrested sample can be mitotic.
        peaks = (
            negative_peak(values)
            if batch.name in ploidy.anchors
            else negative_peaks(experiment, batch, density)
        )
        interphase[batch.samples], spread = peaks
        highest = _MOST_DENSITY_AT_4N if batch.name in ploidy.anchors else 16
        gate[batch.samples] = experiment.gates.settle(
            "condensed",
            batch.name,
            np.clip(2 ** (_SDS_ABOVE_INTERPHASE * spread), _LEAST_DENSITY, highest),
            unit="times the density of interphase chromatin",
            how=f"{_SDS_ABOVE_INTERPHASE:g} SDs above interphase, within {_LEAST_DENSITY:g} to {highest:g}",
            portable=True,
        )
    density = np.exp2(density - interphase[experiment.sample])
    size = relative(experiment, size)
    content = np.where(ploidy.resolved[experiment.sample], amount, 2.4 * density * size)
    return Chromatin(density / np.maximum(gate, 1e-3)[experiment.sample], content, size)


def call_condensed(experiment: Experiment) -> Rule | None:
    chromatin = read_chromatin(experiment)
    if chromatin is None:
        return None
    has_ploidy = dna_content(experiment).resolved[experiment.sample]
    # A bright nucleus of ordinary size is more often well stained, or two lying one on the other.
    compact = chromatin.size < np.where(has_ploidy, 1.6, 0.85)
    four_n = (chromatin.content > 3) & (~has_ploidy | (chromatin.content < 5.2)) & compact
    condensation = np.where(four_n, chromatin.condensation, np.float32(0))
    if (shape := elongation(experiment)) is not None:
        # Rounded interphase nuclei can be dense, but they are never plates.
        condensation *= np.where(shape > 1.8, np.float32(1.15), np.float32(1))
    condensation /= np.where(_ph3_marks_mitoses(experiment, condensation > 1), _AGAINST_PH3, 1)[
        experiment.sample
    ]
    confidence = 0.8 * sureness(np.log(np.fmax(condensation, 1e-3)) / np.log(1.2))
    # With EdU, a cell that is copying its DNA is known not to be dividing.
    with_edu = read_marker(experiment, Role.EDU) is not None

    def rule(calls: Calls, nudge: float) -> None:
        condensed = (condensation > _PLAUSIBLE_FACTOR**nudge) & ~calls.are(Phase.M)
        if with_edu:
            condensed &= ~calls.are(Phase.S)
        calls.assign(condensed, Phase.M, "condensed chromatin", confidence)

    return rule


def _ph3_marks_mitoses(experiment: Experiment, condensed: Mask) -> Mask:
    """By sample: whether pH3 can be relied on. An Aurora B inhibitor wipes it out, but not mitosis."""
    gated = gated_ph3(experiment)
    if gated is None:
        experiment.notes.append(
            "With no mitotic marker, M counts only clearly condensed chromatin: a lower bound."
        )
        return np.zeros(len(experiment.samples), bool)
    marked = experiment.count(gated.positive() & experiment.usable)
    unmarked = experiment.count(condensed & ~gated.positive() & experiment.usable)
    many = unmarked >= np.maximum(_FEWEST_CONDENSED, 0.01 * experiment.count(experiment.usable))
    wiped_out = many & (unmarked > marked)
    experiment.flag(np.flatnonzero(wiped_out), "most condensed cells lack pH3, so M is a lower bound")
    return np.asarray(~wiped_out & (marked > 0))
