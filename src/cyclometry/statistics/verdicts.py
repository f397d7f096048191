"""Whether each sample can be trusted, and why not, in words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cyclometry.classification.calls import Called
from cyclometry.classification.dna_totals import CLIPPED_SHARE
from cyclometry.classification.experiment import Concern, Severity
from cyclometry.statistics.counting import counted_rows, tally
from cyclometry.vocabulary import Exclusion, Phase

FAILS_BELOW_CELLS = 30
CHECK_BELOW_CELLS = 100

# What a share of a sample's objects means, and the shares above which to check it and to fail it.
_LIMITS = {
    "blurred": ("out of focus: {:.0%} of its nuclei lie in blurred fields, which are left out", 0.0, 0.8),
    "cluster": ("overgrown: {:.0%} of its objects are clumps that could not be split", 0.15, 0.4),
    "debris": ("{:.0%} of its objects are debris", 0.3, 1.0),
    "uncalled": ("{:.0%} of its cells could not be called", 0.1, 0.5),
    "saturated": ("saturated: the DNA stain is clipped in {:.0%} of its interphase nuclei", 0.1, 0.5),
    "crowded": ("overgrown: {:.0%} of its nuclei are hemmed in by others", 0.5, 1.0),
}
_HEMMED_IN_CONTACT = 0.5
_MOST_EXCESS_EDU = 0.35


def judge(
    called: Called, counts: pd.DataFrame, fields: pd.DataFrame | None, fitted: pd.DataFrame
) -> pd.DataFrame:
    """The columns `verdict` and `reasons`, from each sample's counts by phase and its fitted fractions."""
    names = called.samples["sample"].tolist()
    concerns = [
        *_failed_fields(fields),
        *_too_few(called, counts, fields),
        *called.concerns,
        *_shares(called, counts),
        *_sensitive(called, counts),
        *_against_model(called, counts, fitted),
    ]
    by_sample: dict[str, list[Concern]] = {name: [] for name in names}
    for concern in sorted(concerns, key=lambda concern: concern.severity != "failed"):
        by_sample.setdefault(concern.sample, []).append(concern)
    return pd.DataFrame(
        {
            "verdict": [by_sample[name][0].severity if by_sample[name] else "ok" for name in names],
            "reasons": ["; ".join(dict.fromkeys(each.reason for each in by_sample[name])) for name in names],
        }
    )


def field_counts(fields: pd.DataFrame | None) -> pd.DataFrame:
    """By sample: its number of `fields`, how many `failed`, and the first `problem`."""
    if fields is None or "sample" not in fields:
        return pd.DataFrame({"fields": [], "failed": [], "problem": []})
    problem = fields.get("problem", pd.Series(index=fields.index, dtype=str)).replace("", None)
    groups = problem.groupby(fields["sample"].astype(str))
    return pd.DataFrame({"fields": groups.size(), "failed": groups.count(), "problem": groups.first()})


def unread(names: list[str], fields: pd.DataFrame | None) -> np.typing.NDArray[np.bool_]:
    """The samples of which no field could be analysed. Their number of cells is unknown, not zero."""
    counts = field_counts(fields).reindex(names)
    return (counts["failed"] == counts["fields"]).to_numpy()


def _failed_fields(fields: pd.DataFrame | None) -> Iterator[Concern]:
    for name, total, failed, problem in field_counts(fields).itertuples():
        if failed:
            cause = str(problem).splitlines()[0].rstrip(".")
            reason = f"{failed} of {total} fields could not be analysed ({cause})"
            yield Concern(str(name), "failed" if failed == total else "check", reason)


def _too_few(called: Called, counts: pd.DataFrame, fields: pd.DataFrame | None) -> Iterator[Concern]:
    names = called.samples["sample"].tolist()
    excluded = tally(called, "excluded", np.ones(len(called.cells), bool))
    for name, cells, unknown, struck, blurred in zip(
        names,
        counts.sum(axis=1),
        unread(names, fields),
        excluded[Exclusion.USER],
        excluded[Exclusion.BLURRED],
        strict=True,
    ):
        # Where every cell was left out, that is the reason, and their number is not.
        if cells < CHECK_BELOW_CELLS and not unknown and (cells or not (struck or blurred)):
            severity: Severity = "failed" if cells < FAILS_BELOW_CELLS else "check"
            yield Concern(name, severity, f"too few cells ({cells})")


def _shares(called: Called, counts: pd.DataFrame) -> Iterator[Concern]:
    cells = called.cells

    def count(where: np.typing.NDArray[np.bool_]) -> np.typing.NDArray[np.intp]:
        return np.bincount(called.sample_numbers[where], minlength=len(counts))

    counted = counted_rows(cells)
    total = counts.sum(axis=1).clip(lower=1)
    excluded = tally(called, "excluded", np.ones(len(cells), bool))
    shares = {
        why.value: excluded[why] / (counts.sum(axis=1) + excluded[why]).clip(lower=1)
        for why in (Exclusion.BLURRED, Exclusion.CLUSTER, Exclusion.DEBRIS)
    }
    shares["uncalled"] = counts[Phase.UNCALLED] / total
    if "dna_saturated" in cells:
        clipped = (cells["dna_saturated"] > CLIPPED_SHARE) & ~cells["phase"].isin([Phase.M, Phase.DEAD])
        shares["saturated"] = count(counted & clipped.to_numpy(bool, na_value=False)) / total
    # In a tissue every nucleus has close neighbours.
    if "contact" in cells and "area_um2" in cells:
        hemmed_in = (cells["contact"] > _HEMMED_IN_CONTACT).to_numpy(bool, na_value=False)
        shares["crowded"] = count(counted & hemmed_in) / total
    for kind, share in shares.items():
        words, check_above, fail_above = _LIMITS[kind]
        for sample in np.flatnonzero(share > check_above):
            severity: Severity = "failed" if share[sample] > fail_above else "check"
            yield Concern(called.samples["sample"].iloc[sample], severity, words.format(share[sample]))


def _against_model(called: Called, counts: pd.DataFrame, fitted: pd.DataFrame) -> Iterator[Concern]:
    names = called.samples["sample"]
    excess = (counts[Phase.S] / counts.sum(axis=1).clip(lower=1)).to_numpy() - fitted["S"].to_numpy()
    if "edu_over_gate" in called.cells:
        for name in names[excess > _MOST_EXCESS_EDU]:
            reason = "far more cells hold EdU than have S-phase DNA: a long pulse, early S, or background"
            yield Concern(name, "check", reason)


def _sensitive(called: Called, counts: pd.DataFrame) -> Iterator[Concern]:
    """Fractions that the gates move by much, and by more than counting error does."""
    cells = counts.sum(axis=1).clip(lower=1).to_numpy()[:, None]
    share, shift = counts.to_numpy() / cells, called.gate_shift.to_numpy()
    error = np.sqrt(np.maximum(share * (1 - share), 0.01) / cells)
    # The mitotic index is small, so it is judged against its own size.
    large = np.where(counts.columns == Phase.M, np.clip(0.15 * share, 0.015, 0.1), 0.1)
    for sample, phase in np.argwhere((shift > large) & (shift > 2 * error) & (cells >= FAILS_BELOW_CELLS)):
        points = 100 * shift[sample, phase]
        reason = f"sensitive to the gates: {counts.columns[phase]} moves by {points:.1f} points"
        yield Concern(called.samples["sample"].iloc[sample], "check", reason)
