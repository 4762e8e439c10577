"""Slicer runs this first: it points the temporary settings at a scratch folder, and installs the zip there."""

import json
import os
from pathlib import Path

import ctk
import qt
import slicer


def install(job):
    scratch = Path(job["scratch"])
    general, revision = slicer.app.userSettings(), slicer.app.revisionUserSettings()
    if not all(settings.fileName().endswith("-tmp.ini") for settings in (general, revision)):
        raise RuntimeError("Slicer is using the user's own settings.")
    general.clear()
    revision.clear()
    database = f"DatabaseDirectory_{ctk.ctkDICOMDatabase().schemaVersion()}"
    for key in (database, "TemporaryPath", "Cache/Path", "DefaultScenePath"):
        folder = scratch / key.replace("/", "")
        folder.mkdir()
        general.setValue(key, folder.as_posix())
    general.setValue("MainWindow/DontShowDisclaimerMessage", qt.QMessageBox.Ok)
    general.setValue("MainWindow/RestoreGeometry", False)
    general.setValue("ApplicationUpdate/AutoUpdateCheck", False)
    revision.setValue("Extensions/InstallPath", (scratch / "extensions").as_posix())
    revision.sync()

    manager = slicer.app.extensionsManagerModel()
    manager.interactive = manager.autoUpdateCheck = False
    manager.updateModel()  # it may still list the extension of a run that was interrupted
    (archive,) = scratch.glob("*.zip")
    report = {
        "succeeded": manager.installExtension(archive.as_posix()),  # what "Install from file" calls
        "version": slicer.app.applicationVersion,
        "settings": [general.fileName(), revision.fileName()],
    }
    Path(job["report"]).write_text(json.dumps(report), "utf-8")


if __name__ == "__main__":
    try:
        install(json.loads(os.environ["TRACERSEP_DESKTOP_JOB"]))
    finally:
        slicer.util.exit()
