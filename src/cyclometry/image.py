"""Array types. Inside the package every image is (z, y, x), and a 2D image is a stack of depth one."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cyclometry.errors import InputError

RawImage: TypeAlias = NDArray[Any]
"""Pixels in the type that the file stores."""
FloatImage: TypeAlias = NDArray[np.float32]
Mask: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[np.int32]
"""Zero for background; objects are numbered from 1."""
Values: TypeAlias = NDArray[np.float64]
"""One number per object."""
Spacing: TypeAlias = tuple[float, float, float]
"""Voxel size in micrometres as (z, y, x). At depth one, z is set to y and means nothing."""
Region: TypeAlias = tuple[slice, slice, slice]

WHOLE: Region = (slice(None), slice(None), slice(None))


@dataclass(frozen=True)
class Image:
    """One field's pixels, as (c, y, x) or (c, z, y, x), with what the file says about them."""

    pixels: RawImage
    channels: tuple[str, ...]
    spacing_um: tuple[float, ...] | None


def as_labels(array: RawImage, name: str) -> Labels:
    """Someone else's label image, checked. `name` starts the error message."""
    whole = array.dtype.kind != "f" or bool((array == np.rint(array)).all())
    if not whole or array.min() < 0 or array.max() > np.iinfo(np.int32).max:
        raise InputError(
            f"{name} holds values that are not labels. Labels are whole numbers: 0 for background, "
            "and one number per nucleus, up to 2,147,483,647."
        )
    return np.ascontiguousarray(array, np.int32)
