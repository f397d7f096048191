"""The way back from results to the images that they came from."""

from functools import cached_property
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd

from cyclometry.errors import CyclometryError, ResultsError
from cyclometry.image import WHOLE, RawImage, Region
from cyclometry.inputs.discovery import discover
from cyclometry.inputs.roles import assign_roles
from cyclometry.preparation.field import FieldPlan, plan_field
from cyclometry.preparation.registration import shifted
from cyclometry.results.labels import read_labels
from cyclometry.results.record import FieldRecord, RunRecord
from cyclometry.results.thumbnails import SIDE_DIAMETERS, Thumbnails, cut_thumbnails


class Sources:
    def __init__(self, run: RunRecord) -> None:
        self._run = run

    @cached_property
    def _plans(self) -> dict[tuple[str, str], FieldPlan]:
        """By files and by name. Joining results can put a folder's name before a field's, but keeps its files."""
        settings = self._run.settings
        try:
            fields = discover(self._run.inputs, settings).fields
            roles = assign_roles(fields, settings.channels)
            return {
                ("|".join(map(str, field.files)), field.name): plan_field(
                    field, roles.of(field), settings.planes
                )
                for field in fields
            }
        except CyclometryError:
            return {}

    def _plan(self, record: FieldRecord) -> FieldPlan:
        alike = {name: plan for (files, name), plan in self._plans.items() if files == record.files}
        for name, plan in alike.items():
            if len(alike) == 1 or record.field.endswith(name) or name.endswith(record.field):
                return plan
        raise ResultsError(
            f"The images of {record.field} are no longer in {self._run.inputs[0]}. Put them back, or run the same "
            "command on their new place with the same --out."
        )

    def pixels(self, record: FieldRecord, region: Region) -> dict[str, RawImage]:
        plan = self._plan(record)
        channels = (plan if region == WHOLE else plan.within(region)).prepare().channels
        return channels | {
            role: shifted(channels[role], np.array(shift)) for role, shift in record.shifts.items()
        }

    def thumbnails(self, record: FieldRecord, labels: Path, rows: pd.DataFrame) -> Thumbnails:
        """A field that was analysed in blocks is read one cell at a time."""
        assert record.shape and record.spacing_um
        shape, spacing_um = record.shape, record.spacing_um
        diameter_um = record.diameter_um or spacing_um[2]
        if prod(shape) <= self._run.settings.block_voxels or rows.empty:
            return cut_thumbnails(
                self.pixels(record, WHOLE), read_labels(labels), rows, spacing_um, diameter_um
            )
        parts = []
        for place in range(len(rows)):
            row = rows.iloc[[place]].copy()
            centre = row[["z_um", "y_um", "x_um"]].to_numpy()[0] / spacing_um
            reach = max(SIDE_DIAMETERS * diameter_um, row["length_um"].iloc[0]) / np.array(spacing_um)
            starts = np.maximum(centre - reach, 0).astype(int)
            z, y, x = map(slice, starts.tolist(), np.minimum(centre + reach + 1, shape).astype(int).tolist())
            row[["z_um", "y_um", "x_um"]] = [(centre - starts) * spacing_um]
            channels = self.pixels(record, (z, y, x))
            parts.append(
                cut_thumbnails(channels, read_labels(labels, (z, y, x)), row, spacing_um, diameter_um)
            )
        return Thumbnails.joined(parts)
