"""Lesions as radiotherapy targets on a planning CT."""

from dataclasses import replace

import numpy as np
import pydicom
import pytest

from Testing.io import scanner
from Testing.volumes import ball
from tracersep.contour import Contour, resample_mask
from tracersep.io.contours import read_contours
from tracersep.io.dicom_export import Segment, write_dicom_segments
from tracersep.io.pet import read_pet
from tracersep.io.results import OutputOptions
from tracersep.io.results.pet import CitedCt, PetAnalysis
from tracersep.pet import Lesion, PetParameters, PetResult, measure
from tracersep.pet.target import smooth_surface

CENTRE = np.array([-21.3, -10.6, 139.1])


@pytest.fixture(scope="module")
def pet(tmp_path_factory):
    series = scanner.pet(scanner.pattern((24, 22, 22)), place={"spacing": (3.3, 4, 4)})
    return read_pet(scanner.save(series, tmp_path_factory.mktemp("pet")))


@pytest.fixture(scope="module", params=[1.0, 3.0], ids=["1 mm CT", "3 mm CT"])
def ct(request, tmp_path_factory):
    series = scanner.ct((round(78 / request.param), 95, 95), spacing=(request.param, 1.0, 1.0))
    return scanner.save(series, tmp_path_factory.mktemp("ct")), request.param


def structures(folder):
    """Each structure's type and polygons in RAS, by name."""
    dataset = pydicom.dcmread(folder / "rtstruct.dcm")
    rows = zip(
        dataset.StructureSetROISequence, dataset.RTROIObservationsSequence, dataset.ROIContourSequence, strict=True
    )
    return {
        roi.ROIName: (
            kind.RTROIInterpretedType,
            [np.reshape(each.ContourData, (-1, 3)) * [-1, -1, 1] for each in drawn.ContourSequence],
        )
        for roi, kind, drawn in rows
    }


def volume_ml(polygons, thickness_mm):
    areas = [np.sum(x * np.roll(y, 1) - y * np.roll(x, 1)) / 2 for x, y, _ in map(np.transpose, polygons)]
    return abs(sum(areas)) * thickness_mm / 1000


def radii(polygons):
    return np.linalg.norm(np.vstack(polygons) - CENTRE, axis=1)


@pytest.mark.parametrize("radius_mm", [6, 18])
def test_a_ball_is_round_on_the_ct_and_keeps_its_volume(tmp_path, pet, ct, radius_mm):
    scan, source = pet
    mask = ball(scan, radius_mm, CENTRE)
    segments = [Segment(Contour("auto", mask)), Segment(Contour("painted", mask), is_painted=True)]
    write_dicom_segments(tmp_path, segments, source, units=scan.units, method="th40", ct=ct[0], margin_mm=5)
    written = structures(tmp_path)
    assert [(name, kind) for name, (kind, _) in written.items()] == [
        ("auto", "GTV"),
        ("auto+5mm", ""),
        ("painted", "GTV"),
        ("painted+5mm", ""),
    ]
    smooth, wider, steps = (written[name][1] for name in ("auto", "auto+5mm", "painted"))
    assert volume_ml(smooth, ct[1]) == pytest.approx(mask.array.sum() * scan.voxel_ml, rel=0.015)
    assert radii(smooth).std() < 0.6 < radii(steps).std()
    assert 4.8 < radii(wider).mean() - radii(smooth).mean() < 5.2 + ct[1] / 6  # it starts from slabs, not planes


def test_a_core_stays_a_hole_and_a_tip_is_not_smoothed_away(tmp_path, pet, ct):
    scan, source = pet
    shell = ball(scan, 22, CENTRE).array & ~ball(scan, 10, CENTRE).array
    shell[12, 10, 15:18] = True
    assert np.array_equal(
        resample_mask((surface := smooth_surface(scan.like(shell))).like(surface.array > 0), scan), shell
    )
    write_dicom_segments(tmp_path, [Segment(Contour("GTV", scan.like(shell)))], source, units="", method="", ct=ct[0])
    polygons = structures(tmp_path)["GTV"][1]
    assert volume_ml(polygons, ct[1]) == pytest.approx(shell.sum() * scan.voxel_ml, rel=0.015)
    assert np.linalg.norm(np.vstack(polygons) - scan.to_ras([12, 10, 17]), axis=1).min() < 2.5
    (read,) = read_contours(tmp_path / "rtstruct.dcm", scan, source)
    assert not (resample_mask(read.mask, scan) & ball(scan, 7, CENTRE).array).any()


def test_structures_take_the_users_names_or_their_tags(tmp_path, pet, ct):
    scan, source = pet
    mask = ball(scan, 9, CENTRE)
    lesion = Lesion(1, mask, measure(scan, mask), seed_ras=tuple(CENTRE))
    changes = [
        {"tag": "primary", "edited": True, "is_moved": True},
        {"tag": "node", "edited": True},
        {"tag": "node", "name": "Zyxwv's node"},
        {"name": "Station 7"},
        {"name": "station 7"},
    ]
    result = PetResult((), scan.units, PetParameters(), "points").with_lesions(
        replace(lesion, **each) for each in changes
    )
    PetAnalysis(scan, source, result, cited_ct=CitedCt(ct[0])).write(tmp_path, OutputOptions(report=False, dicom=True))
    written = structures(tmp_path)
    assert list(written) == ["GTVp", "GTVn2", "GTVn3", "Station 7", "station 7 (2)"]
    assert radii(written["GTVp"][1]).std() < 0.6 < radii(written["GTVn2"][1]).std()
    scanner.assert_no_identifier((tmp_path / "result.json").read_text())
