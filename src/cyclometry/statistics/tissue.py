"""What a tumour or spheroid adds to a sample's fractions: density, drug phenotypes, and profiles in depth."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cyclometry.classification.calls import Called
from cyclometry.image import Values
from cyclometry.statistics.counting import counted_rows, tally
from cyclometry.vocabulary import Exclusion, Phase

DENSITY_VOLUME_UM3 = 256 * 256 * 80
"""Density is in cells per this volume, as in Chittajallu et al. 2015."""
BANDS = {"depth": ("z_um", 20.0), "surface": ("surface_um", 10.0)}
"""For each profile, its column and the width of its bands in micrometres."""
_CHANCE_GAP = 7.0
"""An empty end of a stack holds no tissue if it should have held this many nuclei."""
_UNSEEN = (Exclusion.BLURRED, Exclusion.USER)


@dataclass(frozen=True)
class Extent:
    """The part of one field in which cells are counted."""

    areas_um2: Values
    """By plane: inside the guard frame and the user's region."""
    z_step_um: float
    diameter_um: float


def summarise_tissue(called: Called, extents: Mapping[str, Extent]) -> pd.DataFrame:
    """Further columns for samples.csv, indexed by sample. `extents` is by field."""
    cells, counted = called.cells, counted_rows(called.cells)
    names = pd.Index(called.samples["sample"], name="sample")
    table = pd.DataFrame(index=names)
    if extents:
        table = table.join(_densities(called, extents))
    if "volume_um3" in cells or "geminin_over_gate" in cells:
        # A ball of chromosomes that the stack cuts through looks like a plate, and a cell can lose a nucleus.
        whole = ~cells["touches_z"].to_numpy(bool, na_value=False) if "touches_z" in cells else True
        for column, phase in (("misaligned", Phase.M), ("multinucleated", Phase.G1)):
            if column in cells:
                values = cells[column].to_numpy(float, na_value=np.nan)
                judged = counted & whole & (cells["phase"] == phase).to_numpy() & ~np.isnan(values)
                total = np.bincount(called.sample_numbers[judged], minlength=len(names))
                hits = np.bincount(called.sample_numbers[judged], values[judged], len(names))
                table[column], table[f"{column}_of"] = hits / np.where(total > 0, total, np.nan), total
    if "state" in cells and "state_confidence" in cells:
        counts = tally(called, "state", counted).set_axis(names)
        table = table.join(counts.div(counts.sum(axis=1), axis=0).add_prefix("state_"))
    return table


def _densities(called: Called, extents: Mapping[str, Extent]) -> pd.DataFrame:
    cells, counted = called.cells, counted_rows(called.cells)
    depth = cells["z_um"].to_numpy(float)
    visible_to = (
        cells["visible_to_um"].to_numpy() if "visible_to_um" in cells else np.full(len(cells), np.inf)
    )
    unseen = cells["excluded"].isin(_UNSEEN).to_numpy()
    nuclei = ~cells["excluded"].isin([Exclusion.DEBRIS, Exclusion.FRAGMENT]).to_numpy()
    alive = counted & (cells["phase"] != Phase.DEAD).to_numpy()
    fields = []
    # A field with no rows is left out: an empty stack cannot be told from one that shows nothing.
    for field, rows in cells.groupby("field", observed=True).indices.items():
        extent = extents.get(str(field))
        if extent is None or unseen[rows].mean() > 0.5 or visible_to[rows[0]] < 0 or not nuclei[rows].any():
            continue
        sample = called.samples["sample"].iloc[called.sample_numbers[rows[0]]]
        if len(extent.areas_um2) == 1:
            fields.append((sample, alive[rows].sum(), extent.areas_um2[0], np.nan))
            continue
        top, bottom = _slab_um(depth[rows][nuclei[rows]], float(visible_to[rows[0]]), extent)
        faces = (np.arange(len(extent.areas_um2) + 1) - 0.5) * extent.z_step_um
        volume = extent.areas_um2 @ np.diff(faces.clip(top, bottom))
        inside = alive[rows] & (depth[rows] >= top) & (depth[rows] < bottom)
        fields.append((sample, inside.sum(), volume, bottom - top))
    by_sample = pd.DataFrame(fields, columns=["sample", "cells", "size", "depth"]).groupby("sample")
    size = by_sample["size"].sum().astype(float)
    per_size = by_sample["cells"].sum().astype(float) / size.where(size > 0)
    if all(len(extent.areas_um2) == 1 for extent in extents.values()):
        return pd.DataFrame({"cells_per_mm2": per_size * 1e6})
    usable_depth = by_sample["depth"].mean().astype(float)
    return pd.DataFrame({"density": per_size * DENSITY_VOLUME_UM3, "usable_depth_um": usable_depth})


def _slab_um(depths: Values, visible_to_um: float, extent: Extent) -> tuple[float, float]:
    """The depths between which centres are counted.

    A nucleus cut by the top or bottom has its centre moved inwards, so the count stops short of both. Planes
    above or below the tissue are left out, or the density would depend on where the stack began.
    """
    last_um = (len(extent.areas_um2) - 1) * extent.z_step_um
    guard = min(extent.diameter_um / 2, last_um / 4)
    top, bottom = guard, last_um - guard
    mean_gap = np.ptp(depths) / (len(depths) - 1) if len(depths) > 2 * _CHANCE_GAP else np.inf
    if np.ptp(depths) > 2 * guard:
        if depths.min() - top > _CHANCE_GAP * mean_gap:
            top = depths.min()
        if bottom - depths.max() > _CHANCE_GAP * mean_gap:
            bottom = depths.max()
    return top, max(min(bottom, visible_to_um), top)


def profile_depth(called: Called) -> pd.DataFrame | None:
    """Fractions by depth, and in spheroids by distance from the surface; None in 2D.

    `depth_um` is the middle of a band, and `cells` counts that phase in it.
    """
    if "visible_to_um" not in called.cells:
        return None
    counted = counted_rows(called.cells)
    cells = called.cells.loc[counted]
    samples = called.samples["sample"].to_numpy()[called.sample_numbers[counted]]
    phases = cells["phase"].cat.remove_unused_categories().array
    profiles = []
    for axis, (column, width) in BANDS.items():
        if column in cells:
            middles = (cells[column].to_numpy(float) // width + 0.5) * width
            rows = pd.DataFrame({"sample": samples, "axis": axis, "depth_um": middles, "phase": phases})
            counts = rows.groupby(list(rows.columns), observed=True).size().unstack(fill_value=0).stack()
            profiles.append(counts.reset_index().set_axis([*rows.columns, "cells"], axis=1))
    table = pd.concat(profiles, ignore_index=True)
    in_band = table.groupby(["sample", "axis", "depth_um"])["cells"].transform("sum")
    return table.assign(phase=table["phase"].astype(str), fraction=table["cells"] / in_band)
