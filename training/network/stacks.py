"""Labelled stacks to learn from, and random 3D patches of them."""

from dataclasses import dataclass

import cv2
import numpy as np
import tifffile
from scipy import ndimage

from cyclometry.segmentation.network_contrast import even_contrast
from cyclometry.segmentation.network_maps import MOST_PLANES_PER_NUCLEUS, resample
from cyclometry.simulation import random_scene
from training.network.optics import blur, degrade, empty_field, log_uniform, vary_nuclei
from training.network.patches import random_turn, warp
from training.network.sources import training_rows
from training.network.targets import targets_of

PATCH_PX = 64
_PLANES_PER_BATCH = 48
_DIAMETERS_PX = (11.5, 20.0)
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
    labels = labels.astype(np.uint16)
    widest = np.max([np.bincount(plane.ravel(), minlength=labels.max() + 1) for plane in labels], axis=0)[1:]
    diameter_px = 2 * np.sqrt(np.median(widest[widest > 0]) / np.pi)
    image = image.astype(np.float32)
    image -= np.percentile(image[:, ::4, ::4], 20)
    image /= max(np.percentile(image[labels > 0], 70), 1e-6)
    centres = np.array(
        [[(span.start + span.stop) / 2 for span in box] for box in ndimage.find_objects(labels) if box]
    )
    # Half precision lets a thousand simulated stacks fit in memory.
    image = image.astype(np.float16) if is_simulated else image
    return Stack(image, labels, diameter_px, diameter_px / plane_step_px, centres, is_simulated)


def outlined_stacks(folder):
    return [
        stack_of(
            *(tifffile.imread(folder / part / f"{name}.tif") for part in ("images", "labels")),
            _PLANE_STEPS_PX[folder.name],
        )
        for name in training_rows(folder / "images.csv")["file"]
    ]


def simulated_stacks(count):
    random = np.random.default_rng(0)
    stacks = []
    for seed in range(count):
        diameter_px = log_uniform(random, *_DIAMETERS_PX)
        step_px = diameter_px / min(log_uniform(random, 1.7, 8), random.uniform(4.5, 6.5))
        scene = random_scene((22, 104, 104), seed, diameter_px=diameter_px, z_step_px=step_px)
        (image,) = scene.channels.values()
        if scene.labels.any():
            stacks.append(stack_of(image, scene.labels, step_px, is_simulated=True))
    return stacks


def _near(random, centre, size, length):
    """The start of a span that holds `centre` and, if it can, lies within the axis."""
    return int(np.clip(centre - random.uniform(0.1, 0.9) * size, 0, max(length - size, 0)))


def _cut_simulated(random, stack, depth):
    size = (depth, PATCH_PX, PATCH_PX)
    centre = stack.centres[random.integers(len(stack.centres))]
    starts = [_near(random, *axis) for axis in zip(centre, size, stack.labels.shape, strict=True)]
    window = tuple(slice(start, start + length) for start, length in zip(starts, size, strict=True))
    flipped = tuple(axis for axis in range(3) if random.random() < 0.5)
    order = (0, 2, 1) if random.random() < 0.5 else (0, 1, 2)
    image, labels = (
        np.flip(whole[window], flipped).transpose(order) for whole in (stack.image, stack.labels)
    )
    return image.astype(np.float32, order="C"), labels.astype(np.int32, order="C"), stack.planes_per_nucleus


def _cut_real(random, stack, depth):
    wanted = min(log_uniform(random, 2, 12), MOST_PLANES_PER_NUCLEUS * random.uniform(0.8, 1.25))
    plane_step = max(stack.planes_per_nucleus / wanted, 1.0)
    span = min(round(depth * plane_step), len(stack.labels))
    centre = stack.centres[random.integers(len(stack.centres))]
    if random.random() < 0.12:
        centre = random.random(3) * stack.labels.shape
    first = _near(random, centre[0], span, len(stack.labels))
    step = stack.diameter_px / log_uniform(random, *_DIAMETERS_PX)
    linear = random_turn(random) * step
    middle = centre[:0:-1] + random.uniform(-0.35, 0.35, 2) * PATCH_PX * step

    def turned(planes, interpolation):
        return np.stack(
            [warp(plane, linear, middle, PATCH_PX, interpolation, cv2.BORDER_REFLECT) for plane in planes]
        )

    picked = ((np.arange(depth) + 0.5) * span / depth).astype(int)
    labels = turned(stack.labels[first + picked], cv2.INTER_NEAREST).astype(np.int32)
    image = resample(turned(stack.image[first : first + span], cv2.INTER_LINEAR), labels.shape)
    if random.random() < 0.3:
        image = vary_nuclei(random, image, labels)
    flip = random.choice([-1, 1])
    return (
        np.ascontiguousarray(image[::flip]),
        np.ascontiguousarray(labels[::flip]),
        stack.planes_per_nucleus / plane_step,
    )


def random_block(random, stack, depth):
    """One input of the network and its labels, both (z, y, x)."""
    if random.random() < 0.02:
        shape = (depth, PATCH_PX, PATCH_PX)
        return even_contrast(empty_field(random, shape), 3), np.zeros(shape, np.int32)
    image, labels, planes_per_nucleus = (_cut_simulated if stack.is_simulated else _cut_real)(
        random, stack, depth
    )
    if stack.is_simulated and random.random() < 0.3:
        # Real stacks are mostly shrunk on their way in, or were denoised, so their noise is smoother.
        image = blur(image, random.uniform(0.5, 0.9))
    if random.random() < 0.6:
        image = degrade(random, image, 0.35 if stack.is_simulated else 0.7)
    if random.random() < 0.3:
        image = (
            image
            * np.exp(random.uniform(-0.4, 0.4) * np.linspace(-1, 1, depth, dtype=np.float32))[:, None, None]
        )
    return even_contrast(image, planes_per_nucleus, level=log_uniform(random, 0.6, 1.6)), labels


def stack_batch(random, stacks, weights):
    """A few patches of one depth. Some are very shallow, as stacks of a monolayer are."""
    depth = random.choice([16, 12, 6, 3], p=[0.6, 0.28, 0.08, 0.04])
    chosen = random.choice(len(stacks), _PLANES_PER_BATCH // depth, p=weights)
    images, labels = zip(*(random_block(random, stacks[index], depth) for index in chosen), strict=True)
    return np.stack(images)[:, :, None], np.concatenate([targets_of(one) for one in labels])
