"""A results folder, opened."""

from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd

from cyclometry.classification.gates import Gate
from cyclometry.errors import ResultsError
from cyclometry.image import Labels
from cyclometry.results.field_files import FieldFiles, read_measurements, read_rows
from cyclometry.results.gates_file import read_gates
from cyclometry.results.record import FieldRecord, RunRecord, read_record
from cyclometry.results.thumbnails import Thumbnails, cut_thumbnails

CELLS, SAMPLES, GATES, REPORT = "cells", "samples", "gates.toml", "report.html"


class Results:
    """Tables are read when they are first asked for."""

    def __init__(self, folder: Path, record: RunRecord) -> None:
        self.folder = folder
        self.record = record

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r})"

    @cached_property
    def cells(self) -> pd.DataFrame:
        """One row per nucleus or chromatin mass: the calls and the main measurements."""
        return self.table(CELLS)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """One row per sample: its fractions with their intervals, and its verdict."""
        return self.table(SAMPLES)

    @cached_property
    def features(self) -> pd.DataFrame:
        """Every measurement, in the rows and order of `cells`."""
        return read_measurements(self.folder, self.record)

    @cached_property
    def gates(self) -> list[Gate]:
        return read_gates(self.folder / GATES)

    @property
    def notes(self) -> list[str]:
        """What was taken from the input, and what was decided about it."""
        return [*self.record.notes, *self.record.call_notes]

    @property
    def failed(self) -> dict[str, str]:
        """The fields that could not be analysed, each with the cause."""
        return {field.field: field.problem for field in self.record.fields if field.problem}

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    def table(self, name: str) -> pd.DataFrame:
        """One of the folder's tables, by its name without an ending."""
        frame: pd.DataFrame = read_rows(self.folder / f"{name}.parquet").to_pandas()
        return frame

    def labels(self, field: str) -> Labels:
        """A field's label image, as (y, x) or (z, y, x). Its numbers are the `label` column."""
        from cyclometry.results.labels import read_labels

        path = self.files(field).labels
        if not path.is_file():
            why = self.failed.get(field) or "these results hold no images"
            raise ResultsError(f"{field} has no label image: {why}.")
        return read_labels(path)

    def thumbnails(self, field: str, labels: list[int] | None = None) -> Thumbnails:
        """Pictures of a field's cells, all of them by default, cut from the source images."""
        from cyclometry.results.sources import prepare_again

        record = self.field(field)
        outlines = self.labels(field)
        assert record.shape and record.spacing_um
        rows = read_rows(self.files(field).rows).to_pandas()
        if labels is not None:
            if unknown := set(labels) - set(rows["label"]):
                raise ResultsError(f"{field} has no label {min(unknown)}. Take labels from the cells table.")
            rows = rows.set_index("label").loc[labels].reset_index()
        channels = prepare_again(self.record, record).channels
        diameter_um = record.diameter_um or record.spacing_um[2]
        return cut_thumbnails(channels, outlines.reshape(record.shape), rows, record.spacing_um, diameter_um)

    def field(self, name: str) -> FieldRecord:
        if name not in self._fields:
            raise ResultsError(
                f"There is no field {name!r}. Fields have names such as {next(iter(self._fields))!r}."
            )
        return self._fields[name]

    def files(self, field: str) -> FieldFiles:
        return FieldFiles(self.folder, self.field(field).stored_as)

    @cached_property
    def _fields(self) -> dict[str, FieldRecord]:
        return {field.field: field for field in self.record.fields}


def open_results(folder: str | PathLike[str]) -> Results:
    """Open what `run` or `classify` wrote."""
    path = Path(folder).expanduser().absolute()
    record = read_record(path)
    if not record.finished:
        raise ResultsError(
            f"The run in {path} has not finished. Give the same command again, and it continues."
        )
    return Results(path, record)
