"""A nuclear medicine clinic's dynamic studies, simulated from physiology, with their truth.

No structure here is one image times one curve, and nothing is taken from the analysis: blood recirculates, urine passes
from cortex to medulla, calyces and pelvis at a pace that differs by region and with time, and the bladder swells.
"""

from tracersep.phantoms.clinic.camera import Move
from tracersep.phantoms.clinic.cases import KINDS, SURGICAL, Case, draw_case
from tracersep.phantoms.clinic.other import OTHER_KINDS, other_phantom
from tracersep.phantoms.clinic.renography import ClinicPhantom, clinic_phantom

__all__ = [
    "KINDS",
    "OTHER_KINDS",
    "SURGICAL",
    "Case",
    "ClinicPhantom",
    "Move",
    "clinic_phantom",
    "draw_case",
    "other_phantom",
]
