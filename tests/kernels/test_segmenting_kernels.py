import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import graph, morphology, segmentation

from cyclometry.kernels.adjacency import join_shallow, touching_pairs
from cyclometry.kernels.distance import distance_map
from cyclometry.kernels.filters import box_maximum, gaussian, local_maxima, resample
from cyclometry.kernels.labelling import components, drop_small, fill_holes, label_means, relabel
from cyclometry.kernels.median import median_3
from cyclometry.kernels.watershed import fill_pits, watershed

shapes = st.tuples(st.integers(1, 6), st.integers(1, 20), st.integers(1, 40))
images = st.builds(
    lambda shape, seed: np.random.default_rng(seed).random(shape, dtype=np.float32),
    shapes,
    st.integers(0, 999),
)


@given(images, st.sampled_from([3, 1000]))
def test_the_median_is_scipys(image, levels):
    image = np.floor(image * levels)
    assert np.array_equal(median_3(image), ndimage.median_filter(image, 3, mode="nearest"))


@given(images, st.tuples(*[st.sampled_from([0, 0.6, 2.5])] * 3))
def test_the_gaussian_is_scipys(image, sigmas):
    assert gaussian(image, sigmas) == pytest.approx(
        ndimage.gaussian_filter(image, sigmas, truncate=3), abs=1e-5
    )


@given(images, st.tuples(*[st.integers(0, 3)] * 3))
def test_the_box_maximum_is_scipys(image, radii):
    assert np.array_equal(box_maximum(image, radii), ndimage.maximum_filter(image, 2 * np.array(radii) + 1))


def test_shrinking_averages_whole_blocks():
    image = np.random.default_rng(0).random((4, 6, 8), dtype=np.float32)
    blocks = image.reshape(2, 2, 2, 3, 4, 2).mean(axis=(1, 3, 5))
    assert resample(image, (2, 2, 4)) == pytest.approx(blocks, abs=1e-6)


@given(images, st.sampled_from([(1, 1, 1), (2.0, 0.5, 0.5), (0.3, 1.0, 1.7)]))
def test_the_distance_map_is_scipys(image, spacing):
    mask = image > max(0.03, image.min())
    expected = ndimage.distance_transform_edt(mask, sampling=spacing)
    assert distance_map(mask, spacing) == pytest.approx(expected, abs=1e-4)


@given(shapes, st.integers(0, 999))
def test_the_watershed_is_scikit_images(shape, seed):
    random = np.random.default_rng(seed)
    height = random.permutation(np.prod(shape)).reshape(shape).astype(np.float32)
    mask = random.random(shape) > 0.2
    masked = np.where(mask, height, np.inf)
    pits = mask & (masked == ndimage.grey_erosion(masked, footprint=ndimage.generate_binary_structure(3, 1)))
    seeds = ndimage.label(pits)[0].astype(np.int32)
    assert np.array_equal(watershed(height, seeds, mask), segmentation.watershed(height, seeds, mask=mask))


def test_the_watershed_leaves_unseeded_islands_empty_and_halves_a_plateau():
    mask = np.array([[[1, 1, 1, 1, 0, 1]]], dtype=bool)
    seeds = np.array([[[7, 0, 0, 70000, 3, 0]]], dtype=np.int32)
    flooded = watershed(np.zeros(mask.shape, np.float32), seeds, mask)
    assert flooded.ravel().tolist() == [7, 7, 70000, 70000, 0, 0]


@given(images)
def test_filling_pits_is_reconstruction_by_erosion(image):
    outlets = np.zeros(image.shape, dtype=bool)
    outlets[..., 0] = True
    cross = ndimage.generate_binary_structure(3, 1)
    expected = morphology.reconstruction(np.where(outlets, image, 1), image, "erosion", cross)
    assert fill_pits(image, outlets, np.ones_like(outlets)) == pytest.approx(expected, abs=1e-4)


@given(images)
def test_touching_pairs_are_the_edges_of_the_region_graph(image):
    labels = (image * 30).astype(np.int32)
    edges = graph.RAG(labels, connectivity=1).edges
    assert touching_pairs(labels).tolist() == sorted(sorted(edge) for edge in edges if 0 not in edge)


def test_joining_leaves_one_region_for_each_prominent_summit():
    relief = gaussian(np.random.default_rng(1).random((1, 60, 60), dtype=np.float32), (0, 2, 2))
    cross = ndimage.generate_binary_structure(3, 1)
    seeds = ndimage.label(relief == ndimage.maximum_filter(relief, footprint=cross))[0].astype(np.int32)
    joined = join_shallow(watershed(-relief, seeds, relief > 0), relief, 0.03)
    assert len(np.unique(joined)) == morphology.h_maxima(relief, 0.03, footprint=cross).sum() < seeds.max()


@given(images)
def test_hole_filling_is_scipys_in_each_plane(image):
    mask = image > 0.4
    assert np.array_equal(fill_holes(mask, np.inf), [ndimage.binary_fill_holes(plane) for plane in mask])


def test_a_large_hole_stays_open():
    ring = np.pad(np.zeros((1, 3, 3), dtype=bool), ((0, 0), (1, 1), (1, 1)), constant_values=True)
    assert np.array_equal(fill_holes(ring, 8), ring)
    assert fill_holes(ring, 9).all()


@pytest.mark.parametrize("largest", [5, 2**40])
def test_relabelling_keeps_the_order(largest):
    assert relabel(np.array([[[largest, 0, 2, 2, -1, 4]]])).ravel().tolist() == [3, 0, 1, 1, 0, 2]


def test_small_objects_go_and_the_rest_are_measured():
    image = np.array([[[1, 0, 2, 4, 0, 5, 5, 8]]], dtype=np.float32)
    labels = drop_small(components(image > 0), 2)
    assert label_means(labels, image).tolist() == [0, 3, 6]
    assert np.flatnonzero(local_maxima(image)).tolist() == [0, 3, 5, 7]
