import zipfile
from functools import cache

import pytest
from hypothesis import settings

from Testing.data import data_folder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    folder = data_folder()
    if folder is None:
        pytest.skip("needs the public scans: set TRACERSEP_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def unzipped(public_data, tmp_path_factory):
    """`unzipped("sts_003-dicom.zip")` is a folder with that archive's files. Tests share it, so only read it."""

    @cache
    def unzip(name):
        folder = tmp_path_factory.mktemp("public")
        with zipfile.ZipFile(public_data / name) as archive:
            archive.extractall(folder)
        return folder

    return unzip
