"""The typical nuclear diameter, from the images alone."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from cyclometry.image import FloatImage, Spacing, Values
from cyclometry.kernels.filters import gaussian, local_maxima, resample
from cyclometry.kernels.labelling import label_sizes
from cyclometry.segmentation.basins import segment_basins
from cyclometry.segmentation.contrast import detection_limit

Q = dict(pw=1, rw=2, snr=0.5, it=1, aw=0.75, lo=0.5)


def estimate_diameter(images, spacing_um):
    views = [view for image in images for view in _views(image)]
    guess = _blob_diameter(views)
    if guess is None:
        return None
    for _ in range(Q["it"]):
        areas = np.concatenate([label_sizes(segment_basins(v, (1, 1, 1), guess))[1:] for v in views])
        if not len(areas):
            return None
        new = 2 * np.sqrt(
            np.quantile(areas, Q["lo"], weights=areas ** Q["aw"], method="inverted_cdf") / np.pi
        )
        guess = max(new, 5)
    return float(guess * spacing_um[2])


def _views(image):
    order = np.argsort([-p.std() for p in image])
    return [image[z : z + 1] for z in order[: max(1, min(4, len(image) // 3))]]


def _blob_diameter(views):
    d, r = np.concatenate([_blobs(v) for v in views], axis=1)
    if not len(d):
        return None
    r = np.minimum(r, np.sort(r)[max(0, len(r) - 3)])
    return float(np.quantile(d, 0.5, weights=r ** Q["rw"] * d ** Q["pw"], method="inverted_cdf"))


def _blobs(view):
    found = [np.empty((2, 0))]
    shrink = 1
    while min(view.shape[1:]) >= 8 and shrink <= 32:
        sig = 1.0 * 2 ** (np.arange(5) / 2)
        sm = np.concatenate([gaussian(view, (0, s, s)) for s in sig])
        dog = sm[:-1] - sm[1:]
        pk = local_maxima(dog) & (
            dog > Q["snr"] * 0.25 * min(detection_limit(view, 2), lim if shrink > 1 else np.inf)
        )
        if shrink == 1:
            lim = detection_limit(view, 2)
        pk[0] = pk[-1] = False
        k = np.nonzero(pk)[0]
        found.append(np.stack([sig[k] * 2**0.25 * 2 * 2**0.5 * shrink, dog[pk]]))
        view = resample(view, (1, view.shape[1] // 2, view.shape[2] // 2))
        shrink *= 2
    return np.concatenate(found, axis=1)
