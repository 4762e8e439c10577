"""DICOM files as scanners write them, built with pydicom alone. Identifiers are planted throughout."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, config, dcmread, uid
from pydicom.tag import Tag

HALF_LIFE_S = 6586.2
WEIGHT_KG, DOSE_BQ = 70.0, 350e6
FRAME_OF_REFERENCE = "1.2.826.0.1.3680043.8.498.7771"
IDENTIFIERS = ("Zyxwv", "Qüentin", "MRN8675309", "19510203", "ACC31337", "Hôpital", "20310405", "3680043.8.498.777")
TRANSVERSE = (1, 0, 0, 0, 1, 0)
ANTERIOR, POSTERIOR = ("399321004", "SCT", "Anterior projection"), ("399001007", "SCT", "Posterior projection")


def item(**attributes):
    return change(Dataset(), **attributes)


def change(dataset, **attributes):
    """Set attributes, valid or not. `...` removes one."""
    with config.disable_value_validation():
        for key, value in attributes.items():
            if value is not ...:
                setattr(dataset, key, value)
            elif key in dataset:
                delattr(dataset, key)
    return dataset


def code(value, scheme, meaning):
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def image(sop_class, modality, pixels, number=1):
    dataset = item(
        SpecificCharacterSet="ISO_IR 100",
        SOPClassUID=sop_class,
        SOPInstanceUID=uid.generate_uid(),
        Modality=modality,
        PatientName="Zyxwv^Qüentin",
        PatientID="MRN8675309",
        PatientBirthDate="19510203",
        PatientSex="M",
        AccessionNumber="ACC31337",
        InstitutionName="Hôpital",
        ReferringPhysicianName="Hôpital^Zyxwv",
        StudyID="ACC31337",
        StudyDescription="Zyxwv at the Hôpital",
        SeriesDescription="Zyxwv MRN8675309",
        StudyInstanceUID="1.2.826.0.1.3680043.8.498.7772",
        SeriesInstanceUID=f"1.2.826.0.1.3680043.8.498.7773.{number}",
        SeriesNumber=number,
        FrameOfReferenceUID=FRAME_OF_REFERENCE,
        PositionReferenceIndicator=None,
        Manufacturer="SIEMENS",
        Rows=pixels.shape[-2],
        Columns=pixels.shape[-1],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=int(pixels.dtype.kind == "i"),
        PixelData=pixels.astype("<i2").tobytes(),
        **{f"{event}Date": "20310405" for event in ("Study", "Series", "Acquisition")},
        **{f"{event}Time": "110000" for event in ("Study", "Series", "Acquisition")},
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def slices(sop_class, modality, pixels, spacing=(3.0, 4.0, 5.0), cosines=TRANSVERSE, origin=(-20, -30, 100), number=1):
    """A file per slice. `spacing` is between slices, rows and columns."""
    normal = np.cross(cosines[:3], cosines[3:])
    return [
        change(
            image(sop_class, modality, plane, number),
            ImageType=["ORIGINAL", "PRIMARY"],
            InstanceNumber=k + 1,
            ImageOrientationPatient=[f"{value:.8f}" for value in cosines],
            ImagePositionPatient=[f"{value:.3f}" for value in origin + k * spacing[0] * normal],
            PixelSpacing=list(spacing[1:]),
            SliceThickness=spacing[0],
            RescaleSlope=1,
            RescaleIntercept=0,
        )
        for k, plane in enumerate(pixels)
    ]


def pattern(shape=(4, 6, 8)):
    """Every voxel has a value of its own."""
    return (1000 + np.arange(np.prod(shape))).astype(np.int16).reshape(shape)


def suv_factor(decay_s, half_life_s=HALF_LIFE_S):
    return 1000 * WEIGHT_KG / (DOSE_BQ * 0.5 ** (decay_s / half_life_s))


def injection(**changes):
    drug = item(
        Radiopharmaceutical="Fluorodeoxyglucose for Zyxwv",
        RadiopharmaceuticalStartTime="100000",
        RadionuclideTotalDose=DOSE_BQ,
        RadionuclideHalfLife=HALF_LIFE_S,
    )
    return [change(drug, **changes)]


def pet(pixels=None, *, drug=None, place=None, number=1, **changes):
    """In Bq/mL, injected at 10:00 and decay corrected to the scan's start at 11:00."""
    pixels = pattern() if pixels is None else pixels
    series = slices(uid.PositronEmissionTomographyImageStorage, "PT", pixels, number=number, **(place or {}))
    for dataset in series:
        change(
            dataset,
            Units="BQML",
            SeriesType=["WHOLE BODY", "IMAGE"],
            CorrectedImage=["DECY", "ATTN"],
            DecayCorrection="START",
            PatientWeight=WEIGHT_KG,
            PatientSize=1.75,
            ActualFrameDuration=120_000,
            RadiopharmaceuticalInformationSequence=injection(**(drug or {})),
        )
        change(dataset, **changes)
    return series


def ct(shape=(12, 40, 50), **place):
    place = {"spacing": (1.0, 1.0, 1.0), "origin": (-25, -35, 99), "number": 7} | place
    water = np.zeros(shape, np.int16)
    water[:, : shape[1] // 4] = -1000  # with air before it
    return slices(uid.CTImageStorage, "CT", water, **place)


def enhanced(series, units="Bq/ml"):
    """The slices as one Enhanced PET file, in their order here."""
    first = series[0]
    dataset = image(uid.EnhancedPETImageStorage, "PT", first.pixel_array)
    unit = code(units, "UCUM", units)
    return change(
        dataset,
        ImageType=["ORIGINAL", "PRIMARY", "WHOLE_BODY", "NONE"],
        NumberOfFrames=len(series),
        PixelData=b"".join(each.PixelData for each in series),
        PatientWeight=WEIGHT_KG,
        AttenuationCorrected="YES",
        DecayCorrected="YES",
        DecayCorrectionDateTime="20310405110000",
        SeriesTime="153000",
        RadiopharmaceuticalInformationSequence=injection(
            RadiopharmaceuticalStartTime=...,
            RadiopharmaceuticalStartDateTime="20310405100000",
            RadionuclideTotalDose=DOSE_BQ / 1e6,
        ),
        SharedFunctionalGroupsSequence=[
            item(
                PixelMeasuresSequence=[item(PixelSpacing=first.PixelSpacing, SliceThickness=first.SliceThickness)],
                PlaneOrientationSequence=[item(ImageOrientationPatient=first.ImageOrientationPatient)],
            )
        ],
        PerFrameFunctionalGroupsSequence=[
            item(
                PlanePositionSequence=[item(ImagePositionPatient=each.ImagePositionPatient)],
                FrameContentSequence=[
                    item(
                        FrameAcquisitionDateTime=each.AcquisitionDate + each.AcquisitionTime,
                        FrameAcquisitionDuration=float(each.ActualFrameDuration),
                    )
                ],
                PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=0, RescaleType="US")],
                RealWorldValueMappingSequence=[
                    item(
                        RealWorldValueSlope=float(each.RescaleSlope),
                        RealWorldValueIntercept=0.0,
                        MeasurementUnitsCodeSequence=unit,
                    )
                ],
            )
            for each in series
        ],
    )


def detector(view=None, cosines=None):
    return item(ViewCodeSequence=code(*view) if view else ..., ImageOrientationPatient=cosines)


def nm(frames, phases=None, detectors=None, *, windows=((126, 154, "Tc99m"),), order=None, number=1, **changes):
    """`frames` is (window, detector, time, row, column), less any leading axes.

    A phase is (count, duration, delay, pause), in seconds. `order` shuffles the frames with their index vectors.
    """
    frames = np.array(frames, np.uint16, ndmin=5)
    phases = [(*phase, 0, 0)[:4] for phase in phases or [(frames.shape[2], 10)]]
    places = [(number, place + 1) for number, phase in enumerate(phases, 1) for place in range(phase[0])]
    index = np.array([(w + 1, d + 1, *places[t]) for w, d, t in np.ndindex(frames.shape[:3])])
    order = np.arange(len(index)) if order is None else np.array(order)
    vectors = ("EnergyWindowVector", "DetectorVector", "PhaseVector", "TimeSliceVector")
    dataset = change(
        image(uid.NuclearMedicineImageStorage, "NM", frames.reshape(-1, *frames.shape[3:])[order], number),
        ImageType=["ORIGINAL", "PRIMARY", "DYNAMIC", "EMISSION"],
        NumberOfFrames=len(index),
        PixelSpacing=[4, 5],
        FrameIncrementPointer=[Tag(key) for key in vectors],
        **dict(zip(vectors, index[order].T.tolist(), strict=True)),
        NumberOfEnergyWindows=frames.shape[0],
        NumberOfDetectors=frames.shape[1],
        NumberOfPhases=len(phases),
        PhaseInformationSequence=[
            item(
                NumberOfFramesInPhase=count,
                ActualFrameDuration=1000 * duration,
                PhaseDelay=1000 * delay,
                PauseBetweenFrames=1000 * pause,
            )
            for count, duration, delay, pause in phases
        ],
        DetectorInformationSequence=detectors or [detector(POSTERIOR)],
        EnergyWindowInformationSequence=[
            item(
                EnergyWindowName=name,
                EnergyWindowRangeSequence=[item(EnergyWindowLowerLimit=low, EnergyWindowUpperLimit=high)],
            )
            for low, high, name in windows
        ],
        RadiopharmaceuticalInformationSequence=[
            item(Radiopharmaceutical="MAG3 Zyxwv", RadionuclideCodeSequence=code("C-163A8", "SRT", "^99m^Technetium"))
        ],
    )
    return change(dataset, **changes)


def static_nm(picture, **changes):
    absent = dict.fromkeys(["PhaseVector", "TimeSliceVector", "PhaseInformationSequence", "NumberOfPhases"], ...)
    kind = {"ImageType": ["ORIGINAL", "PRIMARY", "STATIC", "EMISSION"], "ActualFrameDuration": 60_000}
    return nm(picture, **absent | kind | changes)


def save(datasets, path):
    """One dataset as this file, or several in this folder."""
    path = Path(path)
    if isinstance(datasets, Dataset):
        path.parent.mkdir(parents=True, exist_ok=True)
        with config.disable_value_validation():
            datasets.save_as(path, enforce_file_format=True)
    else:
        for number, dataset in enumerate(datasets):
            save(dataset, path / f"IM{number:04}")
    return path


def edit(path, **changes):
    return save(change(dcmread(path), **changes), path)


def assert_no_identifier(*texts):
    text = " ".join(map(str, texts)).casefold()
    assert [identifier for identifier in IDENTIFIERS if identifier.casefold() in text] == []


def write_with_itk(volume, path):
    """An image file as another program would write it."""
    import SimpleITK as sitk

    image, ijk_to_lps = sitk.GetImageFromArray(volume.array), np.diag([-1, -1, 1, 1]) @ volume.ijk_to_ras
    image.SetSpacing(volume.spacing_mm[::-1].tolist())
    image.SetDirection((ijk_to_lps[:3, :3] / volume.spacing_mm[::-1]).ravel().tolist())
    image.SetOrigin(ijk_to_lps[:3, 3].tolist())
    sitk.WriteImage(image, path, useCompression=True)
