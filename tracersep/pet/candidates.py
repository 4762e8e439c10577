"""Finding lung lesions in a PET scan with no input: the foci of uptake, and what each one is."""

from dataclasses import dataclass
from typing import Literal

from tracersep.volume import Volume

Status = Literal["accepted", "rejected", "not assessed"]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A focus of uptake.

    Attributes
    ----------
    seed_ras
        Its hottest place, in RAS millimetres.
    status
        "accepted": a lung lesion. "rejected": normal uptake, or too faint. "not assessed": outside the lungs.
    reason
        Why, in words for the user.
    extent
        A rough boolean mask of it, on a coarse grid.
    avoid
        A rough boolean mask of the hot organs next to it, which its outline must not enter. None if there are none.
    """

    seed_ras: tuple[float, float, float]
    status: Status
    reason: str
    extent: Volume
    avoid: Volume | None = None


@dataclass(frozen=True, eq=False)
class Survey:
    """What a look at the whole scan found.

    Attributes
    ----------
    lungs
        A coarse boolean mask of the lungs. None where they could not be placed: then an empty list of accepted
        candidates does not mean that there is no lesion.
    midline
        The R coordinate of the body's midline in millimetres, or None where the scan does not show it.
    candidates
        Accepted ones first, largest first within each status.
    """

    lungs: Volume | None
    midline: float | None
    candidates: tuple[Candidate, ...]
    warnings: tuple[str, ...] = ()
