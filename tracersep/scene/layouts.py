"""Custom view layouts. Where Slicer runs with no window, they do nothing."""

from collections.abc import Mapping
from html import escape
from typing import Any

import slicer


def slice_view(tag: str, label: str, orientation: str = "Coronal", colour: str = "#8C8C8C") -> str:
    """A slice view. Its tag names it in the whole application."""
    return _view("vtkMRMLSliceNode", tag, orientation=orientation, viewlabel=label, viewcolor=colour)


def plot_view(tag: str, label: str) -> str:
    return _view("vtkMRMLPlotViewNode", tag, viewlabel=label)


def table_view(tag: str, label: str) -> str:
    return _view("vtkMRMLTableViewNode", tag, viewlabel=label)


def three_d_view(tag: str, label: str) -> str:
    return _view("vtkMRMLViewNode", tag, viewlabel=label)


def row(*items: str) -> str:
    """Views or layouts side by side."""
    return _layout("horizontal", items)


def beside(main: str, side: str) -> str:
    """A wide view or layout and a narrow one, with a splitter between them."""
    items = f'<item splitSize="700">{main}</item><item splitSize="300">{side}</item>'
    return f'<layout type="horizontal" split="true">{items}</layout>'


def column(*items: str) -> str:
    """Views or layouts above one another."""
    return _layout("vertical", items)


def register_layouts(descriptions: Mapping[int, str]) -> None:
    """Make layouts known by their numbers. Do it at start-up too: a saved scene holds only its layout's number."""
    manager = slicer.app.layoutManager()
    if manager is None:
        return
    # In one change, since Slicer rebuilds the window at each.
    with slicer.util.NodeModify(manager.layoutLogic().GetLayoutNode()) as node:
        for number, description in descriptions.items():
            if not node.AddLayoutDescription(number, description):
                node.SetLayoutDescription(number, description)


def show_layout(number: int, description: str) -> bool:
    """Switch to a layout, which creates its views. False where there are no views to arrange."""
    manager = slicer.app.layoutManager()
    if manager is None:
        return False
    register_layouts({number: description})
    if manager.layout != number:
        manager.setLayout(number)
        slicer.app.processEvents()  # the views take their sizes, which fitting an image to them needs
    return True


def shown_tags() -> list[str]:
    """The tags of the views in the present layout."""
    manager = slicer.app.layoutManager()
    return [view.GetLayoutName() for view in manager.layoutLogic().GetViewNodes()] if manager else []


def view_node(tag: str, class_name: str) -> Any:
    """The node of a view that a layout has created, such as a "vtkMRMLPlotViewNode"."""
    return slicer.mrmlScene.GetSingletonNode(tag, class_name)


def slice_logic(tag: str) -> Any:
    """The logic of a slice view, which holds its slice node and its composite node."""
    return slicer.app.layoutManager().sliceWidget(tag).sliceLogic()


def _view(class_name: str, tag: str, **properties: str) -> str:
    settings = "".join(
        f'<property name="{name}" action="default">{escape(value, quote=False)}</property>'
        for name, value in properties.items()
    )
    return f'<view class="{class_name}" singletontag="{tag}">{settings}</view>'


def _layout(direction: str, items: tuple[str, ...]) -> str:
    return f'<layout type="{direction}">' + "".join(f"<item>{item}</item>" for item in items) + "</layout>"
