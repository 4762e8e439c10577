"""Every feature of the core and of the command line. Each function yields named pieces of work on one case."""

from functools import partial

import numpy as np

from Testing.benchmarks.speed.costs import Python
from Testing.benchmarks.speed.inputs import COHORTS
from tracersep.agreement import compare
from tracersep.agreement.tables import outline_statistics
from tracersep.contour import Contour
from tracersep.factors import MODELS, FactorParameters, separate
from tracersep.io.cohort import list_cases
from tracersep.io.cohort.table import write_cohort
from tracersep.io.contours import read_contours
from tracersep.io.ct import read_pet_ct
from tracersep.io.dicom_export import Segment, write_dicom_pdf, write_dicom_segments
from tracersep.io.dynamic import read_dynamic
from tracersep.io.images import write_segmentation, write_volume
from tracersep.io.nm_writer import write_nm
from tracersep.io.pet import read_pet
from tracersep.pet import METHODS, PetParameters, PreparedScan, delineate, measure
from tracersep.pet.response import Timepoint, assess_response, place_references
from tracersep.renal import analyse, revise
from tracersep.renal.motion import estimate_motion
from tracersep.report.factors import write_factor_report
from tracersep.report.pet import write_measure_report, write_pet_report
from tracersep.report.renal import write_renal_report
from tracersep.report.response import write_response_report
from tracersep.source import Source

IN_SUV = ("--units", "SUVbw")
WITH_BUILD = (*IN_SUV, "--weight-kg", 70, "--height-cm", 175, "--sex", "M")


def pet(case):
    yield "No input", partial(delineate, case.scan)
    yield "The body search", partial(delineate, case.scan, search="body")
    yield "A first click", partial(delineate, case.scan, points=[case.click_ras])
    prepared = prepare(case.scan)
    yield "One click", partial(delineate, prepared, points=[case.click_ras])
    yield "The reference regions", partial(place_references, prepared)
    for method in METHODS:
        yield f"A box, {method}", partial(delineate, prepared, PetParameters(method), box=case.box_ras)
    yield "Measuring a contour", partial(measure, case.scan, case.truth.mask)
    yield "Comparing two contours", partial(compare, _outline(case), case.truth, case.scan)


def pet_ct(case):
    yield "Reading a DICOM PET/CT", partial(read_pet_ct, case.export)
    scan, source, (ct, _) = read_pet_ct(case.export)
    yield "The body search", partial(delineate, scan, search="body", ct=ct)
    segments = [Segment(_outline(case), case.result.accepted[0].measures)]
    write = partial(write_dicom_segments, case.path(""), segments, source, units=scan.units, method="tnnmu")
    yield "Writing RTSTRUCT with a margin, SEG and SR, on the CT", partial(write, ct=case.ct_dicom, margin_mm=5)
    yield "The fused report", partial(write_pet_report, case.path("report.pdf"), scan, case.result, source, ct=ct)
    yield "`pet --search body`", command("pet", case, case.export, "--search", "body")


def response(case):
    timepoints = []
    for prepared in map(PreparedScan, case.in_sul):
        timepoints.append(Timepoint(prepared.scan, delineate(prepared, search="body"), prepared=prepared))
    assessed = assess_response(*timepoints)
    if assessed.category is None:
        raise RuntimeError(f"{case} has no category, so its timings would flatter: {assessed.summary}")
    yield "Registering, pairing and PERCIST", partial(assess_response, *timepoints)
    yield "The response report", partial(write_response_report, case.path("report.pdf"), assessed, Source(), ())
    yield "`response`", response_command(case)


def renal(case):
    for model in MODELS:
        yield model.upper(), partial(separate, case.study, FactorParameters(model))
    yield "Estimating motion", partial(estimate_motion, case.study)
    yield "The renal analysis", partial(analyse, case.study)
    yield "The same after an edit", partial(revise, case.result, regions={"heart": case.result.regions["heart"]})


def pet_files(case):
    yield "Reading .nii.gz", partial(read_pet, case.nifti)
    yield "Reading a DICOM series", partial(read_pet, case.dicom)
    scan, source = read_pet(case.dicom)
    lesion, folder = case.result.accepted[0], case.path("")
    segments = [Segment(_outline(case), lesion.measures)]
    labels = scan.like(case.result.labels(case.scan))
    yield "Writing labels.nii.gz", partial(write_volume, labels, folder / "labels.nii.gz")
    yield "Writing .seg.nrrd", partial(write_segmentation, [_outline(case)], scan, folder / "labels.seg.nrrd")
    yield (
        "Writing DICOM SEG, RTSTRUCT and SR",
        partial(write_dicom_segments, folder, segments, source, units=scan.units, method="tnnmu"),
    )
    for name in ("labels.nii.gz", "labels.seg.nrrd", "segmentation.dcm", "rtstruct.dcm"):
        yield f"Reading {name}", partial(read_contours, folder / name, scan, source)
    pdf = folder / "report.pdf"
    yield "The contours' report", partial(write_measure_report, pdf, scan, [case.truth], [lesion.measures], (), source)
    yield "The PET report", partial(write_pet_report, pdf, scan, case.result, source)
    yield "Writing it as DICOM", partial(write_dicom_pdf, folder / "report.dcm", pdf, source, "Report")


def renal_files(case):
    yield "Reading NM DICOM", partial(read_dynamic, case.dicom)
    yield "Writing NM DICOM", partial(write_nm, case.study, case.path("copy.dcm"))
    write_volume(case.study.volume(case.study.frames[0]).like(case.study.frames[:, 0]), case.path("stack.nrrd"))
    frame_times = f"{case.study.frame_duration_s[0]:g}"
    yield "Reading an NRRD stack", partial(read_dynamic, case.path("stack.nrrd"), frame_times=frame_times)
    pdf = case.path("report.pdf")
    yield "The factors' report", partial(write_factor_report, pdf, case.study, case.result.factors, Source())
    yield "The renal report", partial(write_renal_report, pdf, case.result, Source())


def pet_commands(case):
    yield "`pet`, .nii.gz", command("pet", case, case.nifti)
    yield "`pet --dicom`, a DICOM series", command("pet", case, case.dicom, "--dicom")
    yield "`measure`", command("measure", case, case.nifti, case.reference)


def renal_commands(case):
    yield "`factors`", command("factors", case, case.dicom)
    yield "`renal`", command("renal", case, case.dicom)


def batches(cohort):
    yield "`batch`, PET with a reader", command("batch", cohort, cohort.pet_list, results="pet")
    yield "`batch`, renal", command("batch", cohort, cohort.renal_list, results="renal")
    yield "The PET cohort's table and report", partial(write_cohort, cohort.path("pet"))
    first, random = list_cases(cohort.path("pet"))[0], np.random.default_rng(cohort.seed)
    rows = [
        {name: cell * random.uniform(0.9, 1) if isinstance(cell, float) else cell for name, cell in row.items()}
        | {"id": str(number)}
        for number in range(100 * COHORTS[cohort.size])
        for row in first.record["rows"]
    ]
    names = first.entry["methods"], first.entry["readers"]
    yield "Statistics of a hundred times as many", partial(outline_statistics, rows, *names)


def prepare(scan):
    """The scan as Slicer holds it from the first click or Apply on."""
    prepared = PreparedScan(scan)
    assert prepared.anatomy
    return prepared


def response_command(case):
    return command("response", case, case.nifti, case.followup_nifti, *WITH_BUILD)


def command(name, case, *arguments, results=None):
    return Python("-m", "tracersep", name, *arguments, "--out", case.path(results or name), "--overwrite")


def _outline(case):
    return Contour("Lesion", case.result.accepted[0].mask)
