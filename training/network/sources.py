"""Labelled images to learn from. Only rows of the `train` split are read."""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
from scipy import ndimage

from cyclometry.simulation import random_scene

_STORED_DIAMETERS_PX = (6.0, 9.0, 13.0, 19.0, 28.0, 50.0)
_SINGLE_CELL_CLASSES = (
    "Prometaphase",
    "Metaphase",
    "MetaphaseAlignment",
    "Polylobed",
    "Apoptosis",
    "Grape",
    "Hole",
)


@dataclass(frozen=True)
class Source:
    """One image with its background near zero and nuclei near one, stored at several scales."""

    images: dict[float, np.ndarray]
    """By the nuclear diameter in pixels."""
    labels: np.ndarray
    diameter_px: float
    centres: np.ndarray
    is_simulated: bool


def source_of(image, labels, is_simulated=False):
    """Prepare one plane and its labels for sampling."""
    areas = np.bincount(labels.ravel())[1:]
    diameter_px = 2 * np.sqrt(np.median(areas[areas > 0]) / np.pi)
    image = image.astype(np.float32)
    image -= np.percentile(image[::2, ::2], 5)
    image /= max(np.percentile(image[labels > 0], 75), 1e-6)
    images = {diameter_px: image} if diameter_px < 60 else {}
    for stored_px in _STORED_DIAMETERS_PX:
        if stored_px < 0.85 * diameter_px:
            zoom = stored_px / diameter_px
            images[stored_px] = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    boxes = [box for box in ndimage.find_objects(labels) if box]
    centres = np.array([[(x.start + x.stop) / 2, (y.start + y.stop) / 2] for y, x in boxes])
    return Source(images, labels.astype(np.uint16), diameter_px, centres, is_simulated)


def training_rows(table):
    rows = pd.read_csv(table)
    return rows[rows["split"] == "train"]


def outlined_planes(folder):
    """The sources of a 2D set, and how often to draw each: rare kinds of image count for more."""
    rows = training_rows(folder / "images.csv")
    sources = [
        source_of(
            *(
                cv2.imread(str(folder / part / f"{name}.png"), cv2.IMREAD_UNCHANGED)
                for part in ("images", "labels")
            )
        )
        for name in rows["file"]
    ]
    weights = rows["nuclei"] ** 0.6 / rows.groupby("group")["file"].transform("size") ** 0.15
    return sources, (weights / weights.sum()).to_numpy()


def simulated_planes(count):
    """Simulated sources, and how often to draw each."""
    sources = []
    for seed in range(count):
        scene = random_scene((208, 208), seed, diameter_px=22)
        (image,) = scene.channels.values()
        if np.unique(scene.labels).size > 3:
            sources.append(source_of(image[0], scene.labels[0], is_simulated=True))
    return sources, np.full(len(sources), 1 / len(sources))


def mitotic_figures(folder):
    """Crops of one mitotic, lobed or dying cell, each with a mask made by a threshold."""
    rows = training_rows(folder / "labels.csv")
    crops = np.load(folder / "crops.npz")["dna"]
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
    figures = []
    for index in rows.loc[rows["class"].isin(_SINGLE_CELL_CLASSES), "index"]:
        crop = crops[index].astype(np.float32)
        crop -= np.percentile(crop, 20)
        smooth = cv2.GaussianBlur(crop, (0, 0), 1)
        level = np.percentile(smooth[24:40, 24:40], 85)
        closed = cv2.morphologyEx((smooth > 0.33 * level).astype(np.uint8), cv2.MORPH_CLOSE, disc)
        pieces, _ = ndimage.label(ndimage.binary_fill_holes(closed))
        mask = pieces == pieces[32, 32]
        if pieces[32, 32] and mask.sum() == mask[4:-4, 4:-4].sum() > 40:
            fade = cv2.GaussianBlur(cv2.dilate(mask.astype(np.float32), disc), (0, 0), 1.5)
            figures.append((np.maximum(crop, 0) * fade / level, mask.astype(np.uint8)))
    return figures
