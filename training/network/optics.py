"""Random changes that stand in for other stains, microscopes and cameras. Images are (z, y, x)."""

import cv2
import numpy as np

from cyclometry.kernels.filters import resample

_NOISE = np.random.default_rng(0).standard_normal(1 << 21, dtype=np.float32)


def log_uniform(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def blur(image, sigma_px):
    return np.stack([cv2.GaussianBlur(plane, (0, 0), sigma_px) for plane in image])


def smooth_field(random, shape, knots):
    """A plane of smooth noise with a standard deviation near one."""
    coarse = random.standard_normal((knots, knots), dtype=np.float32)
    return cv2.resize(coarse, shape[:-3:-1], interpolation=cv2.INTER_CUBIC)


def vary_nuclei(random, image, labels):
    """Give each nucleus its own brightness, so that dim ones lie beside bright ones."""
    gains = np.exp(random.normal(0, random.uniform(0.2, 0.6), labels.max() + 2)).astype(np.float32)
    inside = (labels > 0).astype(np.float32)
    spread = (blur(gains[labels] * inside, 1.5) + 0.01) / (blur(inside, 1.5) + 0.01)
    return image * spread


def add_noise(random, image, sigma):
    """Shot and read noise, sometimes correlated as in an enlarged image."""
    depth, height, width = image.shape
    zoom = random.uniform(1, 2.2) if random.random() < 0.4 else 1
    shape = (depth, int(height / zoom), int(width / zoom))
    start = random.integers(_NOISE.size - image.size)
    noise = resample(_NOISE[start : start + np.prod(shape)].reshape(shape), (height, width))
    shot = random.random()
    return image + sigma * noise * np.sqrt(1 - shot + 2 * shot * np.clip(image, 0, 4))


def add_specks(random, image):
    specks = np.zeros_like(image)
    for _ in range(random.integers(1, 5)):
        z, y, x = (int(random.integers(size)) for size in image.shape)
        cv2.circle(specks[z], (x, y), int(random.integers(0, 3)), log_uniform(random, 0.5, 100), -1)
    return image + blur(specks, 0.5)


def degrade(random, image, strength=1.0):
    """Apply some of: blur, haze, gamma, texture, shading, specks, noise and clipping."""

    def sometimes(chance):
        return random.random() < chance * strength

    height, width = image.shape[1:]
    if sometimes(0.15):
        grain = smooth_field(random, image.shape, int(width / random.uniform(2, 5)))
        image = image * np.exp(random.uniform(0.05, 0.25) * grain)
    if sometimes(0.2):
        image = blur(image, random.uniform(0.5, 1.6))
    elif sometimes(0.15):
        zoom = random.uniform(1.2, 2.4)
        image = resample(resample(image, (int(height / zoom), int(width / zoom))), (height, width))
    if sometimes(0.25):
        haze = blur(resample(image, (height // 4, width // 4)), random.uniform(0.8, 3))
        share = random.uniform(0.1, 0.55)
        image = (1 - share) * image + 1.3 * share * resample(haze, (height, width))
    if sometimes(0.35):
        image = np.maximum(image + 0.05, 0) ** log_uniform(random, 0.65, 1.5) - 0.05
    if sometimes(0.25):
        cloud = smooth_field(random, image.shape, random.integers(2, 7))
        image = image + log_uniform(random, 0.02, 0.2) * np.abs(cloud)
    if sometimes(0.3):
        image = (image + random.uniform(0, 0.6)) * np.exp(0.25 * smooth_field(random, image.shape, 2))
    if sometimes(0.08):
        image = add_specks(random, image)
    if sometimes(0.45):
        image = add_noise(random, image, log_uniform(random, 0.01, 0.25))
    if sometimes(0.04):
        image = add_stripes(random, image, log_uniform(random, 0.01, 0.12))
    if sometimes(0.12):
        image = np.minimum(image, np.median(image[:, ::4, ::4]) + random.uniform(0.6, 1.5))
    if sometimes(0.08):
        image = np.maximum(image, random.uniform(0, 0.15))
    return image.astype(np.float32)


def add_stripes(random, image, sigma):
    """The noise of a camera whose rows or columns differ in offset."""
    shape = [1, 1, 1]
    axis = random.integers(1, 3)
    shape[axis] = image.shape[axis]
    zoom = random.uniform(1, 2.2)
    offsets = random.standard_normal(shape[axis], dtype=np.float32)
    positions = np.arange(shape[axis])
    return image + sigma * np.interp(positions / zoom, positions, offsets).astype(np.float32).reshape(shape)


def empty_field(random, shape):
    """Noise with shading, stripes and dust; perhaps smoothed, enlarged, or in very few grey levels."""
    depth, height, width = shape
    zoom = random.uniform(1, 2.5) if random.random() < 0.5 else 1
    image = random.standard_normal((depth, int(height / zoom), int(width / zoom)), dtype=np.float32)
    if random.random() < 0.3:
        image = blur(image, random.uniform(0.5, 1.5))
        image /= image.std()
    if random.random() < 0.2:
        image = add_stripes(random, image, random.uniform(0.3, 2))
    if random.random() < 0.3:
        image = image + log_uniform(random, 0.1, 30) * smooth_field(
            random, image.shape, random.integers(2, 4)
        )
    elif random.random() < 0.4:
        y, x = (np.linspace(-1, 1, size) + random.normal(0, 0.3) for size in image.shape[1:])
        vignette = np.exp(-(y[:, None] ** 2 + x**2) / random.uniform(0.5, 3)).astype(np.float32)
        image = image + log_uniform(random, 3, 500) * vignette
    if random.random() < 0.25:
        image = np.maximum(np.round(image * random.uniform(0.25, 1) - random.uniform(0, 1)), 0)
    if random.random() < 0.25:
        image = add_specks(random, image / 10)
    return resample(image.astype(np.float32), (height, width))
