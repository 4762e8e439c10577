"""TNNMU's factorisation on every voxel, written plainly: the reference for the one on the histogram."""

import numpy as np


def dense_sources(image, order=8, component_count=9):
    """The components of an image, (components, *image.shape), by Gillis and Glineur's recursive NMU."""
    residual = (image.ravel().astype(float) / image.max()) ** np.arange(order + 1)[:, None]
    sources = []
    for _ in range(component_count):
        left, singular, right = np.linalg.svd(residual, full_matrices=False)
        x, y = np.abs(left[:, 0]) * np.sqrt(singular[0]), np.abs(right[0]) * np.sqrt(singular[0])
        multipliers = np.maximum(np.outer(x, y) - residual, 0)
        for j in range(1, 101):
            relaxed = residual - multipliers
            new_x = np.maximum(relaxed @ y, 0)
            new_x /= new_x.max() + 1e-16
            new_y = np.maximum(relaxed.T @ new_x, 0) / (new_x @ new_x + 1e-300)
            if new_x.any() and new_y.any():
                x, y = new_x, new_y
                multipliers = np.maximum(multipliers - (residual - np.outer(x, y)) / (j + 1), 0)
            else:
                multipliers /= 2
        sources.append(y.reshape(image.shape))
        residual = np.maximum(residual - np.outer(x, y), 0)
    return np.array(sources)


def dense_masks(image, tau=0.15, **settings):
    """Equation 11 for every component."""
    return [source >= tau * np.ptp(source) for source in dense_sources(image, **settings)]
