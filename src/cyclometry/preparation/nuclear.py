"""The image on which nuclei are outlined."""

from collections.abc import Collection, Mapping

import numpy as np

from cyclometry.image import FloatImage, RawImage
from cyclometry.vocabulary import CHROMATIN_ROLES, REPORTER_ROLES


def nuclear_roles(roles: Collection[str]) -> list[str]:
    """The chromatin channel; without one, the FUCCI reporters together; without those, the first channel."""
    chromatin: list[str] = [role for role in (*CHROMATIN_ROLES, "nuclei") if role in roles]
    return chromatin[:1] or [role for role in REPORTER_ROLES if role in roles] or list(roles)[:1]


def nuclear_image(channels: Mapping[str, RawImage]) -> FloatImage:
    images = [np.ascontiguousarray(channels[role], np.float32) for role in nuclear_roles(channels)]
    if len(images) == 1:
        return images[0]
    return np.add(*(_levelled(image) for image in images))


def _levelled(image: FloatImage) -> FloatImage:
    """Scaled so that lit nuclei are near one. A channel with none is held down by its noise."""
    sample = image[:, ::2, ::2]
    low, middle, high = np.percentile(sample, [5, 30, 99.5])
    return (image - np.float32(middle)) / np.float32(max(high - middle, 20 * (middle - low), 1e-9))
