"""The colours that Slicer's views and the reports share, as red, green and blue from 0 to 1."""

Colour = tuple[float, float, float]

GREY: Colour = (0.45, 0.45, 0.45)

# The first six stay apart for colour-blind readers.
_PALETTE: tuple[Colour, ...] = (
    (0.84, 0.37, 0.0),
    (0.0, 0.45, 0.7),
    (0.0, 0.62, 0.45),
    (0.8, 0.47, 0.65),
    (0.9, 0.62, 0.0),
    (0.34, 0.71, 0.91),
    (0.45, 0.25, 0.65),
    (0.5, 0.5, 0.1),
    (0.55, 0.3, 0.2),
    (0.2, 0.2, 0.2),
)
OUTLINE, NOT_COUNTED = _PALETTE[0], _PALETTE[6]
REFERENCE_REGION, NEW_LESION = _PALETTE[2], _PALETTE[1]
_REGIONS = {
    "left kidney": _PALETTE[0],
    "right kidney": _PALETTE[1],
    "heart": _PALETTE[3],
    "left pelvis": _PALETTE[4],
    "right pelvis": _PALETTE[5],
    "bladder": _PALETTE[2],
    "injection site": _PALETTE[6],
}


def colour(index: int) -> Colour:
    """Return the colour of the factor, method or series with this index."""
    return _PALETTE[index % len(_PALETTE)]


def reader_colour(index: int) -> Colour:
    """Return the colour of a manual contour, which is never that of a lesion, a focus or a reference region."""
    free = [each for each in _PALETTE if each not in (OUTLINE, NOT_COUNTED, REFERENCE_REGION)]
    return free[index % len(free)]


def region_colour(name: str) -> Colour:
    """Return the colour of a renogram's region: one for each side, lighter for its pelvis."""
    return _REGIONS.get(name) or _REGIONS.get(f"{name.split()[0]} kidney", GREY)
