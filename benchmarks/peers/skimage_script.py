"""The script that a capable user would write with scikit-image, told the nuclear diameter."""

import numpy as np
from scipy import ndimage
from skimage import feature, filters, measure, morphology, segmentation

_INTENSITY = ("intensity_mean", "intensity_min", "intensity_max", "intensity_std")
_SHAPE_2D = ("area", "perimeter", "eccentricity", "solidity", "axis_major_length", "axis_minor_length")
_SHAPE_3D = ("area", "extent", "inertia_tensor_eigvals")


def segment_by_distance(image, spacing, diameter, smoothing=1 / 16):
    """Otsu's threshold, split by a watershed of the distance map. In 2D or 3D."""
    spacing = np.asarray(spacing, float)
    sigmas = smoothing * diameter / spacing
    smooth = filters.gaussian(image, sigmas)
    mask = ndimage.binary_fill_holes(smooth > filters.threshold_otsu(smooth))
    mask = morphology.remove_small_objects(mask, max_size=int(_least_voxels(spacing, diameter)))
    distance = ndimage.distance_transform_edt(mask, None if image.ndim == 2 else spacing)
    reach = np.maximum(np.rint(diameter / 3 / spacing), 1).astype(int)
    apart = {"min_distance": int(reach[0])} if image.ndim == 2 else {"footprint": np.ones(2 * reach + 1)}
    peaks = feature.peak_local_max(ndimage.gaussian_filter(distance, sigmas), exclude_border=False, **apart)
    return segmentation.watershed(-distance, _seeds(peaks, image.shape), mask=mask)


def segment_by_blobs(stack, spacing, diameter):
    """A local threshold and Laplacian-of-Gaussian seeds: Chittajallu et al. 2015 without the merging."""
    spacing = np.asarray(spacing, float)
    smooth = ndimage.median_filter(stack, 3).astype(np.float32)
    window = int(4 * diameter / spacing[1]) | 1
    local_mean = filters.threshold_local(smooth, (1, window, window), method="mean")
    background = np.percentile(smooth, 10)
    floor = background + 0.6 * (filters.threshold_li(smooth[:, ::4, ::4]) - background)
    mask = ndimage.binary_opening((smooth > local_mean) & (smooth > floor), np.ones((1, 3, 3)))
    mask = np.stack([ndimage.binary_fill_holes(plane) for plane in mask])

    response = np.full(stack.shape, -np.inf, np.float32)
    for scale in np.geomspace(0.6, 1.4, 5) * diameter / (2 * np.sqrt(3)):
        np.maximum(response, -_laplacian(smooth, scale / spacing), out=response)
    box = np.maximum((0.6 * diameter / spacing).astype(int) | 1, 3)
    peaks = np.argwhere((response == ndimage.maximum_filter(response, box)) & mask & (response > 0))
    labels = segmentation.watershed(-response, _seeds(peaks, stack.shape), mask=mask)
    too_small = np.bincount(labels.ravel()) < _least_voxels(spacing, diameter)
    labels[too_small[labels]] = 0
    return labels


def analyse_field(image, diameter_px):
    labels = segment_by_distance(image, (1, 1), diameter_px)
    return measure.regionprops_table(labels, image, ("label", "centroid", *_SHAPE_2D, *_INTENSITY))


def analyse_stack(stack, spacing, diameter):
    import mahotas

    labels = segment_by_blobs(stack, spacing, diameter)
    properties = ("label", "centroid", *_SHAPE_3D, *_INTENSITY)
    table = measure.regionprops_table(labels, stack, properties, spacing=spacing)
    table |= measure.regionprops_table(labels, properties=("solidity",))
    table["texture"] = []
    for region in measure.regionprops(labels, stack):
        above_least = region.image_intensity.astype(np.float32) - region.intensity_min
        levels = 1 + 63 * above_least / max(region.intensity_max - region.intensity_min, 1)
        try:
            texture = mahotas.features.haralick(
                (levels * region.image).astype(np.uint8), ignore_zeros=True, return_mean=True
            )
        except ValueError:  # An object one plane thick has no pairs of voxels along z.
            texture = None
        table["texture"].append(texture)
    return table


def _laplacian(stack, sigmas):
    """Scale-normalised on each axis, since SciPy's own is wrong for voxels that are not cubes."""
    return sum(
        float(sigma**2) * ndimage.gaussian_filter(stack, sigmas, order=order)
        for sigma, order in zip(sigmas, 2 * np.eye(3, dtype=int), strict=True)
    )


def _least_voxels(spacing, diameter):
    return diameter ** len(spacing) / 20 / spacing.prod()


def _seeds(points, shape):
    seeds = np.zeros(shape, np.int32)
    seeds[tuple(points.T)] = np.arange(1, len(points) + 1)
    return seeds
