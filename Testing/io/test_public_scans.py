"""Real and reference series. docs/validation/files.md says where they come from."""

import numpy as np
import pytest
from pydicom import dcmread

from Testing.io.scanner import change, save
from tracersep.contour import resample_mask
from tracersep.io.contours import read_contours
from tracersep.io.images import read_volume
from tracersep.io.pet import read_pet

EXPECTED = [0.2, 1.0, 4.0]
REFERENCES = [f"DRO_{group}_{number}" for group, count in enumerate([1, 1, 6, 5, 3, 1]) for number in range(count)]


@pytest.mark.parametrize("name", REFERENCES)
def test_each_suv_reference_series_reads_as_published(unzipped, name):
    folder = unzipped("suv-reference.zip") / name
    scan, source = read_pet(folder)
    values = scan.array[resample_mask(read_volume(folder / "mask" / "DRO_mask.nii.gz"), scan)]
    found = np.array([values.min(), np.median(values), values.max()])
    assert (scan.units, source.warnings) == ("SUVbw", ())
    if name == "DRO_2_3":
        # Its pixels are the expected values cut down to whole steps, and 5:26:105 is not 0.2:1:4 under any factor.
        step = found[0] / 5
        assert found / step == pytest.approx([5, 26, 105])
        assert np.floor(EXPECTED / step).tolist() == [5, 26, 105]
    else:
        assert found == pytest.approx(EXPECTED, abs=0.005)


@pytest.mark.parametrize(
    ("name", "archive"), [("sts_001", "sts_001-whole-body-dicom.zip"), ("sts_003", "sts_003-dicom.zip")]
)
def test_a_real_series_and_its_structure_set_match_their_published_niftis(public_data, unzipped, name, archive):
    scan, source = read_pet(unzipped(archive))
    published, mask = (read_volume(public_data / "contoured" / name / file) for file in ("pet.nii.gz", "mask.nii.gz"))
    block = scan.crop(scan.box_around(published.to_ras([[0, 0, 0], np.array(published.array.shape) - 1])))
    assert np.allclose(block.upright().array, published.upright().array, rtol=0, atol=1e-3)
    contour = read_contours(unzipped(archive) / "RTSTRUCT", scan, source)[0]
    assert np.array_equal(resample_mask(contour.mask, scan), resample_mask(mask, scan))


@pytest.mark.parametrize("series_time", ["111111", "105000", "235959"])
def test_a_real_slab_keeps_its_suv_when_the_series_time_is_rewritten(unzipped, tmp_path, series_time):
    files = sorted((unzipped("sts_001-whole-body-dicom.zip") / "PT").iterdir())[100:160]
    scan, _ = read_pet(save([change(dcmread(file), SeriesTime=series_time) for file in files], tmp_path))
    assert np.allclose(scan.array, read_pet(files)[0].array, rtol=1e-4)
