"""Each of the 73 features against a plain reference. The three shapes of the projection are in the kernels' tests."""

from itertools import combinations

import numpy as np
import pytest
from scipy import ndimage, stats
from skimage.feature import graycomatrix, graycoprops

import cyclometry
from cyclometry.kernels.texture import COOCCURRENCE
from cyclometry.measurement.features import TEXTURE_DISTANCES_UM, texture_offsets
from cyclometry.simulation import simulate_scene

ROLES = ("histone", "geminin", "cdt1")


@pytest.fixture(scope="module", params=[(120, 120), (14, 90, 90)], ids=["2D", "3D"])
def measured(request):
    scene = simulate_scene(request.param, (2, 0.5, 0.5)[-len(request.param) :], cells=5, roles=ROLES, seed=1)
    return scene, cyclometry.measure(scene.channels, scene.labels, scene.spacing_um)


def grey_levels(values):
    return np.minimum(64 * (values - values.min()) // np.ptp(values), 63).astype(int)


def test_intensity_features(measured):
    scene, rows = measured
    for role in ROLES:
        image = scene.channels[role].astype(float)
        mean, square = (ndimage.uniform_filter(each, (1, 3, 3), mode="nearest") for each in (image, image**2))
        for row in rows.to_dict("records"):
            inside = scene.labels == row["label"]
            values = image[inside]
            octile = np.quantile(values, np.arange(9) / 8)
            expected = {
                "entropy": stats.entropy(np.bincount(grey_levels(values)), base=2),
                "median": np.median(values) - row[f"{role}_background"],
                "mad": np.abs(values - values.mean()).mean(),
                "iqr": stats.iqr(values),
                "skewness": (octile[6] + octile[2] - 2 * octile[4]) / stats.iqr(values),
                "kurtosis": (octile[7] - octile[5] + octile[3] - octile[1]) / stats.iqr(values),
                "local_sd": np.median(np.sqrt(square - mean**2)[inside]),
            }
            assert {name: row[f"{role}_{name}"] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_features_between_channels(measured):
    scene, rows = measured
    for one, other in combinations(ROLES, 2):
        for row in rows.to_dict("records"):
            a, b = (scene.channels[role][scene.labels == row["label"]].astype(float) for role in (one, other))
            assert row[f"correlation_{one}_{other}"] == pytest.approx(np.corrcoef(a, b)[0, 1], abs=1e-4)
            assert row[f"ratio_iqr_{one}_{other}"] == pytest.approx(stats.iqr(a) / stats.iqr(b))
            assert row[f"ratio_mad_{one}_{other}"] == pytest.approx(row[f"{one}_mad"] / row[f"{other}_mad"])
            above, below = (max(row[f"{role}_median"], row[f"{role}_noise"]) for role in (one, other))
            assert row[f"ratio_median_{one}_{other}"] == pytest.approx(above / below)


def plain_texture(grey, offsets):
    """`grey` is -1 outside the nucleus."""
    padded, counts = np.pad(grey, 10, constant_values=-1), np.zeros((64, 64))
    for offset in offsets:
        other = np.roll(padded, offset, (0, 1, 2))
        both = (padded >= 0) & (other >= 0)
        np.add.at(counts, (padded[both], other[both]), 1)
    p = (counts + counts.T) / (2 * counts.sum())
    i, j = np.indices(p.shape)
    by_skimage = {
        name: graycoprops(p[..., None, None], name).item()
        for name in ("contrast", "homogeneity", "correlation")
    }
    return by_skimage | {
        "energy": np.sum(p**2),
        "entropy": stats.entropy(p.ravel(), base=2),
        "autocorrelation": np.sum(p * i * j),
        "shade": np.sum(p * (i + j - 2 * np.sum(p * i)) ** 3),
        "prominence": np.sum(p * (i + j - 2 * np.sum(p * i)) ** 4),
        "max_probability": p.max(),
    }


def test_texture_features(measured):
    scene, rows = measured
    for row, box in zip(rows.to_dict("records"), ndimage.find_objects(scene.labels), strict=True):
        inside = scene.labels[box] == row["label"]
        grey = np.full(inside.shape, -1)
        grey[inside] = grey_levels(scene.channels["histone"][box][inside].astype(float))
        for distance in TEXTURE_DISTANCES_UM:
            expected = plain_texture(
                grey, texture_offsets(distance, scene.spacing_um, len(scene.labels) == 1)
            )
            found = {name: row[f"texture_{name}_{1000 * distance:.0f}nm"] for name in COOCCURRENCE}
            assert found == pytest.approx(expected, rel=1e-4)


def test_a_square_has_the_texture_that_scikit_image_finds():
    image = np.random.default_rng(0).integers(0, 64, (40, 40), np.uint8)
    labels = np.pad(np.ones((30, 30), int), 5)
    row = cyclometry.measure({"histone": image}, labels, (0.5, 0.5)).iloc[0]
    matrix = graycomatrix(image[5:35, 5:35], [4], np.arange(4) * np.pi / 4, 64, symmetric=True)
    assert row["texture_contrast_2000nm"] == pytest.approx(
        graycoprops(matrix.sum(axis=3, keepdims=True), "contrast").item()
    )


def test_offsets_are_physical_distances_in_up_to_13_directions():
    fine = texture_offsets(4, (0.5, 0.25, 0.25), flat=False)
    assert len(fine) == 13
    assert np.linalg.norm(fine * (0.5, 0.25, 0.25), axis=1) == pytest.approx(4, rel=0.05)
    assert texture_offsets(0.5, (2, 1.3, 1.3), flat=False).tolist() == [
        [0, 0, 1],
        [0, 1, -1],
        [0, 1, 0],
        [0, 1, 1],
    ]


def test_shape_features_of_a_ball_and_of_a_bowl():
    z, y, x = np.ogrid[-15:16, -15:16, -15:16]
    ball = z**2 + y**2 + x**2 <= 144
    bowl = ball & ((z - 9) ** 2 + y**2 + x**2 > 90)
    round_one, hollow = (
        cyclometry.measure({"histone": 100 * shape}, shape, (1, 1, 1)).iloc[0] for shape in (ball, bowl)
    )
    assert round_one[["solidity", "solidity_3d"]].tolist() == pytest.approx([1, 1], abs=0.01)
    assert round_one[["eccentricity", "non_circularity"]].tolist() == pytest.approx([0, 0], abs=0.08)
    assert hollow["solidity"] > 0.99
    assert hollow["solidity_3d"] < 0.8
