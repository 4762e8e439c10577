"""A reviewer's decisions, given by place: a lesion's number changes with every decision, and its place does not."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from tracersep.errors import InputError
from tracersep.pet import ACCEPTED, REJECTED, TAGS, Lesion, PetResult, rebuild_outline
from tracersep.volume import Volume

REACH_MM = 10
"""How far outside an outline a point may lie: two voxels, as for a click that just misses."""


@dataclass(frozen=True)
class Decision:
    """Accept or reject the listed focus at a point, in RAS millimetres. One of `TAGS` may go with accepting."""

    point_ras: tuple[float, ...]
    accepted: bool = True
    tag: str | None = None

    def __post_init__(self) -> None:
        if self.tag is not None and self.tag not in TAGS:
            raise InputError(f"A lesion's tag is one of: {', '.join(TAGS)}. Give it after the point.")


def apply_decisions(
    scan: Volume, result: PetResult, decisions: Sequence[Decision], *, strict: bool = True
) -> PetResult:
    """Accept, reject and tag. With `strict`, a point that lies in no listed focus is an error."""
    lesions = list(result.lesions)
    decided: dict[int, bool] = {}
    for decision in decisions:
        focus = focus_at(result, decision.point_ras, strict=strict)
        if focus is None:
            continue
        index, place = result.lesions.index(focus), _place(decision.point_ras)
        if decided.setdefault(index, decision.accepted) != decision.accepted:
            raise InputError(f"The focus at {place} is both accepted and rejected. Decide on one.")
        lesions[index] = _decided(scan, result, lesions[index], decision)
    return result.with_lesions(lesions) if decisions else result


def focus_at(result: PetResult, point_ras: tuple[float, ...], *, strict: bool = True) -> Lesion | None:
    """Find the listed focus at a point. With `strict`, it is an error that there is none."""
    distances = [_distance_mm(lesion, point_ras) for lesion in result.lesions]
    if min(distances, default=np.inf) <= REACH_MM:
        return result.lesions[int(np.argmin(distances))]
    if strict:
        raise InputError(
            f"No focus is listed at {_place(point_ras)}. Check the place, or outline it there with --point."
        )
    return None


def is_decided(lesion: Lesion) -> bool:
    """Tell whether a user has decided on this focus, or pointed it out, or edited it."""
    return lesion.prompted or lesion.edited or "by the reviewer" in lesion.reason


def outlined_in_full(scan: Volume, result: PetResult, lesion: Lesion) -> Lesion:
    """Outline by the method a focus that the search only sketched. If it is too faint for that, the sketch stands."""
    if lesion.recipe is not None:
        with suppress(InputError):
            outline = rebuild_outline(scan, lesion.recipe, result.parameters)
            return replace(lesion.with_mask(scan, outline.mask(), edited=False), outline=outline)
    return lesion


def _decided(scan: Volume, result: PetResult, lesion: Lesion, decision: Decision) -> Lesion:
    if not decision.accepted:
        return replace(lesion, status=REJECTED, reason="Rejected by the reviewer.")
    if lesion.status != ACCEPTED:
        lesion = outlined_in_full(scan, result, lesion)
    return replace(lesion, status=ACCEPTED, reason="Accepted by the reviewer.", tag=decision.tag or lesion.tag)


def _place(point_ras: tuple[float, ...]) -> str:
    return " ".join(f"{mm:g}" for mm in point_ras)


def _distance_mm(lesion: Lesion, point_ras: tuple[float, ...]) -> float:
    voxels = lesion.mask.to_ras(np.argwhere(lesion.mask.array))
    return float(np.linalg.norm(voxels - point_ras, axis=1).min(initial=np.inf))
