"""A dynamic study: frames with their geometry, units and timing."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError
from tracersep.volume import Volume

View = Literal["posterior", "anterior"]


@dataclass(frozen=True, eq=False)
class DynamicStudy:
    """Frames of one camera view, or of a dynamic PET.

    Attributes
    ----------
    frames
        Indexed (time, k, j, i). A planar study has one k, and is stored as the camera sees it: row 0 is towards the
        head, and column 0 is the patient's left in a posterior view and the patient's right in an anterior one.
    frame_start_s, frame_duration_s
        Counted from the start of the study. Frames may differ in length, and may have pauses between them.
    ijk_to_ras
        The grid of one frame, as in `Volume`.
    view
        None where it is unknown or, in 3-D, has no meaning.
    units
        "counts" means counts per frame, which grow with its length. Anything else ("Bq/mL", "SUVbw") is a rate.
    half_life_s
        Of the nuclide, where it is known and the frames are not yet corrected for decay.
    tracer
        The radiopharmaceutical, where known.
    opposite
        The other detector's view of the same frames, as that detector sees it.
    examination
        What the header says that the study is of: "renal", "hepatobiliary", "bone" and so on.
    """

    frames: NDArray
    frame_start_s: NDArray[np.float64]
    frame_duration_s: NDArray[np.float64]
    ijk_to_ras: NDArray[np.float64]
    view: View | None = None
    units: str = "counts"
    half_life_s: float | None = None
    tracer: str | None = None
    opposite: "DynamicStudy | None" = None
    examination: str | None = None

    def __post_init__(self) -> None:
        if self.frames.ndim != 4:
            raise InputError(f"Frames are indexed (time, k, j, i), and this array has {self.frames.ndim} dimensions.")
        if not len(self.frames) == len(self.frame_start_s) == len(self.frame_duration_s):
            raise InputError(
                f"The study has {len(self.frames)} frames, but times for {len(self.frame_duration_s)}. "
                "Give one time per frame."
            )
        times = np.concatenate([self.frame_start_s, self.frame_duration_s])
        if (
            not np.isfinite(times).all()
            or (self.frame_duration_s <= 0).any()
            or (np.diff(self.frame_start_s) <= 0).any()
        ):
            raise InputError("Frames must follow one another and each must last some time. Check the frame times.")

    @property
    def frame_mid_s(self) -> NDArray[np.float64]:
        return self.frame_start_s + self.frame_duration_s / 2

    @property
    def is_planar(self) -> bool:
        return self.frames.shape[1] == 1

    @property
    def pixel_mm(self) -> NDArray[np.float64]:
        """Distance between rows, then between columns."""
        return self.volume(self.frames[0]).spacing_mm[1:]

    def volume(self, image: NDArray) -> Volume:
        """Return an image or mask, (k, j, i) or planar (j, i), on the grid of one frame."""
        return Volume(image.reshape(self.frames.shape[1:]), self.ijk_to_ras)


def planar_geometry(view: View | None, row_mm: float, column_mm: float) -> NDArray[np.float64]:
    """`ijk_to_ras` of a planar image: a coronal plane, with its first pixel at the origin."""
    rightwards = -1.0 if view == "anterior" else 1.0
    return np.array([[rightwards * column_mm, 0, 0, 0], [0, 0, rightwards, 0], [0, -row_mm, 0, 0], [0, 0, 0, 1]])
