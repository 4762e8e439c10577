"""Slicer's log file, read as entries."""

import re
from pathlib import Path

_ENTRY = re.compile(r"^(?=\[(?:DEBUG|INFO|WARNING|ERROR|CRITICAL|FATAL)\]\[)", re.MULTILINE)
# Python's tracebacks and PythonQt's complaints arrive as CRITICAL. VTK's warnings and Qt's are faults too.
_FAULT = re.compile(r"\[(ERROR|CRITICAL|FATAL)\]|\[WARNING\]\[(VTK|Qt)\]")
_NOT_OURS = (
    "applying modality transform",  # DCMTK warns of it whenever the DICOM module loads a PET.
    "QXcbConnection",  # A dialog asks for the focus on a display that has no window manager.
    "updateAllSegmentsFromMRML",  # Slicer logs it, with no extension too, on closing a scene of several segmentations.
)


def faults(text):
    """Return the entries that tell of a fault."""
    entries = (entry.strip() for entry in _ENTRY.split(text) if _FAULT.match(entry))
    return [entry for entry in entries if not any(words in entry for words in _NOT_OURS)]


class Log:
    def __init__(self, path):
        self.path, self.position = Path(path), 0

    def new_faults(self):
        """Return the faults logged since the last call."""
        content = self.path.read_bytes()
        new, self.position = content[self.position :], len(content)
        return faults(new.decode(errors="replace"))
