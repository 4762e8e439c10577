"""A renogram of one of the clinic's patients, with its truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracersep.phantoms.clinic.bile import paint_body
from tracersep.phantoms.clinic.body import Body
from tracersep.phantoms.clinic.camera import Structure, acquire
from tracersep.phantoms.clinic.cases import Case, draw_case
from tracersep.phantoms.clinic.circulation import circulate
from tracersep.phantoms.clinic.urinary import KidneyTruth, paint_urinary_tract
from tracersep.study import DynamicStudy


@dataclass(frozen=True, eq=False)
class ClinicPhantom:
    """A study and its truth. Times count from the start of the study.

    Attributes
    ----------
    arrival_s
        When the bolus reaches the abdominal aorta.
    kidneys
        By side, where there is a kidney, and also by moiety ("left upper") where it is duplex.
    structures
        "blood", "tissue", "liver", "gallbladder", "bowel", "bladder", "bag", "injection site", "left ureter", and the
        "parenchyma" and "pelvis" of each moiety ("left pelvis", "right upper parenchyma"). They add up to the study.
    shifts_mm
        The body's displacement in each frame, down the rows and along the columns.
    visible_shares
        Each moiety's share of the uptake as the first view sees it, after attenuation.
    """

    study: DynamicStudy
    case: Case
    arrival_s: float
    kidneys: dict[str, KidneyTruth]
    structures: dict[str, Structure]
    shifts_mm: NDArray[np.float64]
    visible_shares: dict[str, float]

    def percent(self, name: str) -> float:
        """Return the share of the clearance that a side or a moiety has."""
        return 100 * sum(moiety.share for moiety in self.case.moieties if moiety.name.startswith(name))

    def measurable_percent(self, name: str) -> float:
        """As `percent` with two views. One view cannot see depth, so there it is the share after attenuation."""
        if self.study.opposite:
            return self.percent(name)
        return 100 * sum(share for moiety, share in self.visible_shares.items() if moiety.startswith(name))


def clinic_phantom(seed: int, case: Case | str | None = None) -> ClinicPhantom:
    """Simulate the patient that `draw_case` gives for this seed, or for it and a kind; or a case of your own.

    Examples
    --------
    >>> phantom = clinic_phantom(0, "single kidney")
    >>> phantom.percent(phantom.case.side)
    100.0
    """
    case = case if isinstance(case, Case) else draw_case(seed, case)
    random, protocol = np.random.default_rng([seed, 4]), case.protocol
    circulation = circulate(case.tracer, case.size, protocol.injection_s, case.extravasated, protocol.seconds, random)
    body = Body(circulation, case.size, case.field_mm, case.centre_mm, random)
    paint_body(body, case.bile_s, case.arm_in_view, to_gallbladder=random.uniform(0.4, 0.85))
    kidneys, cortices = paint_urinary_tract(body, case)
    seen = acquire(body, protocol, f"Tc-99m {case.tracer.name}", random)
    visible = {
        name: sum(seen.transmission[label] * uptake for label, uptake in cortex.items())
        for name, cortex in cortices.items()
    }
    shares = {name: float(uptake / sum(visible.values())) for name, uptake in visible.items()}
    return ClinicPhantom(seen.study, case, circulation.arrival_s, kidneys, seen.structures, seen.shifts_mm, shares)
