"""Labelled stacks to learn from, each set with how often to draw its members."""

from dataclasses import dataclass, replace

import numpy as np
import tifffile
from scipy import ndimage

from cyclometry.simulation import random_scene
from training.network.extrusion import extruded_scene
from training.network.optics import log_uniform
from training.network.sources import training_rows
from training.network.targets import UNKNOWN

DIAMETERS_PX = (10.5, 18.5)
_MADE_SHAPE = (22, 100, 100)
_PLANE_STEPS_PX = {"embryos": 1.75 / 0.8, "organoids": 5 / 0.598}


@dataclass(frozen=True)
class Stack:
    """One stack with its background near zero and nuclei near one."""

    image: np.ndarray
    labels: np.ndarray
    diameter_px: float
    planes_per_nucleus: float
    centres: np.ndarray
    is_simulated: bool


def stack_of(image, labels, plane_step_px, is_simulated=False):
    labels = labels.astype(np.int16)
    widest = np.max([np.bincount(plane.ravel(), minlength=labels.max() + 1) for plane in labels], axis=0)[1:]
    diameter_px = 2 * np.sqrt(np.median(widest[widest > 0]) / np.pi)
    image = image.astype(np.float32)
    image -= np.percentile(image[:, ::4, ::4], 20)
    image /= max(np.percentile(image[labels > 0], 70), 1e-6)
    boxes = [box for box in ndimage.find_objects(labels) if box]
    centres = np.array([[(span.start + span.stop) / 2 for span in box] for box in boxes])
    # Half precision lets a thousand simulated stacks fit in memory.
    image = image.astype(np.float16) if is_simulated else image
    return Stack(image, labels, diameter_px, diameter_px / plane_step_px, centres, is_simulated)


def outlined_stacks(folder):
    stacks = []
    for name in training_rows(folder / "images.csv")["file"]:
        image, labels = (tifffile.imread(folder / part / f"{name}.tif") for part in ("images", "labels"))
        stack = stack_of(image, labels, _PLANE_STEPS_PX[folder.name])
        stacks.append(_without_omissions(stack) if folder.name == "organoids" else stack)
    return stacks, np.array([len(stack.centres) for stack in stacks], float)


def _without_omissions(stack):
    """Mark bright places far from any outline as unknown, lest the network learn to skip real nuclei."""
    is_outlined = stack.labels > 0
    is_bright = stack.image > np.percentile(stack.image[is_outlined], 40)
    is_omitted = is_bright & ~ndimage.maximum_filter(is_outlined, (5, 7, 7))
    return replace(stack, labels=np.where(is_omitted, np.int16(UNKNOWN), stack.labels))


def _random_sampling(random):
    """A nuclear diameter and a distance between planes, in pixels."""
    diameter_px = log_uniform(random, *DIAMETERS_PX)
    return diameter_px, diameter_px / min(log_uniform(random, 1.7, 9), random.uniform(4.2, 6.2))


def simulated_stacks(count):
    random = np.random.default_rng(0)
    stacks = []
    for seed in range(count):
        diameter_px, step_px = _random_sampling(random)
        scene = random_scene(_MADE_SHAPE, seed, diameter_px=diameter_px, z_step_px=step_px)
        (image,) = scene.channels.values()
        if scene.labels.any():
            stacks.append(stack_of(image, scene.labels, step_px, is_simulated=True))
    # Real stacks lose most of their noise as they are shrunk to this scale, so clean scenes count for more.
    noise = np.array([np.abs(np.diff(stack.image[::4, ::4].astype(float))).mean() for stack in stacks])
    return stacks, 1 / np.clip(noise, 0.04, 0.16)


def extruded_stacks(sources, weights, count):
    random = np.random.default_rng(0)
    stacks = []
    for index in random.choice(len(sources), count, p=weights):
        diameter_px, step_px = _random_sampling(random)
        image, labels = extruded_scene(random, sources[index], 18, diameter_px, step_px)
        if labels.any():
            stacks.append(stack_of(image, labels, step_px, is_simulated=True))
    return stacks, np.ones(len(stacks))
