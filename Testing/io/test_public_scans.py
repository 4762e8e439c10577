"""Real and reference series. docs/validation/README.md says where they come from."""

import numpy as np
import pytest
from pydicom import dcmread

from Testing.benchmarks.file_accuracy import ARCHIVES, against_published, reference_suvs
from Testing.io.scanner import change, save
from tracersep.io.pet import read_pet

EXPECTED = [0.2, 1.0, 4.0]
REFERENCES = [f"DRO_{group}_{number}" for group, count in enumerate([1, 1, 6, 5, 3, 1]) for number in range(count)]


@pytest.mark.parametrize("name", REFERENCES)
def test_each_suv_reference_series_reads_as_published(unzipped, name):
    found, scan, source = reference_suvs(unzipped("suv-reference.zip") / name)
    assert (scan.units, source.warnings) == ("SUVbw", ())
    if name == "DRO_2_3":
        # Its pixels are the expected values cut down to whole steps, and 5:26:105 is not 0.2:1:4 under any factor.
        step = found[0] / 5
        assert found / step == pytest.approx([5, 26, 105])
        assert np.floor(EXPECTED / step).tolist() == [5, 26, 105]
    else:
        assert found == pytest.approx(EXPECTED, abs=0.005)


@pytest.mark.parametrize(("name", "archive"), ARCHIVES.items())
def test_a_real_series_and_its_structure_set_match_their_published_niftis(public_data, unzipped, name, archive):
    suv_difference, voxels_that_differ, voxels = against_published(unzipped(archive), public_data / "contoured" / name)
    assert suv_difference < 0.001
    assert voxels_that_differ == 0 < voxels


@pytest.mark.parametrize("series_time", ["111111", "105000", "235959"])
def test_a_real_slab_keeps_its_suv_when_the_series_time_is_rewritten(unzipped, tmp_path, series_time):
    files = sorted((unzipped("sts_001-whole-body-dicom.zip") / "PT").iterdir())[100:160]
    scan, _ = read_pet(save([change(dcmread(file), SeriesTime=series_time) for file in files], tmp_path))
    assert np.allclose(scan.array, read_pet(files)[0].array, rtol=1e-4)
