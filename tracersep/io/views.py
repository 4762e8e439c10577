"""Which way a planar image faces, and turning it to the convention of `DynamicStudy`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from tracersep.errors import InputError, private
from tracersep.study import View

OPPOSITE: dict[View, View] = {"anterior": "posterior", "posterior": "anterior"}
ASK_FOR_VIEW = (
    'Give the view: "posterior" if the patient\'s left is on the left of the picture, head up, and "anterior" if it is '
    "on the right."
)
SQUARE_ON = np.cos(np.radians(25))
"""A direction counts as along one of the patient's axes within 25 degrees. Oblique views are at 30 or more."""


@dataclass(frozen=True)
class Layout:
    """The patient's directions (L, R, H, F, A, P) in which a row runs and in which a column runs."""

    along: str
    down: str

    @classmethod
    def of(cls, along_lps: NDArray, down_lps: NDArray) -> "Layout":
        return cls(_direction(along_lps), _direction(down_lps))

    @property
    def is_frontal(self) -> bool:
        return {self.along, self.down} in ({"L", "F"}, {"L", "H"}, {"R", "F"}, {"R", "H"})

    @property
    def is_transverse(self) -> bool:
        """No camera sees a patient so. It is what software writes where it knows no orientation."""
        return {self.along, self.down} <= set("LRAP")

    @property
    def view(self) -> View:
        """The side from which the patient looks like this, however the picture is rotated."""
        return "anterior" if self.along + self.down in ("LF", "RH", "HL", "FR") else "posterior"

    @property
    def sideways(self) -> str:
        """L or R: the direction of the picture's horizontal or, if it is turned, its vertical."""
        return self.along if self.along in "LR" else self.down

    def upright(self, frames: NDArray, pixel_mm: NDArray, view: View) -> tuple[NDArray, NDArray]:
        """Turn frames (..., row, column) and their spacing to how the camera sees this view with the head up."""
        if self.along in "HF":
            frames, pixel_mm = frames.swapaxes(-1, -2), pixel_mm[::-1]
        rows = -1 if "H" in (self.along, self.down) else 1
        columns = 1 if self.sideways == UPRIGHT[view].along else -1
        return frames[..., ::rows, ::columns], pixel_mm


UPRIGHT: dict[View, Layout] = {"anterior": Layout("L", "F"), "posterior": Layout("R", "F")}


@dataclass(frozen=True)
class Facing:
    """A view, or the reason that there is none, and how the stored picture lies where that is known."""

    view: View | None
    layout: Layout | None = None
    doubt: str = ""
    from_side: bool = False
    contradictory: bool = False

    @property
    def is_silent(self) -> bool:
        return not (self.view or self.from_side or self.contradictory)


def parse_views(views: str | Sequence[str] | None) -> tuple[View, ...]:
    """Read "posterior", "ant,post" and the like: one view for each detector."""
    words = re.findall(r"[^\s,;/]+", (views if isinstance(views, str) else ",".join(views or ())).lower())
    parsed = [next((view for view in OPPOSITE if len(word) > 2 and view.startswith(word)), None) for word in words]
    if None in parsed or len(set(parsed)) < len(parsed):
        given = private(f", not {views!r}", "")
        raise InputError(f'The view must be "posterior", "anterior", or one of each for two detectors{given}.')
    return cast("tuple[View, ...]", tuple(parsed))


def _direction(lps: NDArray) -> str:
    axis = int(np.abs(lps).argmax())
    if abs(lps[axis]) <= SQUARE_ON * np.linalg.norm(lps):
        return "?"
    return ("RL", "AP", "FH")[axis][int(lps[axis] > 0)]
