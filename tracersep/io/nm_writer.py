"""A simulated planar study as one multi-frame NM file (DICOM PS3.3 A.5)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.tag import Tag
from pydicom.uid import NuclearMedicineImageStorage

from tracersep.errors import InputError
from tracersep.io.dicom.detector import VIEW_CODES
from tracersep.io.dicom.writing import code_item, item, new_instance, new_uid, save
from tracersep.io.tracers import NUCLIDES
from tracersep.study import DynamicStudy

VECTORS = ("EnergyWindowVector", "DetectorVector", "PhaseVector", "TimeSliceVector")
HALF_WINDOW = 0.1
"""The usual energy window reaches 10% to each side of the photopeak."""


@dataclass
class _Phase:
    delay_ms: int
    duration_ms: int
    pause_ms: int = 0
    count: int = 1


def write_nm(study: DynamicStudy, path: str | Path) -> None:
    """Write the frames, rounded to whole counts, with their times, view and nuclide. `opposite` is detector 2."""
    views = [study] if study.opposite is None else [study, study.opposite]
    extremes = np.rint([(view.frames.min(), view.frames.max()) for view in views])
    if not study.is_planar or study.units != "counts" or not 0 <= extremes.min() <= extremes.max() < 2**16:
        raise InputError("An NM file holds planar frames of 0 to 65,535 counts a pixel. Save this study as NRRD.")
    counts = np.empty((len(views), *study.frames.shape), "<u2")
    for view, stored in zip(views, counts, strict=True):
        np.rint(view.frames, out=stored, casting="unsafe")
    dataset = new_instance(NuclearMedicineImageStorage, "NM")
    for module in (_examination(), _frames(study, len(views)), _isotope(study)):
        dataset.update(module)
    dataset.DetectorInformationSequence = [_detector(view) for view in views]
    dataset.CountsAccumulated = min(int(counts.sum(dtype=float)), 2**31 - 1)
    dataset.add_new("PixelData", "OW", counts.tobytes())
    save(dataset, path)


def _examination() -> Any:
    return item(
        PatientName="Simulated^Phantom",
        PatientID="PHANTOM",
        PatientBirthDate=None,
        PatientSex=None,
        StudyInstanceUID=new_uid(),
        StudyID="1",
        AccessionNumber=None,
        ReferringPhysicianName=None,
        SeriesNumber=1,
        SeriesDescription="Simulated dynamic study",
        BodyPartExamined="ABDOMEN",
        PatientOrientationCodeSequence=[],
        PatientGantryRelationshipCodeSequence=[],
        **{f"{event}Date": "20000101" for event in ("Study", "Series", "Acquisition")},
        **{f"{event}Time": "090000" for event in ("Study", "Series", "Acquisition")},
    )


def _frames(study: DynamicStudy, detectors: int) -> Any:
    phases = _phases(study)
    count = len(study.frames)
    return item(
        ImageType=["ORIGINAL", "PRIMARY", "DYNAMIC", "EMISSION"],
        NumberOfFrames=detectors * count,
        Rows=study.frames.shape[2],
        Columns=study.frames.shape[3],
        PixelSpacing=[f"{size:.8g}" for size in study.pixel_mm],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=0,
        FrameIncrementPointer=[Tag(key) for key in VECTORS],
        NumberOfEnergyWindows=1,
        EnergyWindowVector=[1] * detectors * count,
        NumberOfDetectors=detectors,
        DetectorVector=[number for number in range(1, detectors + 1) for _ in range(count)],
        NumberOfPhases=len(phases),
        PhaseVector=[number for number, phase in enumerate(phases, 1) for _ in range(phase.count)] * detectors,
        TimeSliceVector=[place + 1 for phase in phases for place in range(phase.count)] * detectors,
        PhaseInformationSequence=[
            item(
                PhaseDelay=phase.delay_ms,
                ActualFrameDuration=phase.duration_ms,
                PauseBetweenFrames=phase.pause_ms,
                NumberOfFramesInPhase=phase.count,
            )
            for phase in phases
        ],
    )


def _phases(study: DynamicStudy) -> list[_Phase]:
    """Find the runs of frames with one duration and one pause between them."""
    phases: list[_Phase] = []
    end_ms = 0
    for start_s, duration_s in zip(study.frame_start_s, study.frame_duration_s, strict=True):
        gap_ms, duration_ms = max(round(1000 * start_s) - end_ms, 0), round(1000 * duration_s)
        last = phases[-1] if phases else None
        if last and last.duration_ms == duration_ms and (last.count == 1 or last.pause_ms == gap_ms):
            last.pause_ms, last.count = gap_ms, last.count + 1
        else:
            phases.append(_Phase(gap_ms, duration_ms))
        end_ms += gap_ms + duration_ms
    return phases


def _isotope(study: DynamicStudy) -> Any:
    drug, window = item(RadionuclideCodeSequence=[]), item()
    if study.tracer:
        drug.Radiopharmaceutical = study.tracer
    for nuclide in NUCLIDES:
        if np.isclose(study.half_life_s or 0, nuclide.half_life_s, rtol=0.01):
            drug.RadionuclideCodeSequence = [code_item(nuclide.codes[0], "SCT", f"^{nuclide.mass}^{nuclide.element}")]
            window.EnergyWindowName = nuclide.name
            window.EnergyWindowRangeSequence = [
                item(
                    EnergyWindowLowerLimit=f"{peak * (1 - HALF_WINDOW):.1f}",
                    EnergyWindowUpperLimit=f"{peak * (1 + HALF_WINDOW):.1f}",
                )
                for peak in nuclide.photopeaks_kev
            ]
    return item(RadiopharmaceuticalInformationSequence=[drug], EnergyWindowInformationSequence=[window])


def _detector(study: DynamicStudy) -> Any:
    detector = item(CollimatorType="PARA", FocalDistance=0, ImagePositionPatient=None, ImageOrientationPatient=None)
    if study.view:
        meaning = f"{study.view.capitalize()} projection"
        detector.ViewCodeSequence = [code_item(VIEW_CODES[study.view][0], "SCT", meaning)]
        detector.ImageOrientationPatient = [1 if study.view == "anterior" else -1, 0, 0, 0, 0, -1]
        detector.ImagePositionPatient = [0, 0, 0]
    return detector
