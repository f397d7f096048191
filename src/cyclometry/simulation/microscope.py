"""From emitted light to counts: bleed-through, fading, blur, shift, haze, shading, noise and saturation."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from cyclometry.image import FloatImage, Spacing
from cyclometry.simulation.grid import Grid, Shape
from cyclometry.simulation.recipe import Optics
from cyclometry.vocabulary import Role


def record(
    light: Mapping[str, FloatImage],
    grid: Grid,
    planes: slice,
    diameter_um: float,
    optics: Optics,
    rng: np.random.Generator,
) -> dict[str, NDArray[np.uint16]]:
    """Image the `planes` of the light's grid, one channel per role."""
    generators = dict(zip(Role, rng.spawn(len(Role)), strict=True))
    illumination = _illumination(grid.shape, optics)
    channels = {}
    for role, own in light.items():
        own_rng = generators[Role(role)]
        bled = [optics.bleed[other, role] * light[other] for other in light if (other, role) in optics.bleed]
        emitted = sum(bled, start=own)
        if optics.mottle:
            emitted = emitted + optics.mottle * _mottle(grid, diameter_um, own_rng)
        fading = optics.fading.get(role, 1.0) ** -np.linspace(0, 1, grid.shape[0], dtype=np.float32)
        emitted = emitted * fading[:, None, None]
        blur_um = (optics.axial_blur_um, optics.blur_um, optics.blur_um)
        seen = _blur(emitted, grid.spacing_um, planes, blur_um, optics.shift_um.get(role, (0, 0, 0)))
        if optics.haze:
            seen = (1 - optics.haze) * seen + optics.haze * _haze(emitted, grid, planes, diameter_um)
        channels[role] = _count((seen + optics.background) * illumination, optics, own_rng)
    return channels


def _weights(offsets: NDArray[np.float64], sigma: float) -> FloatImage:
    """A Gaussian integrated over each pixel, which stays exact when it is narrower than one."""
    sigma = max(sigma, 1e-3)
    weights = ndtr((offsets + 0.5) / sigma) - ndtr((offsets - 0.5) / sigma)
    return np.asarray(weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-3), np.float32)


def _blur(
    image: FloatImage, spacing_um: Spacing, planes: slice, blur_um: Spacing, shift_um: Spacing
) -> FloatImage:
    """Blur with a kernel that is off centre, which shifts the image in the same pass."""
    sigmas, shifts = np.divide(blur_um, spacing_um), np.divide(shift_um, spacing_um)
    if len(image) > 1:
        z = np.arange(len(image), dtype=float)
        image = np.tensordot(_weights(z - z[planes, None] + shifts[0], sigmas[0]), image, axes=1)
    reach = np.ceil(3 * sigmas + np.abs(shifts)) + 1
    along_y, along_x = (
        _weights(np.arange(-reach[axis], reach[axis] + 1) + shifts[axis], sigmas[axis]) for axis in (1, 2)
    )
    return np.stack([cv2.sepFilter2D(plane, -1, along_x, along_y) for plane in image], dtype=np.float32)


def _resize(image: FloatImage, height: int, width: int, interpolation: int) -> FloatImage:
    planes = [cv2.resize(plane, (width, height), interpolation=interpolation) for plane in image]
    return np.stack(planes, dtype=np.float32)


def _haze(image: FloatImage, grid: Grid, planes: slice, diameter_um: float) -> FloatImage:
    """A near halo and a far glow, computed on a coarse grid because both are smooth."""
    _, height, width = grid.shape
    z_um, y_um, x_um = grid.spacing_um
    step = max(1.0, 0.2 * diameter_um / x_um)
    coarse = _resize(image, int(height / step) + 1, int(width / step) + 1, cv2.INTER_AREA)
    spacing_um = (z_um, step * y_um, step * x_um)
    near, far = (
        _blur(coarse, spacing_um, planes, (2.5 * width_um, width_um, width_um), (0, 0, 0))
        for width_um in (0.25 * diameter_um, 0.9 * diameter_um)
    )
    return _resize((near + far) / 2, height, width, cv2.INTER_LINEAR)


def _mottle(grid: Grid, diameter_um: float, rng: np.random.Generator) -> FloatImage:
    knots = (grid.extent_um / (1.5 * diameter_um)).astype(int) + 2
    z = np.linspace(0, knots[0] - 1, grid.shape[0])
    coarse = np.tensordot(_weights(np.arange(knots[0]) - z[:, None], 0.4), rng.standard_normal(knots), axes=1)
    smooth = _resize(coarse.astype(np.float32), grid.shape[1], grid.shape[2], cv2.INTER_CUBIC)
    return np.asarray(np.exp(0.7 * smooth - 0.25))


def _illumination(shape: Shape, optics: Optics) -> FloatImage:
    y = np.linspace(0, 1, shape[1])[:, None] - optics.shading_centre[0]
    x = np.linspace(0, 1, shape[2]) - optics.shading_centre[1]
    squared = y**2 + x**2
    return np.asarray((1 - optics.shading) ** (squared / squared.max()), np.float32)


def _count(light: FloatImage, optics: Optics, rng: np.random.Generator) -> NDArray[np.uint16]:
    counts = np.empty(light.shape, np.uint16)
    for z, plane in enumerate(light):
        photons = rng.poisson(optics.photons * np.maximum(plane, 0)).astype(np.float32)
        read_noise = optics.read_noise * rng.standard_normal(plane.shape, np.float32)
        counts[z] = np.clip(np.rint(optics.gain * photons + optics.offset + read_noise), 0, optics.saturation)
    return counts
