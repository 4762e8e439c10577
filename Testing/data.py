"""The public scans, which are not part of the project. `TRACERSEP_DATA` names their folder."""

import os
from pathlib import Path


def data_folder():
    """The folder, or None where it was not given."""
    folder = os.environ.get("TRACERSEP_DATA")
    return Path(folder) if folder else None
