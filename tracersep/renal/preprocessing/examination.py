"""Is this a renal study? The header says so or, where it is silent, the way in which the tracer is taken up does.

docs/methods/examination.md describes the signs, and the multinomial logistic model that weighs them.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from tracersep.errors import InputError
from tracersep.renal.preprocessing.body import MIXING_S, depot_halo
from tracersep.renal.preprocessing.examination_weights import WEIGHTS
from tracersep.renal.preprocessing.frames import Frames, Image, peak_of
from tracersep.renal.preprocessing.table import Cells
from tracersep.study import DynamicStudy

RENAL_TRACERS = {"MAG3", "EC", "hippuran"}
"""These serve no other study, as DTPA does."""
WINDOWS_S = ((0, 60), MIXING_S, (90, 200), (200, 360), (540, 780))
"""After the tracer's arrival: first pass, mixing, uptake, transit and excretion."""
SMOOTHING_MM = 6.0
LEAST_RATIO = 0.01
MOST_DOUBT = 0.35
"""A refusal has a remedy, and a wrong result has none."""
OBJECTIONS = {
    "liver": "the organ that takes up the tracer has the breadth and place of a liver",
    "stomach": "what takes up the tracer lies under the heart and does not drain, as a stomach's lining does",
    "meal": "the tracer is in one organ and not in the blood, as after a meal or an inhalation",
    "glands": "what takes up the tracer has the size and place of salivary or thyroid glands",
    "bone": "no organ takes up the tracer and drains it, as in a study of bone",
    "blood": "no organ takes up the tracer from the blood",
}
"""The model's other kinds of study are renal."""


def check_is_renal(study: DynamicStudy) -> None:
    """Raise an `InputError` if a planar study is of something other than the kidneys.

    Examples
    --------
    >>> from tracersep.phantoms.clinic import other_phantom
    >>> check_is_renal(other_phantom(0, "hepatobiliary").study)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    tracersep.errors.InputError: This does not look like a renal study: ...
    """
    if study.examination == "renal" or RENAL_TRACERS & set((study.tracer or "").split()):
        return
    reason = f"its header says that it is a {study.examination} study" if study.examination else _objection(study)
    if reason:
        raise InputError(
            f"This does not look like a renal study: {reason}. Use the factor analysis (`tracersep factors`), which "
            "suits any dynamic study. If it does show kidneys, mark each with a box or a region."
        )


def _objection(study: DynamicStudy) -> str | None:
    (_, _, _, *kinds), *rows = (line.split() for line in WEIGHTS.strip().splitlines())
    signs = measure_signs(study) | {"constant": 1.0}
    table = np.array([row[1:] for row in rows], float)
    # A sign has a row for its low range and one for its high range. Beyond what was fitted, it counts for no more.
    chances = special.softmax(np.clip([signs[row[0]] for row in rows], table[:, 0], table[:, 1]) @ table[:, 2:])
    others = {kind: chance for kind, chance in zip(kinds, chances, strict=True) if kind in OBJECTIONS}
    return OBJECTIONS[max(others, key=others.__getitem__)] if sum(others.values()) > MOST_DOUBT else None


def measure_signs(study: DynamicStudy) -> dict[str, float]:
    """Describe the uptake's shape, place and course, without outlining anything. A mirror image has the same signs."""
    grid, (first, mixing, uptake, transit, late) = _key_images(Frames.of(study))
    typical = min(np.quantile(uptake, 0.5, weights=uptake, method="inverted_cdf"), np.quantile(uptake, 0.75))
    body = uptake > typical / 5
    body_mm = np.quantile(body.sum(axis=1)[body.any(axis=1)], 0.6) * grid.pixel_mm[1]
    down_mm, across_mm = grid.coordinates_mm
    down, across = down_mm / body_mm, (across_mm - across_mm[body].mean()) / body_mm
    tissue, midline = np.median(first[body]), np.exp(-((across / 0.06) ** 2) / 2)

    # The heart is what falls most. Less the share that it keeps, and less the soft tissue, the rest is uptake.
    fall, held = grid.opened(first - uptake, 25), (uptake + transit) / 2
    heart = fall >= fall.max() - 0.4 * abs(fall.max())
    gain = (held - np.clip(held[heart].sum() / mixing[heart].sum(), 0.3, 0.95) * mixing).clip(0)
    gain += 1e-6 * tissue - grid.opened(gain, 0.7 * body_mm)
    organs = (gain - 0.15 * gain.max()).clip(0)
    weights = gain * organs / (gain * organs).sum()

    def mean(image: Image) -> float:
        return float((weights * image).sum())

    top, bottom = np.searchsorted(np.cumsum(weights.sum(axis=1)), (0.1, 0.75))
    edges = [(slope**2).sum() + 1e-30 for slope in np.gradient(organs, *grid.pixel_mm)]
    pools = grid.opened((first - uptake / 2).clip(0), 0.12 * body_mm)
    filled = np.maximum(late - transit, transit - uptake)
    ratios = {
        "upright": edges[1] / edges[0],
        "area": grid.pixel_mm.prod() / (weights**2).sum(),
        "heart": fall.max() / tissue,
        "pool_above": pools[: max(top, 1)].max() / tissue,
        "share": organs.sum() / uptake.sum(),
        "contrast": mean(gain) / tissue,
        "perfused": mean(first) / tissue,
        "rises": mean(uptake) / mean(first),
        "keeps_rising": mean(transit) / mean(uptake),
        "holds": mean(late) / mean(transit),
        "reshapes": mean(np.abs(late / mean(late) - uptake / mean(uptake))),
        "bladder": (filled * midline)[bottom:].max() / mean(uptake),
        "elsewhere": first[grid.distance_mm(gain > gain.max() / 5) > 15].sum() / first.sum(),
    }
    return {name: float(np.log(max(ratio, 0) + LEAST_RATIO)) for name, ratio in ratios.items()} | {
        "broad": mean(grid.opened(gain, 0.2 * body_mm)) / mean(gain),
        "on_midline": float(np.sqrt(mean(midline))),
        "at_edge": float(weights[[0, -1]].sum() / weights.sum(axis=1).max()),
        "one_sided": abs(mean(across)),
        "below_heart": mean(down) - down[peak_of(fall, heart)],
        "anterior": float(study.view == "anterior"),
    }


def _key_images(frames: Frames) -> tuple[Frames, Image]:
    """Give a coarse grid, and on it the mean image in each window, or in the last minute of a study that ends sooner.

    A depot under the skin is left out, and no value is quite zero.
    """
    clock = frames.clock
    windows_s = clock.arrival_s(frames.curve(np.ones(frames.shape))) + np.array(WINDOWS_S)
    images = np.array([frames.mean_image(min(from_s, clock.end_s[-1] - 60), to_s) for from_s, to_s in windows_s])
    grid = Cells.of(frames, 1).frames(replace(frames, counts=images))
    images = np.array([grid.smooth(image, SMOOTHING_MM).clip(0) for image in grid.counts])
    return grid, images * ~depot_halo(grid, images[1]) / (images.max() or 1) + 1e-9
