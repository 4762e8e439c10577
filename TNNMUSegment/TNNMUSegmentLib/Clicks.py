"""Clicks in the views. Slicer's way, placing a markup and deleting it again, takes longer than the outline."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import qt
import slicer
import vtk
from numpy.typing import NDArray

from tracersep.scene import layouts

DRAG_PIXELS = 3


class Clicks:
    """Calls `action` after a click in one of the views that it follows. A drag is left to the view."""

    def __init__(self, action: Callable[[], None]) -> None:
        self.views: list[Any] = []
        self._action = action
        self._tags: list[tuple[Any, int]] = []
        self._view: Any = None
        self._pixel = (0, 0)

    def follow(self, views: Sequence[Any] = ()) -> None:
        """From now on, listen to these views and no others."""
        for interactor, tag in self._tags:
            interactor.RemoveObserver(tag)
        self.views = list(views)
        events = {"LeftButtonPressEvent": self._press, "LeftButtonReleaseEvent": self._release}
        self._tags = [
            (view.interactor(), view.interactor().AddObserver(*each, 10))  # ahead of the camera
            for view in views
            for each in events.items()
        ]

    def point(self) -> list[float]:
        """Return where the last click was in a slice view, in world coordinates."""
        return list(self._view.mrmlSliceNode().GetXYToRAS().MultiplyPoint([*self._pixel, 0, 1])[:3])

    def ray(self) -> NDArray:
        """Return two points on the last click's line of sight in a 3-D view."""
        renderer, ray = self._view.renderWindow().GetRenderers().GetFirstRenderer(), np.zeros((2, 3))
        for depth in (0, 1):
            renderer.SetDisplayPoint(*self._pixel, depth)
            renderer.DisplayToWorld()
            ray[depth] = renderer.GetWorldPoint()[:3]
        return ray

    def _press(self, interactor: Any, _event: str) -> None:
        self._view = next(view for view in self.views if view.interactor() is interactor)
        self._pixel = interactor.GetEventPosition()

    def _release(self, interactor: Any, _event: str) -> None:
        if self._view is not None and math.dist(self._pixel, interactor.GetEventPosition()) <= DRAG_PIXELS:
            self._action()


class Aim(Clicks):
    """The same in the slice views on screen, with a cross for the mouse's pointer."""

    def start(self) -> None:
        _interaction().SwitchToViewTransformMode()
        self._followLayout()

    def refresh(self) -> None:
        """Go on in the views that are now on screen, unless the user has given the mouse another job."""
        wasAiming = bool(self.views)
        self.stop()
        if wasAiming and _interaction().GetCurrentInteractionMode() == _interaction().ViewTransform:
            self._followLayout()

    def stop(self) -> None:
        self._setPointer(qt.Qt.ArrowCursor)
        self.follow()

    def watched(self) -> list[tuple[Any, int]]:
        events = [
            (_interaction(), _interaction().InteractionModeChangedEvent),
            (slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode"), vtk.vtkCommand.ModifiedEvent),
        ]
        return events if self.views else []

    def _followLayout(self) -> None:
        widgets = map(slicer.app.layoutManager().sliceWidget, layouts.shown_tags())
        self.follow([widget.sliceView() for widget in widgets if widget])
        self._setPointer(qt.Qt.CrossCursor)

    def _setPointer(self, shape: int) -> None:
        for view in self.views:
            view.setDefaultViewCursor(shape)
            view.setViewCursor(shape)


def _interaction() -> Any:
    return slicer.app.applicationLogic().GetInteractionNode()
