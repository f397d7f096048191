"""From the rows of all fields to calls, tables and the report. It analyses no pixel."""

import shutil
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from cyclometry.classification import calls
from cyclometry.classification.calls import Called
from cyclometry.classification.gates import Overrides
from cyclometry.errors import SettingsError
from cyclometry.files import atomically
from cyclometry.inputs.layout import Layout, lay_out
from cyclometry.inputs.settings_file import settle
from cyclometry.pipeline.progress import Progress
from cyclometry.results.gates_file import read_overrides, write_gates
from cyclometry.results.opened import CELLS, GATES, SAMPLES, Results
from cyclometry.results.record import RunRecord
from cyclometry.results.tables import write_csv, write_parquet
from cyclometry.settings import Calling, Sensor
from cyclometry.statistics.fractions import summarise
from cyclometry.vocabulary import REPORTER_ROLES

KEPT_INPUTS = "given"
"""Copies of the sample sheet and the held gates, so that the folder can be classified again anywhere."""

_LEADING = (
    "sample",
    "field",
    "label",
    "cell",
    "phase",
    "stage",
    "confidence",
    "reason",
    "excluded",
    "dna_content",
)
_MAIN = (
    "z_um",
    "y_um",
    "x_um",
    "area_um2",
    "volume_um3",
    "length_um",
    "width_um",
    "solidity",
    "touches_border",
)
_MAIN_PER_CHANNEL = ("total", "mean", "median", "ring_median")


@dataclass(frozen=True)
class Design:
    """What the user says about the experiment, as against what was measured."""

    layout: Layout
    overrides: Overrides


def classify(
    cells: pd.DataFrame,
    samples: pd.DataFrame | None = None,
    *,
    fucci: Sensor | None = None,
    gates: str | PathLike[str] | None = None,
    ploidy: bool = True,
) -> Called:
    """Call the phase of each row of `measure`'s table. The result has `.cells` and `.gates`.

    Pass all fields of an experiment together, with a `sample` column, since gates are found from the whole.
    The columns `plate`, `cell_line` and `control`, of `cells` or of a `samples` table, guide the anchoring of 2N.
    """
    settings = settle(Calling, fucci=fucci, gates=gates, ploidy=ploidy)
    overrides = read_overrides(None, settings.gates)
    return calls.classify(
        cells, samples, fucci=settings.fucci, overrides=overrides, whole_dna=settings.ploidy
    )


def design_of(record: RunRecord, folder: Path, carried: pd.DataFrame | None = None) -> Design:
    """Read and check the user's files. A run does this first, so that a mistake in them costs no time."""
    settings = record.settings
    reporters = [role for role in REPORTER_ROLES if role in record.roles]
    if reporters and settings.fucci is None:
        raise SettingsError(
            f"There is a {reporters[0]} channel, and the same colours mean different phases in different sensors.\n"
            "Name the sensor with --fucci sa (the original FUCCI), ca or pip."
        )
    if settings.fucci and len(reporters) < len(REPORTER_ROLES):
        raise SettingsError(
            f"--fucci needs a cdt1 and a geminin channel, and the channels are {', '.join(record.roles)}.\n"
            "Name them, for example --channel geminin=2 --channel cdt1=3."
        )
    layout = lay_out(_field_table(record), settings.samples, settings.control, carried)
    return Design(layout, read_overrides(folder / GATES, settings.gates))


def write_answers(
    folder: Path, record: RunRecord, design: Design, rows: pd.DataFrame, progress: Progress
) -> Results:
    from cyclometry.report.page import write_report

    progress.begin("Calling phases")
    settings, layout = record.settings, design.layout
    rows = rows.assign(sample=rows["field"].astype("category").map(layout.sample_of).astype("category"))
    called = calls.classify(
        rows, layout.samples, fucci=settings.fucci, overrides=design.overrides, whole_dna=settings.ploidy
    )
    fields = _field_table(record)
    tables = {
        CELLS: _main_columns(called.cells, record),
        SAMPLES: summarise(
            called, layout.samples, fields.assign(sample=fields["field"].map(layout.sample_of))
        ),
    }
    record.call_notes = [*layout.notes, *called.notes]
    for note in record.call_notes:
        progress.note(note)

    progress.begin("Writing tables and report")
    # Until the last file is replaced the folder mixes two sets of calls, and says so.
    record.finished = False
    record.save(folder)
    for name, table in tables.items():
        write_parquet(folder / f"{name}.parquet", table)
        write_csv(folder / f"{name}.csv", table)
    write_gates(folder / GATES, called.gates)
    for given in (settings.samples, settings.gates):
        if given and given.is_file():
            with atomically(folder / KEPT_INPUTS / given.name) as draft:
                shutil.copyfile(given, draft)
    results = Results(folder, record)
    results.cells, results.samples, results.gates = tables[CELLS], tables[SAMPLES], called.gates
    results.features = rows.drop(columns="sample")
    write_report(results)
    record.finished = True
    record.save(folder)
    return results


def _field_table(record: RunRecord) -> pd.DataFrame:
    columns = ["field", "sample", "plate", "well", "time_point", "files", "problem"]
    return pd.DataFrame(
        {name: [getattr(field, name) for field in record.fields] for name in columns}, dtype=object
    )


def _main_columns(cells: pd.DataFrame, record: RunRecord) -> pd.DataFrame:
    """The calls first. Of measurements from images, the lesser ones stay in `fields/`."""
    if record.source == "table":
        rest = list(cells.columns)
    else:
        rest = [*_MAIN, *(f"{role}_{name}" for role in record.roles for name in _MAIN_PER_CHANNEL)]
    return cells[[name for name in dict.fromkeys([*_LEADING, *rest]) if name in cells]]
