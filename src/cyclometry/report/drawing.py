"""Pictures of fields: contrast, outlines, and PNG files."""

from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from cyclometry.image import Labels, RawImage

Picture: TypeAlias = NDArray[np.uint8]
"""(y, x, 3), red first."""
Colour: TypeAlias = tuple[int, int, int]


def grey_picture(plane: RawImage) -> Picture:
    """A (y, x) plane, stretched so that dim and bright nuclei both show."""
    low, high = np.percentile(plane[::2, ::2], [5, 99.8])
    scaled = np.clip((plane.astype(np.float32) - low) / max(high - low, 1e-9), 0, 1) ** 0.75
    return np.repeat((255 * scaled).astype(np.uint8)[..., None], 3, axis=2)


def draw_outlines(
    picture: Picture, labels: Labels, colours: Colour | NDArray[np.uint8] = (255, 214, 0)
) -> Picture:
    """Draw each (y, x) label's inner edge, in one colour or in `colours[label]`."""
    padded = np.pad(labels, 1, mode="edge")
    neighbours = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    edge = (labels > 0) & np.logical_or.reduce([neighbour != labels for neighbour in neighbours])
    drawn = picture.copy()
    drawn[edge] = colours if isinstance(colours, tuple) else colours[labels[edge]]
    return drawn


def outlined(
    plane: RawImage, labels: Labels, colours: Colour | NDArray[np.uint8] = (255, 214, 0), zoom: int = 1
) -> Picture:
    """A (y, x) plane with its outlines, enlarged `zoom` times so that they do not hide small nuclei."""
    picture = np.asarray(cv2.resize(grey_picture(plane), None, fx=zoom, fy=zoom), np.uint8)
    return draw_outlines(picture, labels.repeat(zoom, axis=0).repeat(zoom, axis=1), colours)


def encode(picture: Picture, suffix: str = ".png") -> bytes:
    """The bytes of a PNG or JPEG file."""
    return cv2.imencode(suffix, picture[..., ::-1])[1].tobytes()
