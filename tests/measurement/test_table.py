import numpy as np
import pytest
from skimage.draw import disk, ellipse

import cyclometry
from cyclometry.measurement.shape import frame_shares, in_frame


def noisy(image, sd=3.0, seed=0):
    return image + np.random.default_rng(seed).normal(0, sd, image.shape)


def test_totals_stand_above_a_sloping_background():
    labels = np.zeros((80, 240), int)
    for number, x in ((7, 40), (90_000, 200)):
        labels[disk((40, x), 10)] = number
    rows = cyclometry.measure({"dna": noisy(200 * (labels > 0) + np.linspace(100, 160, 240))}, labels, 0.5)
    assert rows["label"].tolist() == [7, 90_000]
    assert rows["dna_total"].tolist() == pytest.approx([200 * (labels == 7).sum()] * 2, rel=0.02)
    assert rows["x_um"].tolist() == pytest.approx([20, 100])


def test_an_ellipse_has_its_length_and_width():
    labels = np.zeros((80, 80), int)
    labels[ellipse(40, 40, 10, 25, rotation=0.5)] = 1
    row = cyclometry.measure({"dna": labels}, labels, 0.4).iloc[0]
    assert [row["length_um"], row["width_um"], row["area_um2"]] == pytest.approx(
        [20, 8, 40 * np.pi], rel=0.02
    )


def test_a_ring_leaves_out_a_bright_neighbour():
    labels = np.zeros((60, 80), int)
    labels[disk((30, 29), 10)], labels[disk((30, 49), 10)] = 1, 2
    rows = cyclometry.measure(
        {"dna": noisy(100.0 * (labels > 0)), "p21": noisy(5000.0 * (labels == 2))}, labels, 0.5
    )
    assert abs(rows["p21_ring_median"][0]) < 2


def test_a_12_bit_camera_clips_inside_a_16_bit_file():
    labels = np.zeros((60, 90), int)
    labels[disk((30, 25), 10)], labels[disk((30, 65), 10)] = 1, 2
    image = noisy(np.array([100, 1000, 6000])[labels]).clip(0, 4095).astype(np.uint16)
    assert cyclometry.measure({"dna": image}, labels, 0.5)["dna_saturated"].tolist() == [0, 1]


def test_grain_is_the_pixel_noise_even_under_haze():
    labels = np.zeros((120, 120), int)
    labels[disk((60, 60), 12)] = 1
    haze = 60 * np.sin(np.arange(120) / 12)[:, None]
    row = cyclometry.measure({"histone": noisy(500 * labels + haze, sd=5)}, labels, 0.5).iloc[0]
    assert row["histone_grain"] == pytest.approx(5, rel=0.15)
    assert row["histone_noise"] > 20


@pytest.mark.parametrize("outline_px", [10, 12, 18])
def test_geminin_fills_the_fringe_only_of_an_open_cell_wherever_the_outline_runs(outline_px):
    y, x = np.ogrid[:70, :140]
    radius = np.hypot(y - 35, x % 70 - 35)
    chromatin, body = (1 / (1 + np.exp((radius - edge) / 1.2)) for edge in (10, 18))
    labels = (radius <= outline_px) * (1 + x // 70)
    channels = {"histone": noisy(900 * chromatin), "geminin": noisy(400 * np.where(x < 70, chromatin, body))}
    rows = cyclometry.measure(channels, labels, 0.5)
    assert (rows["geminin_fringe"] / rows["geminin_core"]).tolist() == pytest.approx([0.22, 1], abs=0.12)


@pytest.mark.parametrize("shape", [(30, 30), (5, 30, 30)])
def test_no_nuclei_and_single_voxels_are_measured(shape):
    labels = np.zeros(shape, int)
    channels = dict.fromkeys(("histone", "geminin", "cdt1"), np.ones(shape))
    empty = cyclometry.measure(channels, labels, (1,) * len(shape))
    labels.flat[[0, -1]] = 1, 2
    specks = cyclometry.measure(channels, labels, (1,) * len(shape))
    assert (len(empty), len(specks)) == (0, 2)
    assert list(empty.columns) == list(specks.columns)


def test_the_guard_frame_has_the_area_in_which_centres_count():
    centres = np.random.default_rng(0).uniform(-0.5, [0.5, 59.5, 99.5], (40_000, 3))
    along_y, along_x = frame_shares((1, 60, 100), (1, 0.5, 0.5), 7.0)
    counted = in_frame(centres, (1, 60, 100), (1, 0.5, 0.5), 7.0).mean()
    assert counted == pytest.approx(along_y.sum() * along_x.sum() / 6000, abs=0.01)
