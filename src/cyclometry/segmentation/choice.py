"""Choosing a segmenter and a nuclear diameter once for an experiment, and applying them to each field."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from cyclometry.image import FloatImage, Labels, Spacing
from cyclometry.segmentation.basins import segment_basins
from cyclometry.segmentation.blobs import segment_blobs
from cyclometry.segmentation.diameter import estimate_diameter
from cyclometry.settings import Outlining, Threshold

Method = Literal["network", "basins", "blobs"]


class OutlinePlan(BaseModel):
    """How every field of an experiment is outlined."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    segmenter: Method
    diameter_um: float | None
    """None when the sampled images showed no nuclei."""
    threshold: Threshold = "poisson"
    merge_model: Path | None = None


def calibrate_outlines(
    images: Sequence[FloatImage], spacing_um: Spacing, outlining: Outlining
) -> OutlinePlan:
    segmenter = outlining.segmenter
    if segmenter in ("auto", "network"):
        segmenter = "blobs" if any(len(image) > 1 for image in images) else "basins"
    diameter_um = outlining.diameter_um or estimate_diameter(images, spacing_um)
    return OutlinePlan(
        segmenter=segmenter,
        diameter_um=diameter_um,
        threshold=outlining.threshold,
        merge_model=outlining.merge_model,
    )


def outline(image: FloatImage, spacing_um: Spacing, plan: OutlinePlan) -> Labels:
    diameter_um = plan.diameter_um or estimate_diameter([image], spacing_um)
    if diameter_um is None:
        return np.zeros(image.shape, dtype=np.int32)
    if plan.segmenter == "basins":
        return segment_basins(image, spacing_um, diameter_um)
    return segment_blobs(image, spacing_um, diameter_um, plan.threshold)
