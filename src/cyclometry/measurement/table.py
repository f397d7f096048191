"""All measurements of one field, as one row per label."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cyclometry.image import FloatImage, Labels, RawImage, Spacing, Values
from cyclometry.kernels.geometry import edges
from cyclometry.measurement.envelope import measure_envelope
from cyclometry.measurement.intensity import measure_intensity
from cyclometry.measurement.shape import Columns, in_frame, measure_shapes
from cyclometry.measurement.zones import nucleus_zone, outer_zones
from cyclometry.preparation.background import background_voxels
from cyclometry.preparation.nuclear import nuclear_roles
from cyclometry.vocabulary import REPORTER_ROLES


def measure_field(
    channels: Mapping[str, RawImage],
    labels: Labels,
    nuclear: FloatImage,
    spacing_um: Spacing,
    diameter_um: float | None = None,
    flat_fields: Mapping[str, FloatImage] | None = None,
) -> pd.DataFrame:
    """Measure raw (z, y, x) `channels` under `labels`, which were drawn on the image `nuclear`.

    Without `diameter_um`, the labels' own median diameter sets the size of the rings.
    """
    numbers, labels = _consecutive(labels)
    count = len(numbers)
    nuclei = nucleus_zone(labels, count)
    shapes = measure_shapes(labels, nuclei, spacing_um)
    if diameter_um is None:
        diameter_um = float(np.median(shapes.diameters_um)) if count else spacing_um[2]
    around = outer_zones(labels, count, spacing_um, diameter_um)
    centres = np.rint(shapes.centres_px).astype(np.int64)
    diameter_px = diameter_um / spacing_um[2]
    empty_voxels = background_voxels(around.distance, centres, diameter_px)

    free_sides, shared_sides, fall = edges(labels, nuclear, count).T
    contrast = nuclei.sums(nuclei.values(nuclear)) / nuclei.sizes - np.median(
        nuclear.take(empty_voxels[:, :32]), axis=1
    )
    columns: Columns = {
        "label": numbers,
        **shapes.columns,
        "in_frame": in_frame(shapes.centres_px, labels.shape, spacing_um, diameter_um),
        "contact": _ratio(shared_sides, shared_sides + free_sides),
        # How many times the nucleus's whole contrast its edge would fall over one diameter.
        "sharpness": _ratio(fall, free_sides * contrast) * diameter_px,
    }
    for role, image in channels.items():
        flat_field = (flat_fields or {}).get(role)
        gain = 1.0 if flat_field is None else flat_field[centres[:, 1], centres[:, 2]].astype(np.float64)
        measured = measure_intensity(np.ascontiguousarray(image), nuclei, around, empty_voxels, gain)
        columns |= {f"{role}_{name}": values for name, values in measured.items()}
    chromatin_role = nuclear_roles(channels)[0]
    reporters = {role: channels[role] for role in REPORTER_ROLES if role in channels}
    if reporters and chromatin_role not in reporters:
        fucci = {chromatin_role: channels[chromatin_role], **reporters}
        backgrounds = {role: columns[f"{role}_background"] for role in fucci}
        columns |= measure_envelope(fucci, chromatin_role, nuclei, around.rim, backgrounds)
    return pd.DataFrame(columns)


def _ratio(above: Values, below: Values) -> Values:
    return np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)


def _consecutive(labels: Labels) -> tuple[Labels, Labels]:
    """The numbers in use, and the image renumbered from 1 in their order."""
    # Each run along x has one number, so the runs' first voxels hold all numbers in use.
    flat = labels.ravel()
    numbers = np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[:1]))
    numbers = numbers[numbers > 0]
    if len(numbers) and numbers[-1] != len(numbers):
        labels = np.searchsorted(numbers, labels, side="right").astype(np.int32)
    return numbers, np.ascontiguousarray(labels)
