"""Dead cells: small, bright, short of DNA or rounded up at 2N, and sticky for antibodies."""

import numpy as np

from cyclometry.classification.assay import Calls, Rule
from cyclometry.classification.chromatin import read_chromatin
from cyclometry.classification.dna_content import dna_content
from cyclometry.classification.experiment import Experiment
from cyclometry.classification.nuclei import elongation
from cyclometry.classification.ph3 import gated_ph3
from cyclometry.vocabulary import Phase

_PLAUSIBLE_FACTOR = 1.05


def call_dead(experiment: Experiment) -> Rule | None:
    chromatin, shape = read_chromatin(experiment), elongation(experiment)
    if chromatin is None or shape is None:
        return None
    resolved = dna_content(experiment).resolved
    shrunken = resolved[experiment.sample] & (chromatin.size < 0.5)
    short_of_dna = shrunken & (chromatin.content < 1.5)
    # An anaphase mass is as small and as bright, but it is flat; and it has a twin, which is sought next.
    rounded = shrunken & (chromatin.content < 2.5) & (shape < 1.35)
    evidence = chromatin.condensation * np.where(short_of_dna, 1.2, rounded)
    gated, contact = gated_ph3(experiment), experiment.column("contact")
    if gated is not None and contact is not None:
        # Chromosomes that were outlined apart from the rest of their mitosis.
        evidence[gated.positive() & (contact > 0)] = 0

    def rule(calls: Calls, nudge: float) -> None:
        dead = evidence > _PLAUSIBLE_FACTOR**nudge
        calls.assign(dead, Phase.DEAD, "small, round and bright, with 2N DNA or less", 0.7, samples=resolved)

    return rule
