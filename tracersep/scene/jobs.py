"""Long work on Slicer's main thread: progress, Cancel, error dialogs, and a scene left as it was."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from tracersep.errors import InputError
from tracersep.progress import Progress
from tracersep.scene.nodes import remove_node


class Cancelled(Exception):
    """The user pressed Cancel."""


@contextmanager
def error_dialog() -> Iterator[None]:
    """End the block at an error, and show it. Bad input gets its message alone, and a fault its traceback too."""
    try:
        yield
    except Cancelled:
        pass
    except InputError as error:
        slicer.util.errorDisplay(str(error), textFormat=qt.Qt.PlainText)
    except Exception as error:
        message = _("TracerSep failed: {error}").format(error=error)
        slicer.util.errorDisplay(message, textFormat=qt.Qt.PlainText, detailedText=traceback.format_exc())


@contextmanager
def progress_dialog(label: str) -> Iterator[Progress]:
    """Show a modal dialog, and yield the callback that moves it and raises `Cancelled`.

    The work stays on the main thread, because PythonQt's idle event loop starves any other.
    """
    dialog = slicer.util.createProgressDialog(
        labelText=label, windowTitle="TracerSep", autoClose=False, autoReset=False
    )
    dialog.modal = True
    dialog.show()
    slicer.app.processEvents()  # or it stays blank until the work first reports

    def progress(fraction: float) -> None:
        dialog.value = int(100 * fraction)
        slicer.app.processEvents()
        if dialog.wasCanceled:
            raise Cancelled

    try:
        yield progress
    finally:
        dialog.close()
        dialog.deleteLater()


@contextmanager
def undone_on_failure(parameter_node: Any) -> Iterator[None]:
    """If the block raises, remove the nodes and folders that it added and restore the parameter node.

    Other nodes are not restored, so compute first and change them last.
    """
    before = {node.GetID() for node in _nodes()}
    folders = _folders()
    parameters = slicer.vtkMRMLScriptedModuleNode()
    parameters.Copy(parameter_node)
    try:
        yield
    except Exception:
        for node in reversed(_nodes()):
            is_slicers = node.GetSingletonTag() or not node.GetSaveWithScene()  # a new view, or its slice's model
            if node.GetID() not in before and not is_slicers:
                remove_node(node)
        for folder in _folders() - folders:
            slicer.mrmlScene.GetSubjectHierarchyNode().RemoveItem(folder, False, False)
        parameter_node.Copy(parameters)
        raise


def _nodes() -> list[Any]:
    return list(slicer.mrmlScene.GetNodes())


def _folders() -> set[int]:
    """Return the folders of the Data module's tree."""
    tree, found = slicer.mrmlScene.GetSubjectHierarchyNode(), vtk.vtkIdList()
    tree.GetItemChildren(tree.GetSceneItemID(), found, True)
    return {item for item in map(found.GetId, range(found.GetNumberOfIds())) if tree.GetItemLevel(item) == "Folder"}
