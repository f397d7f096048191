import numpy as np
import pytest
from skimage.morphology import convex_hull_image

from cyclometry.errors import InputError
from cyclometry.kernels.pairs import tally_pairs
from cyclometry.learning.forests import Forests, write_forests
from cyclometry.segmentation.merge_features import MERGE_FEATURES
from cyclometry.segmentation.merging import (
    SHIPPED_MERGE_MODEL,
    Regions,
    forest_judge,
    load_merge_model,
    merge_pieces,
)

STEP = (1 / 16, 1 / 16, 1 / 16)
PAIR = np.array([[1, 2]])


def balls(apart_px, depth=1):
    """Two balls 16 pixels across, cut where they meet, and their image. At no distance they are one."""
    z, y, x = np.indices((depth, 24, 48)) - np.reshape([depth // 2, 12, 23.5], (3, 1, 1, 1))
    squared = (z**2 + y**2 + (abs(x) - apart_px / 2) ** 2) / 64
    labels = ((squared < 1) * np.where(x < 0, 1, 2)).astype(np.int32)
    grain = np.random.default_rng(0).normal(1, 0.08, labels.shape)
    return labels, (np.clip(1.3 - squared, 0, 1) * grain).astype(np.float32)


def features(labels, image, pair=PAIR):
    return dict(zip(MERGE_FEATURES, Regions(labels, image, STEP).features(pair)[0], strict=True))


@pytest.mark.parametrize("depth", [1, 19])
def test_a_neck_shows_in_the_features_and_keeps_nuclei_apart(depth):
    halves, touching = features(*balls(0, depth)), features(*balls(14, depth))
    assert len(halves) == 20
    assert touching["solidity"] < halves["solidity"] - 0.04
    assert halves["gap_max"] == 0 < touching["gap_mean"]
    assert touching["neck_curvature_mean"] < halves["neck_curvature_mean"] - 0.15
    assert touching["surface_on_interface_high"] < halves["surface_on_interface_low"] / 2
    assert touching["median_over_interface_low"] > 1.2 > halves["median_over_interface_high"]
    judge = forest_judge(load_merge_model())
    assert [merge_pieces(*balls(apart, depth), STEP, judge).max() for apart in (0, 14)] == [1, 2]


def test_features_ignore_the_order_of_the_pair_and_the_gain():
    labels, image = balls(10, 19)
    labels[:, :8][labels[:, :8] == 1] = 0
    image[labels == 2] *= 0.5
    assert features(labels, 8 * image, PAIR[:, ::-1]) == pytest.approx(features(labels, image))
    assert features(labels, image)["median_ratio"] == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("depth", [1, 19])
def test_hulls_are_close_to_scikit_images(depth):
    labels, image = balls(13, depth)
    hulls = tally_pairs(labels, image, STEP, PAIR, np.array([[0, 0, 0, *labels.shape]]), 0.25).hulls[0]
    parts = (labels > 0, labels == 1, labels == 2)
    expected = [convex_hull_image(part.squeeze(), offset_coordinates=False).sum() for part in parts]
    # A hull with few facets can only be larger than the true one.
    assert np.all((hulls >= expected) & (hulls < np.multiply(expected, 1.07)))


def merged_row(pieces, probability_of):
    """Merge a row of one-pixel pieces; `probability_of` is keyed by the pieces in a union."""
    labels = np.arange(1, pieces + 1, dtype=np.int32).reshape(1, 1, -1)

    def judge(regions, pairs):
        unions = [tuple(labels[np.isin(regions.labels, pair)]) for pair in pairs]
        return np.array([probability_of.get(union, 0) for union in unions])

    return merge_pieces(labels, np.ones(labels.shape, np.float32), STEP, judge).ravel().tolist()


def test_the_likeliest_pair_goes_first_and_the_new_region_is_judged_afresh():
    assert merged_row(3, {(1, 2): 0.8, (2, 3): 0.9}) == [1, 2, 2]
    assert merged_row(3, {(2, 3): 0.9, (1, 2, 3): 0.8}) == [1, 1, 1]


def test_an_outweighed_edge_gets_its_turn_once_its_rival_is_gone():
    assert merged_row(4, {(1, 2): 0.9, (2, 3): 0.85, (3, 4): 0.8}) == [1, 1, 3, 3]
    assert merged_row(4, {(1, 2): 0.9, (3, 4): 0.8, (1, 2, 3): 0.85}) == [1, 1, 1, 4]


def test_the_shipped_model_is_small_and_has_a_card():
    assert SHIPPED_MERGE_MODEL.stat().st_size < 2_000_000
    assert "python -m training.merge" in SHIPPED_MERGE_MODEL.with_suffix(".md").read_text(encoding="utf-8")


def test_a_model_of_other_features_is_refused(tmp_path):
    shipped = load_merge_model()
    write_forests(
        tmp_path / "old.npz", Forests(shipped.classes, shipped.features[::-1], shipped.trees), "merge", {}
    )
    with pytest.raises(InputError, match="other features"):
        load_merge_model(tmp_path / "old.npz")
