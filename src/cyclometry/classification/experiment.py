"""What every assay reads: the rows, their samples and batches, and the book of gates."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cyclometry.classification.gates import EVERYWHERE, GateBook, Overrides
from cyclometry.errors import InputError

Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]
Severity = Literal["check", "failed"]

LONE_SAMPLE = "sample"
BATCH_COLUMNS = ("plate", "cell_line")


@dataclass(frozen=True)
class Concern:
    """A reason, in words, to distrust one sample."""

    sample: str
    severity: Severity
    reason: str


@dataclass(frozen=True)
class Batch:
    """The samples of one cell line on one plate, which share staining, exposure and ploidy."""

    name: str
    samples: Rows
    controls: Rows


class Experiment:
    """All rows of an experiment. Samples are numbered by their place in `sample_names`."""

    def __init__(
        self, cells: pd.DataFrame, samples: pd.DataFrame | None, overrides: Overrides, whole_dna: bool
    ) -> None:
        self.cells = cells
        self.overrides = overrides
        self.whole_dna = whole_dna
        self.sample, self.samples = _number_samples(cells, samples)
        self.sample_names: list[str] = self.samples["sample"].tolist()
        self.batches = _batches(self.samples)
        self.gates = GateBook(overrides)
        self.notes = list(overrides.notes)
        self.concerns: list[Concern] = []
        self.usable: Mask = np.ones(len(cells), bool)
        """The rows that gates may be found from: whole, sharp and not excluded."""
        self.derived: dict[str, Any] = {}
        """Columns to add to the table of cells."""
        self.remembered: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.cells)

    def column(self, *names: str) -> Floats | None:
        """The first of these measurements that the table has, with NaN where it is missing."""
        for name in names:
            if name in self.cells:
                column = self.cells[name]
                if not pd.api.types.is_numeric_dtype(column):
                    if column.notna().any():
                        raise InputError(f"The column {name} holds text, and numbers are needed.")
                    return np.full(len(self), np.nan, np.float32)
                values = column.to_numpy(np.float32, copy=True)
                values[np.isinf(values)] = np.nan
                return values
        return None

    def is_true(self, name: str) -> Mask:
        """A yes-or-no column, taken as no where it is missing."""
        if name not in self.cells:
            return np.zeros(len(self), bool)
        return self.cells[name].to_numpy(bool, na_value=False)

    def size(self) -> Floats | None:
        return self.column("volume_um3", "area_um2", "area_px")

    @cached_property
    def _rows_by_sample(self) -> list[Rows]:
        rows = np.flatnonzero(self.usable)
        rows = rows[np.argsort(self.sample[rows], kind="stable")]
        return np.split(rows, np.cumsum(self.count(self.usable))[:-1])

    def survey(self, samples: Iterable[int], limit: int = 60_000) -> Rows:
        """Usable rows of these samples, thinned evenly: a gate gains nothing from more."""
        parts = [self._rows_by_sample[sample] for sample in samples]
        step = 1 + sum(map(len, parts)) // (limit + 1)
        return np.concatenate([part[::step] for part in parts]) if parts else np.empty(0, np.intp)

    def count(self, where: Mask) -> NDArray[np.intp]:
        """How many of the rows in `where` each sample has."""
        return np.bincount(self.sample[where], minlength=len(self.samples))

    def per_sample(self, fill: float = np.nan) -> Floats:
        return np.full(len(self.samples), fill, np.float32)

    def flag(self, samples: Iterable[int], reason: str, severity: Severity = "check") -> None:
        """Put a reason into the verdict of each of these samples."""
        self.concerns += [Concern(self.sample_names[sample], severity, reason) for sample in samples]


_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def once(
    work: Callable[Concatenate[Experiment, _Arguments], _Result],
) -> Callable[Concatenate[Experiment, _Arguments], _Result]:
    """Do `work` once for each experiment, however many assays ask for its result."""

    @wraps(work)
    def remembering(
        experiment: Experiment, /, *arguments: _Arguments.args, **named: _Arguments.kwargs
    ) -> _Result:
        key = (work, arguments, tuple(named.items()))
        if key not in experiment.remembered:
            experiment.remembered[key] = work(experiment, *arguments, **named)
        return cast(_Result, experiment.remembered[key])

    return remembering


def _number_samples(cells: pd.DataFrame, sheet: pd.DataFrame | None) -> tuple[Rows, pd.DataFrame]:
    """Each row's sample number, and the samples: the sheet's first, then any that only the rows name."""
    if "sample" in cells:
        codes, found = pd.factorize(cells["sample"])
        if (codes < 0).any():
            raise InputError(f"{(codes < 0).sum()} rows name no sample. Give each a sample, or remove them.")
        names = pd.Index(found.astype(str))
    else:
        codes = np.zeros(len(cells), np.intp)
        lone = sheet["sample"].iloc[0] if sheet is not None and len(sheet) == 1 else LONE_SAMPLE
        names = pd.Index([str(lone)])
    samples = pd.DataFrame({"sample": names})
    if sheet is None and len(cells):
        last_row = np.zeros(len(names), np.intp)
        last_row[codes] = np.arange(len(cells))
        for column in cells.columns.intersection([*BATCH_COLUMNS, "control"]):
            samples[column] = cells[column].iloc[last_row].to_numpy()
    elif sheet is not None:
        sheet = sheet.astype({"sample": str})
        if (twice := sheet["sample"][sheet["sample"].duplicated()]).size:
            raise InputError(f"The sample {twice.iloc[0]} is listed twice. Give each sample one row.")
        unlisted = samples[~samples["sample"].isin(sheet["sample"])]
        samples = (pd.concat([sheet, unlisted]) if len(unlisted) else sheet).reset_index(drop=True)
    return pd.Index(samples["sample"]).get_indexer(names)[codes], samples


def _batches(samples: pd.DataFrame) -> list[Batch]:
    told = [
        [f"{column.replace('_', ' ')} {'unnamed' if pd.isna(value) else value}" for value in samples[column]]
        for column in BATCH_COLUMNS
        if column in samples
    ]
    members: dict[str, list[int]] = {}
    differing = [words for words in told if len(set(words)) > 1]
    for sample in range(len(samples)):
        members.setdefault(", ".join(words[sample] for words in differing) or EVERYWHERE, []).append(sample)
    control = np.zeros(len(samples), bool)
    if "control" in samples:
        control = samples["control"].isin([True]).to_numpy()
    return [Batch(name, np.array(rows), np.array(rows)[control[rows]]) for name, rows in members.items()]
