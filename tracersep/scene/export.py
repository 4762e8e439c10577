"""What a Widget asks before it writes results."""

from importlib.util import find_spec
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from tracersep.errors import InputError

REPORTLAB = "reportlab>=4.4,<5"  # version 5 needs a newer Pillow than Slicer's


def ensure_reportlab() -> None:
    """Offer to install the PDF library, unless it came with the extension."""
    if find_spec("reportlab") is not None:
        return
    from slicer.packaging import pip_ensure

    try:
        pip_ensure(REPORTLAB, requester="TracerSep")
    except RuntimeError as refusal:
        raise InputError(_("The PDF report needs the reportlab package. Export again and let it install.")) from refusal


def ask_folder(title: str) -> Path | None:
    """Ask the user for a folder; None on Cancel."""
    chosen = qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title)
    return Path(chosen) if chosen else None


def ask_export_folder() -> Path | None:
    """Ask for a folder for one study's results, in which any earlier ones may be replaced; None on Cancel."""
    folder = ask_folder(_("Folder for the results"))
    if folder is None:
        return None
    question = _("This folder holds earlier results. Replace them?")
    if (folder / "result.json").exists() and not slicer.util.confirmOkCancelDisplay(question):
        return None
    ensure_reportlab()
    return folder
