"""The public scans with contours, and the boxes and clicks that a user might give for them."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from tracersep.contour import trimmed
from tracersep.io.images import read_volume
from tracersep.volume import SUV


def contoured_case(folder):
    """The scan in SUV, and its manual contour on the same grid."""
    mask = read_volume(folder / "mask.nii.gz")
    return replace(read_volume(folder / "pet.nii.gz"), units=SUV), mask.like(mask.array > 0)


def random_box(truth, rng):
    """Two corners of a box 8 to 30 mm wider than the contour on each side."""
    corners = trimmed(truth).corners_ras()
    return corners.min(axis=0) - rng.uniform(8, 30, 3), corners.max(axis=0) + rng.uniform(8, 30, 3)


def random_click(scan, lesion, rng):
    """Any voxel of the lesion above 60% of its maximum."""
    return scan.to_ras(rng.choice(np.argwhere(lesion & (scan.array >= 0.6 * scan.array[lesion].max()))))


def nema_spheres(scan):
    """The centres of the phantom's six spheres, largest first."""
    smooth = ndimage.gaussian_filter(scan.array.astype(np.float32), 1.5)
    parts, _ = ndimage.label(smooth > 2.5 * np.median(smooth[smooth > 0.04 * smooth.max()]))
    largest = np.argsort(-np.bincount(parts.ravel())[1:])[:6] + 1
    return scan.to_ras(ndimage.center_of_mass(smooth, parts, largest))
