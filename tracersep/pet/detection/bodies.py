"""Telling a lesion from a neighbour that it touches: they meet over a small part of their surfaces."""

import numpy as np
from numpy.typing import NDArray

from tracersep.pet.ascent import local_maxima

JOINING_CONTACT = 0.125
"""Two equal parts are one body if they share this much of their surface. The halves of a ball share a third."""


def bodies(image: NDArray, spacing_mm: NDArray, region: NDArray) -> NDArray[np.intp]:
    """Label the bodies in a region, with 0 outside it.

    The region is cut along the valleys between the image's peaks, and the pieces are joined, widest contact first,
    until only narrow necks are left. The result does not depend on where a user clicked.
    """
    peaks, numbers = np.unique(local_maxima(image, region), return_inverse=True)
    pieces = np.zeros(region.shape, np.intp)
    pieces[region] = numbers + 1
    count = len(peaks) + 1
    contacts = np.zeros((count, count))
    for axis, face_mm2 in enumerate(spacing_mm.prod() / spacing_mm):
        lines = np.pad(pieces, 1).swapaxes(axis, 0)
        faces = lines[1:] != lines[:-1]
        np.add.at(contacts, (lines[1:][faces], lines[:-1][faces]), face_mm2)
    return _joined(contacts + contacts.T)[pieces]


def _joined(contacts: NDArray) -> NDArray[np.intp]:
    """Give the body of each piece, given the area of contact between each pair. Piece 0 is the outside."""
    body = np.arange(len(contacts))
    exposed = contacts[:, 0] + 1e-9
    contacts[0] = contacts[:, 0] = 0
    first, second = np.nonzero(contacts)
    while (apart := first != second).any():
        first, second = first[apart], second[apart]
        area = contacts[first, second]
        radius = np.sqrt(exposed + contacts.sum(axis=1))
        # At the same gap, a ball shares twice as much of its surface with a far larger body as with its equal.
        shares = area / (area + exposed[first]) * (1 + np.minimum(radius[first] / radius[second], 1)) / 2
        if shares.max() < JOINING_CONTACT:
            break
        gone, kept = first[shares.argmax()], second[shares.argmax()]
        for labels in (body, first, second):
            labels[labels == gone] = kept
        exposed[kept] += exposed[gone]
        contacts[kept] += contacts[gone]
        contacts[:, kept] += contacts[:, gone]
        contacts[gone] = contacts[:, gone] = contacts[kept, kept] = 0
    return body
