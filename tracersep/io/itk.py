"""Calling SimpleITK: without its warnings, and with file names that it can open."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

MAX_PATH = 260
"""Windows' limit, for programs that do not ask for longer paths."""
_WORKING_FOLDER = threading.RLock()


@contextmanager
def quiet_itk() -> Iterator[Any]:
    """Import SimpleITK, late, and turn off the warnings in which it would quote headers."""
    import SimpleITK as sitk

    shown = sitk.ProcessObject.GetGlobalWarningDisplay()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield sitk
    finally:
        sitk.ProcessObject.SetGlobalWarningDisplay(shown)


def itk_can_open(path: Path) -> bool:
    """Tell whether ITK takes this name on every system.

    It is handed names as UTF-8, which Windows reads in its legacy code page and which a Latin-1 name on Linux has no
    spelling in. It also knows formats by their lower-case suffixes only.
    """
    name = os.fspath(path.absolute())
    return name.isascii() and len(name) < MAX_PATH and "".join(path.suffixes[-2:]).islower()


@contextmanager
def itk_folder() -> Iterator[Path]:
    """Make a temporary folder whose path ITK can open, for files whose own path it cannot.

    Windows keeps temporary folders under the user's name. If that is not ASCII, the folder is made the working one for
    the length of the block, so other paths that the block uses must be absolute.
    """
    with tempfile.TemporaryDirectory() as folder:
        if folder.isascii():
            yield Path(folder)
        else:
            with _WORKING_FOLDER, chdir(folder):
                yield Path()
