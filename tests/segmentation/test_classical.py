"""What holds for both classical segmenters, and for the diameter that they are given."""

from functools import cache

import cv2
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from cyclometry.learning.scores import overlaps, pooled_f1
from cyclometry.segmentation.basins import segment_basins
from cyclometry.segmentation.blobs import segment_blobs
from cyclometry.segmentation.diameter import estimate_diameter
from cyclometry.segmentation.masks import mask_diameter
from cyclometry.simulation import Optics, simulate_scene

both = pytest.mark.parametrize("segment", [segment_basins, segment_blobs])
FLAT, STACK = (256, 256), (20, 112, 112)


@cache
def scene_of(shape, pixel_um=0.65, cells=30, shading=0.0):
    spacing_um = (2.0, pixel_um, pixel_um)[-len(shape) :]
    scene = simulate_scene(shape, spacing_um, cells=cells, optics=Optics(shading=shading), seed=3)
    return scene.channels["dna"].astype(np.float32), scene.labels, scene.spacing_um


def agreement(one, other, threshold=0.5):
    return pooled_f1([overlaps(one, other)], threshold)


@both
@pytest.mark.parametrize(("shape", "cells"), [(FLAT, 30), (STACK, 14)])
def test_nuclei_are_found_and_numbered_consecutively(segment, shape, cells):
    image, truth, spacing_um = scene_of(shape, cells=cells, shading=0.5)
    labels = segment(image, spacing_um, estimate_diameter([image], spacing_um))
    assert labels.dtype == np.int32
    assert np.array_equal(np.unique(labels), np.arange(labels.max() + 1))
    assert agreement(truth, labels) > 0.85


@pytest.mark.parametrize(("diameter_px", "side_px", "cells"), [(8, 160, 60), (40, 400, 20), (150, 900, 8)])
def test_the_diameter_is_found_at_any_magnification(diameter_px, side_px, cells):
    image, truth, spacing_um = scene_of((side_px, side_px), 12 / diameter_px, cells)
    diameter_um = estimate_diameter([image], spacing_um)
    assert diameter_um == pytest.approx(mask_diameter(truth, spacing_um), rel=0.2)
    assert agreement(truth, segment_basins(image, spacing_um, diameter_um)) > 0.85


def test_empty_fields_do_not_sway_the_diameter():
    image, _, spacing_um = scene_of(FLAT)
    empty = scene_of(FLAT, cells=0)[0]
    alone = estimate_diameter([image], spacing_um)
    assert estimate_diameter([empty, empty, image, empty], spacing_um) == pytest.approx(alone, rel=0.02)


@both
def test_gain_offset_unit_and_mirroring_change_no_outline(segment):
    image, _, spacing_um = scene_of(FLAT)
    labels = segment(image, spacing_um, 13)
    assert np.array_equal(segment(image, tuple(7 * step for step in spacing_um), 7 * 13), labels)
    assert agreement(labels, segment(image / 4096 + 3, spacing_um, 13), 0.9) == 1
    assert agreement(labels, segment(image[..., ::-1], spacing_um, 13)[..., ::-1], 0.8) > 0.95


@both
@pytest.mark.parametrize("speck_px", [1, 4, 12])
def test_a_very_bright_speck_changes_nothing_else(segment, speck_px):
    image, truth, spacing_um = scene_of(FLAT)
    room = ndimage.distance_transform_edt(np.pad(truth[0] == 0, 1))
    y, x = np.subtract(np.unravel_index(room.argmax(), room.shape), speck_px // 2)
    specked = image.copy()
    specked[0, y : y + speck_px, x : x + speck_px] = 200 * image.max()
    diameter_um = estimate_diameter([image], spacing_um)
    assert estimate_diameter([specked], spacing_um) == pytest.approx(diameter_um, rel=0.03)
    before, after = (segment(pixels, spacing_um, diameter_um) for pixels in (image, specked))
    assert np.count_nonzero(overlaps(before, after).iou > 0.85) == before.max()
    assert after.max() <= before.max() + (speck_px > 4)


def empty_fields(shape):
    random = np.random.default_rng(0)
    noise = random.normal(size=shape)
    _, y, x = np.indices(shape) / shape[1] - 0.5
    return {
        "constant": np.full(shape, 1234.5),
        "white": noise,
        "few photons": random.poisson(0.05, shape),
        "barely digitised": np.round(10 + 0.3 * noise),
        "vignetted": random.poisson(2000 * np.exp(-2.5 * (x**2 + y**2))),
        "sloping": 500 * x + noise,
        "hot pixels": np.where(random.random(shape) < 2e-4, 60000, 100 + 5 * noise),
        "interpolated": ndimage.gaussian_filter(noise, (0, 1, 1)),
        "padded": (100 + 5 * noise) * (x > -0.3),
    }


@pytest.mark.parametrize("shape", [(1, 300, 300), (8, 160, 160)])
def test_an_empty_field_has_no_diameter_and_no_nuclei(shape):
    for kind, pixels in empty_fields(shape).items():
        image = pixels.astype(np.float32)
        assert estimate_diameter([image], (2, 1, 1)) is None, kind
        assert not segment_basins(image, (2, 1, 1), 16).any(), kind
        assert not segment_blobs(image, (2, 1, 1), 16).any(), kind


@both
def test_noise_free_discs_are_outlined_each_at_its_own_brightness(segment):
    y, x = np.indices((60, 150))
    truth = sum(label * (np.hypot(y - 30, x - 30 * label) < 10) for label in (1, 2, 3, 4))[None]
    image = ndimage.gaussian_filter(np.array([0, 100, 300, 100, 35], np.float32)[truth], 1)
    diameter_um = estimate_diameter([image], (1, 1, 1))
    assert agreement(truth, segment(image, (1, 1, 1), diameter_um), 0.75) == 1


@both
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 50), (1, 5, 4), (2, 3, 40), (3, 30, 30)])
@pytest.mark.parametrize("diameter_px", [4, 20, 600])
def test_any_size_of_image_is_accepted(segment, shape, diameter_px):
    image = np.zeros(shape, np.float32)
    image[:, shape[1] // 3 : shape[1] // 2 + 1, shape[2] // 3 : shape[2] // 2 + 1] = 100
    assert (estimate_diameter([image], (1, 1, 1)) or 0) < 30
    labels = segment(image, (1, 1, 1), diameter_px)
    assert labels.shape == shape
    assert labels.max() <= 1


@pytest.mark.parametrize("threshold", ["otsu", "ratio"])
def test_the_other_thresholds_cope_with_shading(threshold):
    image, truth, spacing_um = scene_of(FLAT, shading=0.5)
    assert agreement(truth, segment_blobs(image, spacing_um, 13, threshold)) > 0.85


def test_basins_outline_real_nuclei_with_no_diameter_given(shared):
    folder = shared / "data" / "dsb2018"
    listing = pd.read_csv(folder / "images.csv", dtype={"file": str})
    tables = []
    for name in listing.loc[listing["split"] == "test", "file"]:
        image, truth = (
            cv2.imread(str(folder / part / f"{name}.png"), -1)[None] for part in ("images", "labels")
        )
        image = image.astype(np.float32)
        tables.append(
            overlaps(truth, segment_basins(image, (1, 1, 1), estimate_diameter([image], (1, 1, 1))))
        )
    assert pooled_f1(tables) > 0.80
