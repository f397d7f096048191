"""How high noise reaches in an image, so that an empty field yields no nuclei."""

import numpy as np

from cyclometry.image import FloatImage
from cyclometry.kernels.filters import gaussian, resample

_TILE_PX = 12
_QUIET_SHARE = 0.2
_MOST_REPEATS = 0.7


def detection_limit(image: FloatImage, sigma_px: float) -> float:
    """A rise over its surround that noise does not reach, once the image is smoothed by `sigma_px`.

    It is nine standard deviations of the quieter parts, which leaves room for shot noise under shading.
    """
    white = 2.2 * noise_level(image) / max(sigma_px, 1)
    if sigma_px < 1.5:
        return white
    # Interpolation and compression blur noise, so it is judged at the scale in question too. But in a
    # packed field that scale holds nuclei everywhere, which must not raise the limit without bound.
    coarse = resample(image, (len(image), *(max(1, round(size / sigma_px)) for size in image.shape[1:])))
    return float(np.clip(2.2 * noise_level(coarse), white, 2 * white))


def noise_level(image: FloatImage) -> float:
    """The RMS of pixel-sized detail, in the quieter parts of the image."""
    image = image[:: max(1, len(image) // 8)]
    detail = image - gaussian(image, (0, 1, 1))
    tiles = (len(image), *(max(1, size // _TILE_PX) for size in image.shape[1:]))
    power = resample(detail * detail, tiles)
    # Padding and masked-out parts are constant, and say nothing of the noise elsewhere.
    repeats = np.zeros(image.shape, dtype=np.float32)
    repeats[:, :, 1:] = image[:, :, 1:] == image[:, :, :-1]
    varies = resample(repeats, tiles) < _MOST_REPEATS
    if varies.mean() > 0.5:
        power = power[varies]
    # Where the pixels are whole counts, a smooth slope is a staircase.
    sample = image[:, ::4, ::4]
    rounding = 0.3 if np.array_equal(sample, sample.round()) and np.ptp(sample) > 2 else 0
    return float(
        max(np.sqrt(np.quantile(power, _QUIET_SHARE)), rounding, 4 * np.spacing(np.abs(sample).mean()))
    )


def looks_like_noise(smooth: FloatImage, independent_spots: float) -> bool:
    """Whether the values are Gaussian, as smoothed noise is however it was blurred, and nuclei are not."""
    inner = smooth[tuple(slice(size // 10, size - size // 10) for size in smooth.shape)][:, ::2, ::2]
    mean, sd = inner.mean(), max(inner.std(), np.finfo(np.float32).tiny)
    if smooth.max() > mean + 9 * sd:  # the edges are noisier, as smoothing mirrors them
        return False
    scores = (inner - mean) / sd
    squares = scores * scores
    tolerance = min(0.5, 0.15 + 4 / np.sqrt(independent_spots))
    skew, excess_kurtosis = (squares * scores).mean(), (squares * squares).mean() - 3
    return bool(abs(skew) < tolerance and abs(excess_kurtosis) < 2 * tolerance)
