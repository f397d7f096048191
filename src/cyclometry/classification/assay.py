"""What an assay is, and the calls that it writes.

An assay is a function of the experiment. It finds its gates, once, and returns a rule; or None if its
channels are absent. The rule writes calls over those of the assays before it. It is run again with
`nudge` at -1 and +1, when it moves its gates by a plausible amount, so it must be quick and change
nothing but the calls.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cyclometry.classification.experiment import Experiment, Floats, Mask
from cyclometry.vocabulary import Exclusion, Phase, Stage

PHASES = list(Phase)
STAGES = list(Stage)
EXCLUSIONS = list(Exclusion)
_NONE = -1


class Calls:
    """One call per row, held as codes. With `explained` off, reasons and confidence are not kept."""

    def __init__(self, experiment: Experiment, *, explained: bool = True) -> None:
        rows = len(experiment)
        self._sample = experiment.sample
        self._explained = explained
        self._phase = np.full(rows, PHASES.index(Phase.UNCALLED), np.int8)
        self._stage = np.full(rows, _NONE, np.int8)
        self._excluded = np.full(rows, _NONE, np.int8)
        self._reasons = {"no channel tells this cell's phase": 0}
        self._reason = np.zeros(rows, np.int16)
        self._confidence = np.zeros(rows, np.float32)
        self._cell: NDArray[np.int64] | None = None
        self.possible = np.zeros((len(experiment.samples), len(PHASES)), bool)
        """The phases that each sample's data can show. The fraction of any other is left empty."""
        self.unseen_stages: set[Stage] = set()
        """Stages that the evidence mostly misses, whose fractions are left empty."""

    def assign(
        self,
        where: Mask,
        phase: Phase,
        reason: str,
        confidence: Floats | float,
        *,
        stage: Stage | None = None,
        samples: Mask | None = None,
    ) -> None:
        """Call the rows in `where`. `samples` names those in which this phase could have been seen."""
        self.possible[slice(None) if samples is None else samples, PHASES.index(phase)] = True
        rows = np.flatnonzero(where)
        self._phase[rows] = PHASES.index(phase)
        if self._explained:
            self._stage[rows] = _NONE if stage is None else STAGES.index(stage)
            self._reason[rows] = self._reasons.setdefault(reason, len(self._reasons))
            self._confidence[rows] = confidence[rows] if isinstance(confidence, np.ndarray) else confidence

    def retire(self, phase: Phase, samples: Mask | None = None) -> None:
        """Say that finer phases have taken the place of `phase`."""
        self.possible[slice(None) if samples is None else samples, PHASES.index(phase)] = False

    def exclude(self, where: Mask, why: Exclusion, reason: str | None = None) -> None:
        """Leave rows out of the fractions. With a `reason`, their phase is withdrawn as well."""
        self._excluded[where] = EXCLUSIONS.index(why)
        if reason is not None:
            self.assign(where, Phase.UNCALLED, reason, 0.0)

    def join(self, first_row: NDArray[np.integer]) -> None:
        """Group masses into cells: each row names the row that stands for its cell, often itself."""
        self._cell = first_row.astype(np.int64)

    def lead_others(self) -> Mask:
        """The rows that stand for a cell of several masses."""
        leading = np.zeros(len(self._phase), bool)
        if self._cell is not None:
            leading[self._cell[self._cell != np.arange(len(leading))]] = True
        return leading

    def are(self, *phases: Phase) -> Mask:
        found = np.zeros(len(self._phase), bool)
        for phase in phases:
            found |= self._phase == PHASES.index(phase)
        return found

    @property
    def confidence(self) -> Floats:
        return self._confidence

    def fractions(self) -> Floats:
        """The share of each sample's counted cells in each phase."""
        counted = self._excluded == _NONE
        if self._cell is not None:
            counted &= self._cell == np.arange(len(counted))
        # Rows that are not counted go to a spare column, which is quicker than selecting the others.
        width = len(PHASES) + 1
        slots = self._sample * width + np.where(counted, self._phase, np.int8(width - 1))
        counts = np.bincount(slots, minlength=len(self.possible) * width).reshape(-1, width)[:, :-1]
        return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))

    def _excluded_with_cell(self) -> NDArray[np.int8]:
        """A cell is inside the counting frame, or outside it, with all of its masses."""
        if self._cell is None:
            return self._excluded
        own = np.where(self._excluded == EXCLUSIONS.index(Exclusion.BORDER), np.int8(_NONE), self._excluded)
        return np.where(self._excluded[self._cell] == _NONE, own, self._excluded[self._cell])

    def columns(self) -> dict[str, Any]:
        # Every mass carries its cell's call.
        leader = slice(None) if self._cell is None else self._cell

        def words(codes: NDArray[np.integer], names: list[str]) -> "pd.Categorical[Any]":
            return pd.Categorical.from_codes(codes[leader], pd.Index(names, dtype=str), validate=False)

        return {
            "cell": 1 + (np.arange(len(self._phase)) if self._cell is None else self._cell),
            "phase": words(self._phase, [phase.value for phase in PHASES]),
            "stage": words(self._stage, [stage.value for stage in STAGES]),
            "confidence": self._confidence[leader],
            "reason": words(self._reason, list(self._reasons)),
            "excluded": words(self._excluded_with_cell(), [why.value for why in EXCLUSIONS]),
        }


Rule = Callable[[Calls, float], None]
Assay = Callable[[Experiment], Rule | None]


def sureness(distance: Floats) -> Floats:
    """One half on a gate, rising to one with the distance from it, in plausible moves of that gate."""
    return np.asarray(1 - np.exp(-np.abs(distance)) / 2, np.float32)
