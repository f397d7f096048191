"""One field, from files to rows. It knows no gate and no treatment, and needs no other field."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cyclometry.errors import InputError
from cyclometry.image import Labels
from cyclometry.measurement.table import measure_field
from cyclometry.preparation.field import FieldPlan, PreparedField
from cyclometry.results.field_files import FieldFiles
from cyclometry.results.labels import write_labels
from cyclometry.results.overview import cut_overview
from cyclometry.results.thumbnails import cut_thumbnails, worth_keeping
from cyclometry.segmentation.choice import OutlinePlan, outline
from cyclometry.segmentation.masks import mask_diameter, read_mask

Facts = dict[str, Any]
"""What is learned about a field by analysing it, as values for its `FieldRecord`."""


@dataclass(frozen=True)
class FieldTask:
    plan: FieldPlan
    outlines: OutlinePlan | Path
    """How to find the nuclei, or the user's label image."""
    files: FieldFiles
    key: str
    """A fingerprint of all that the rows depend on."""
    thumbnails: int
    overview: bool


def outline_field(
    plan: FieldPlan, outlines: OutlinePlan | Path
) -> tuple[PreparedField, Labels, float | None]:
    """The prepared pixels, their labels, and the nuclear diameter in micrometres."""
    if isinstance(outlines, Path):
        labels = read_mask(outlines, plan.shape)
        diameter_um = mask_diameter(labels, plan.spacing_um)
        return plan.prepare(diameter_um), labels, diameter_um
    prepared = plan.prepare(outlines.diameter_um)
    return prepared, outline(prepared.nuclear, plan.spacing_um, outlines), outlines.diameter_um


def analyse_field(task: FieldTask) -> Facts:
    """Write the field's files. A field that cannot be read fails alone, and is tried again by the next run."""
    task.files.clear()
    try:
        return _analyse(task)
    except InputError as error:
        return {"problem": str(error)}
    except MemoryError:
        return {"problem": "There was not enough memory. Run again with --workers 1."}


def _analyse(task: FieldTask) -> Facts:
    spacing_um = task.plan.spacing_um
    prepared, labels, diameter_um = outline_field(task.plan, task.outlines)
    rows = measure_field(
        prepared.channels, labels, prepared.nuclear, spacing_um, diameter_um, prepared.flat_fields
    )

    write_labels(task.files.labels, labels, spacing_um)
    if diameter_um and np.any(rows["in_frame"]):
        kept = worth_keeping(rows, list(prepared.channels), task.thumbnails)
        cut_thumbnails(prepared.channels, labels, kept, spacing_um, diameter_um).save(task.files.thumbnails)
    if task.overview:
        cut_overview(prepared.nuclear, labels, spacing_um, diameter_um).save(task.files.overview)
    facts = {"nuclei": len(rows), "diameter_um": diameter_um, "shifts": prepared.shifts}
    task.files.finish(rows, task.key, facts)
    return facts
