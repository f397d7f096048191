"""Outlines alone: one image in, one label image out."""

from pathlib import Path

import numpy as np

from cyclometry.errors import SettingsError
from cyclometry.pipeline.calibration import calibrate_nuclei, kind_of, outline_plan, read_once
from cyclometry.pipeline.first_half import outline_field
from cyclometry.pipeline.planning import plan_run
from cyclometry.pipeline.progress import Progress
from cyclometry.pipeline.running import describe_calibration
from cyclometry.results.labels import write_labels
from cyclometry.settings import Settings


def segment_file(image: Path, out: Path, settings: Settings, progress: Progress) -> int:
    """Write the labels that a run would give this image, and return how many there are."""
    if out.suffix.lower() not in (".tif", ".tiff"):
        raise SettingsError(
            f"Labels are written as TIFF, and {out.name} is not one. Use --out {out.stem}.tif."
        )
    plan = plan_run([image], settings, settings)
    if len(plan.records) > 1:
        raise SettingsError(
            f"{image} holds {len(plan.records)} fields, and segment writes one label image.\n"
            "Use cyclometry run, which keeps every field's labels in its results folder."
        )
    (field,) = read_once(plan.fields, settings.block_voxels)
    if out.exists() and any(out.samefile(path) for path in field.plan.field.files):
        raise SettingsError(f"{out} is the image itself, which is never written to. Choose another --out.")
    progress.begin("Outlining")
    calibration = calibrate_nuclei([field], settings, None, None)
    for note in (*plan.notes, describe_calibration(kind_of(field), calibration, settings)):
        progress.note(note)
    outlines = field.mask or outline_plan(calibration)
    assert outlines is not None
    _, labels, _ = outline_field(field.plan.for_outlines(), outlines)
    try:
        write_labels(out, labels, field.plan.spacing_um)
    except OSError as error:
        raise SettingsError(f"{out} cannot be written: {error.strerror}. Choose another --out.") from error
    return len(np.unique(labels[labels > 0]))
