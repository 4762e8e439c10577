import csv
import json
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy import ndimage

from Testing.volumes import ball, grid
from tracersep.cli import main
from tracersep.io.images import write_volume
from tracersep.io.nm_writer import write_nm
from tracersep.phantoms.renal import RenalPatient, renal_phantom

TUMOUR_RAS = (-30, -12, -8)


@dataclass
class Run:
    status: int
    out: str
    err: str


@pytest.fixture
def tracersep(capfd, tmp_path, monkeypatch):
    """Run the command in an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        try:
            ending = main([str(word) for word in words])
        except SystemExit as stop:
            ending = stop.code
        result = Run(ending, *capfd.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def in_process(monkeypatch):
    """Batches run their cases in this process, which is quicker."""

    @contextmanager
    def pool(worker_count):
        yield lambda function, cases: ((case, function(case)) for case in cases)

    monkeypatch.setattr("tracersep.cli.batch.local_pool", pool)


def small_scan(radius_mm=14, seed=0):
    """A tumour of SUV 8 at `TUMOUR_RAS`, with a hotter heart (12) and bladder (40)."""
    scan = grid((32, 24, 40), (4, 4, 4))
    uptake = np.ones(scan.array.shape, np.float32)
    for suv, radius, centre in [(8, radius_mm, TUMOUR_RAS), (12, 16, (40, 0, 30)), (40, 14, (40, 0, -36))]:
        uptake[ball(scan, radius, centre).array] = suv
    noise = np.random.default_rng(seed).normal(0, 0.1, uptake.shape).astype(np.float32)
    return replace(scan, array=ndimage.gaussian_filter(uptake, 0.6) + noise)


def write_case(folder, radius_mm=14, seed=0):
    """A scan, and two readers: one on its grid and one, a little more generous, on a finer grid."""
    folder.mkdir(parents=True, exist_ok=True)
    scan = small_scan(radius_mm, seed)
    write_volume(scan, folder / "pet.nii.gz")
    write_volume(ball(scan, radius_mm, TUMOUR_RAS), folder / "first.nii.gz")
    write_volume(ball(grid((24, 24, 24), (2, 2, 2), TUMOUR_RAS), radius_mm + 1.5, TUMOUR_RAS), folder / "second.nrrd")
    return folder


@pytest.fixture(scope="session")
def case(tmp_path_factory):
    return write_case(tmp_path_factory.mktemp("case"))


@pytest.fixture(scope="session")
def kidneys():
    return renal_phantom(RenalPatient(left_percent=30, matrix=64, phases=((80, 15.0),), post_void_s=1500))


@pytest.fixture(scope="session")
def nm_file(kidneys, tmp_path_factory):
    path = tmp_path_factory.mktemp("renal") / "study.dcm"
    write_nm(kidneys.study, path)
    return path


def stored(folder, name="result.json"):
    """Strict JSON: NaN and Infinity are errors."""
    return json.loads((folder / name).read_text(), parse_constant=lambda word: pytest.fail(f"{word} in {name}"))


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
