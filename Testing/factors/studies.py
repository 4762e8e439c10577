"""Small studies made of known factors."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.optimize import linear_sum_assignment

from tracersep.study import DynamicStudy, planar_geometry

CENTRES = [(0.2, 0.55), (0.55, 0.3), (0.85, 0.5), (0.35, 0.8), (0.65, 0.72)]


def known_curves(time_s, total_s):
    """Blood, an organ that fills and drains, a late store, a slow accumulator, and a passing wave."""
    u = time_s / total_s
    return np.array(
        [
            (1 - np.exp(-u / 0.01)) * (0.75 * np.exp(-u / 0.08) + 0.25 * np.exp(-u)),
            u / 0.2 * np.exp(1 - u / 0.2),
            np.maximum(u - 0.3, 0) / 0.7,
            1 - np.exp(-u / 0.25),
            np.exp(-(((u - 0.55) / 0.12) ** 2)),
        ]
    )


def known_images(shape):
    """Blurred balls, of which some overlap, in a (k, j, i) grid."""
    k, j, i = np.meshgrid(*((np.arange(size) + 0.5) / size for size in shape), indexing="ij", sparse=True)
    balls = [(k - 0.5) ** 2 + (j - row) ** 2 + (i - column) ** 2 < 0.17**2 for row, column in CENTRES]
    return np.array([gaussian_filter(ball.astype(float), shape[1] / 50) for ball in balls])


def known_study(count=3, shape=(1, 32, 32), duration_s=(15.0,) * 40, peak_cps=4.0, seed=0, start_s=None):
    """A study in Poisson counts, its true images, and its true curves."""
    duration_s = np.asarray(duration_s, float)
    start_s = np.cumsum(duration_s) - duration_s if start_s is None else start_s
    images = known_images(shape)[:count]
    curves = peak_cps * known_curves(start_s + duration_s / 2, start_s[-1] + duration_s[-1])[:count]
    frames = np.random.default_rng(seed).poisson(np.tensordot((curves * duration_s).T, images, 1))
    return DynamicStudy(frames.astype(np.float32), start_s, duration_s, planar_geometry(None, 4, 4)), images, curves


def likeness(result, images, curves):
    """Per true factor, the correlations of its image and of its curve with those of the factor matched to it."""
    count = len(images)
    by_image = np.corrcoef(images.reshape(count, -1), result.images.reshape(len(result.images), -1))[:count, count:]
    by_curve = np.corrcoef(curves, result.curves)[:count, count:]
    pairs = linear_sum_assignment(-by_image)
    return by_image[pairs], by_curve[pairs]
