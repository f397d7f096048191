"""What a person's answers about a sample of cells say about the calls, and the fractions corrected for it.

The audit gives the chance of each call for each true class. That is a property of the gates, and carries
over from one sample to another; the share of a call that is right does not, since it follows how common
each class is. So each sample's fractions are those that best explain its calls under the audited error
rates (Saerens et al. 2002). Intervals come from a Bayesian bootstrap of the audit and of the counts.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cyclometry.statistics.dunnett import Numbers
from cyclometry.statistics.intervals import wilson
from cyclometry.vocabulary import NOT_ONE_CELL, Phase, Stage

ALL, ALL_SAMPLES, NOT_A_CELL = "all", "all samples", "not one cell"
FEWEST_ANSWERS = 20
_DRAWS, _ROUNDS = 600, 60
_SAMPLES_AT_ONCE = 32
_TAILS = (0.025, 0.975)
_PLAUSIBLE_LOG_CHANGE = 1.2
_COARSE_SHARE = 0.1
"""When more answers than this say only `interphase`, the audit is of interphase against the rest."""
_NOT_INTERPHASE = (Phase.M, Phase.DEAD, Phase.UNCALLED, NOT_A_CELL)
_JOINT_CALLS = {
    Phase.S_G2: (Phase.S, Phase.STALLED_S, Phase.G2),
    Phase.G2_M: (Phase.G2, Phase.M),
    Phase.S_G2_M: (Phase.S, Phase.STALLED_S, Phase.G2, Phase.M, Phase.S_G2, Phase.G2_M),
}
_CLASS_OF: dict[str, str] = {
    **{phase.value: phase.value for phase in Phase if phase != Phase.UNCALLED},
    **dict.fromkeys(Stage, Phase.M.value),
    **dict.fromkeys(NOT_ONE_CELL, NOT_A_CELL),
}


@dataclass(frozen=True)
class Audit:
    accuracy: pd.DataFrame
    """By call, and last for all: cells audited, unclear and agreed, the accuracy, and the answers given."""
    fractions: pd.DataFrame
    """By sample and phase: the fraction as called, and as corrected, with its 95% interval."""


def share_out(sizes: NDArray[np.integer], total: int) -> NDArray[np.intp]:
    """How many cells of each call to draw: by the root of its size, which serves rare and common calls."""
    drawn = np.zeros(len(sizes), np.intp)
    for _ in range(min(total, int(sizes.sum()))):
        drawn[np.where(drawn < sizes, np.sqrt(sizes) / (drawn + 0.01), -1).argmax()] += 1
    return drawn


def audit_calls(counts: pd.DataFrame, answers: pd.DataFrame) -> Audit | None:
    """None while there are too few answers.

    `counts` has the cells of each sample (rows) and call (columns). `answers` has a row per cell: its `call`,
    the person's `answer`, and its `weight`, which is NaN for a cell that was labelled but not drawn at random.
    """
    counts, answers = _in_common_classes(counts.loc[:, counts.any()], answers)
    drawn = answers["weight"].notna()
    if (drawn & answers["answer"].notna()).sum() < FEWEST_ANSWERS:
        return None
    seen = {*counts.columns, *answers["answer"].dropna()} - {Phase.UNCALLED}
    classes = [str(name) for name in (*Phase, NOT_A_CELL) if name in seen]
    # Cells that were labelled before the draw stand for themselves, and the drawn ones for all the rest.
    rest = counts.sum(axis=None) - (~drawn).sum()
    answers = answers.assign(weight=answers["weight"] * rest / answers["weight"].sum())
    random = np.random.default_rng(0)
    truth = np.stack(
        [_truth_of(call, answers[answers["call"] == call], classes, random) for call in counts.columns], 1
    )
    joint = truth * (counts.sum() / counts.sum(axis=None)).to_numpy()[:, None]
    return Audit(
        _accuracy(counts, answers[drawn], classes, joint), _fractions(counts, classes, joint, random)
    )


def _in_common_classes(counts: pd.DataFrame, answers: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An answer that names no class becomes NaN."""
    answer, call = answers["answer"].map(_CLASS_OF), answers["call"]
    coarse = answer == Phase.INTERPHASE
    # A cell that is G2 has been rightly called G2/M, where the calls go no finer.
    for joint, parts in _JOINT_CALLS.items():
        if joint in counts:
            answer = answer.replace({part.value: joint.value for part in parts if part not in counts})
        else:
            # Nor does an answer of G2/M contradict a call of G2.
            answer = answer.mask((answer == joint) & call.isin(parts), call)
    calls_are_coarse = set(counts.columns) <= {Phase.INTERPHASE, *_NOT_INTERPHASE}
    if calls_are_coarse or coarse[answers["weight"].notna()].mean() > _COARSE_SHARE:

        def pooled(name: str) -> str:
            return name if name in _NOT_INTERPHASE else Phase.INTERPHASE.value

        answer, call = answer.map(pooled, na_action="ignore"), call.map(pooled)
        counts = counts.T.groupby(pooled, sort=False).sum().T
    elif Phase.INTERPHASE not in counts:
        answer = answer.mask(coarse)
    answers = answers.assign(answer=answer, call=call)
    return counts, answers[answers["weight"].notna() | answer.notna()]


def _truth_of(call: str, answers: pd.DataFrame, classes: list[str], random: np.random.Generator) -> Numbers:
    """(draw, class): what the cells of one call really are. Draw 0 is the estimate itself."""
    is_class = (answers["answer"].to_numpy(object)[:, None] == np.array(classes, object)).astype(float)
    drawn, weights = answers["weight"].notna().to_numpy(), answers["weight"].fillna(1).to_numpy()
    estimate = weights @ is_class
    if not estimate.any():
        estimate = np.array([name == call or call not in classes for name in classes], float)
    estimate /= estimate.sum()

    varied = weights * np.where(drawn, random.exponential(size=(_DRAWS, len(weights))), 1)
    # Two more cells, of any class, stand for the mistakes that the audit was too small to meet. Half of the
    # draws go without, since there may be none, and the interval must allow for that too.
    typical = np.average(weights[drawn], weights=weights[drawn]) if drawn.any() else 1.0
    unmet = typical * random.gamma(2 / len(classes), size=(_DRAWS, len(classes)))
    unmet[::2] = 0
    # Cells that could not be told are not a random few, so they only lean towards the others.
    unclear = varied @ (1 - is_class.sum(axis=1))
    leaning = random.dirichlet(2 * estimate + 1 / len(classes), _DRAWS)
    draws = varied @ is_class + unmet + unclear[:, None] * leaning + 1e-12
    return np.vstack([estimate, draws / draws.sum(axis=1, keepdims=True)])


def _accuracy(
    counts: pd.DataFrame, answers: pd.DataFrame, classes: list[str], joint: Numbers
) -> pd.DataFrame:
    calls = list(counts.columns)
    given = pd.crosstab(answers["call"], answers["answer"]).reindex(
        index=calls, columns=classes, fill_value=0
    )
    same = np.array(calls)[:, None] == np.array(classes)
    table = pd.DataFrame({"audited": answers["call"].value_counts().reindex(calls, fill_value=0)})
    table["unclear"] = table["audited"] - given.sum(axis=1)
    table["agreed"] = (given * same).sum(axis=1)
    table = table.join(given.add_prefix("as_"))
    table.loc[ALL] = table.sum()

    # To leave a cell uncalled is neither right nor wrong.
    right, called = (joint * same).sum(axis=2), joint.sum(axis=2) * same.any(axis=1)
    right, called = (np.column_stack([each, each.sum(axis=1)]) for each in (right, called))
    clear = (table["audited"] - table["unclear"]).to_numpy()
    shares = right / np.where((called > 0) & (clear > 0), called, np.nan)
    low, high = np.quantile(shares[1:], _TAILS, axis=0)
    # The bootstrap is too sure of itself when there are hardly any mistakes.
    lowest, highest = wilson(shares[0] * clear, clear)
    table.insert(3, "accuracy", shares[0])
    table.insert(4, "accuracy_low", np.minimum(low, lowest))
    table.insert(5, "accuracy_high", np.maximum(high, highest))
    return table.rename_axis("call").reset_index()


def _fractions(
    counts: pd.DataFrame, classes: list[str], joint: Numbers, random: np.random.Generator
) -> pd.DataFrame:
    counts = counts[counts.any(axis=1)]
    is_cell = np.array(classes) != NOT_A_CELL
    truth = joint / joint.sum(axis=2, keepdims=True)
    tables = []
    whole = counts.sum().to_frame(ALL_SAMPLES if len(counts) > 1 else counts.index[0]).T
    starts = range(0, len(counts), _SAMPLES_AT_ONCE) if len(counts) > 1 else ()
    for part in (whole, *(counts.iloc[start : start + _SAMPLES_AT_ONCE] for start in starts)):
        cells = part.to_numpy(float)
        calls = np.concatenate([cells[None], random.gamma(cells + 0.5, size=(_DRAWS, *cells.shape))])
        calls /= calls.sum(axis=2, keepdims=True)
        # The audit was drawn from the whole, so there its shares apply as they are.
        shares = calls @ truth if part is whole else _explain(calls, joint, random)
        shares = shares[..., is_cell] / np.maximum(shares[..., is_cell].sum(axis=2, keepdims=True), 1e-12)
        low, high = np.quantile(shares[1:], _TAILS, axis=0)
        phases = np.array(classes)[is_cell]
        called = part.div(part.sum(axis=1), axis=0).reindex(columns=phases, fill_value=0.0)
        columns = {
            "sample": part.index.repeat(len(phases)),
            "phase": np.tile(phases, len(part)),
            "called": called.to_numpy().ravel(),
            "corrected": shares[0].ravel(),
            # Rounding outwards lets a class that is absent have an interval that reaches zero.
            "corrected_low": np.floor(1e3 * np.minimum(low, shares[0])).ravel() / 1e3,
            "corrected_high": np.ceil(1e3 * np.maximum(high, shares[0])).ravel() / 1e3,
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _explain(calls: Numbers, joint: Numbers, random: np.random.Generator) -> Numbers:
    """(draw, sample, class): the true shares under which each sample's calls are likeliest."""
    common = np.maximum(joint.sum(axis=1, keepdims=True), 1e-12)
    rates = np.maximum(joint / common, 1e-9)
    # Where the calls cannot tell two classes apart, the answer stays where it started. Starting
    # from any plausible mixture turns that into a wide interval.
    shares = common * random.lognormal(0, _PLAUSIBLE_LOG_CHANGE, (*calls.shape[:2], joint.shape[2]))
    shares[0] = common[0]
    by_class = np.ascontiguousarray(rates.swapaxes(1, 2))
    for _ in range(_ROUNDS):
        shares *= (calls / (shares @ by_class)) @ rates
        shares += 1e-12
    return np.asarray(shares)
