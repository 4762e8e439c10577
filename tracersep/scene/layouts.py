"""Custom view layouts. Where Slicer runs with no window, they do nothing."""

from typing import Any
from xml.sax.saxutils import escape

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


def register_layout(number: int, description: str) -> None:
    """Make a layout known. Do it at start-up too: a saved scene holds only its layout's number."""
    node = _layout_node()
    if node is None:
        return
    if node.IsLayoutDescription(number):
        node.SetLayoutDescription(number, description)
    else:
        node.AddLayoutDescription(number, description)


def show_layout(number: int, description: str) -> bool:
    """Switch to a layout, which creates its views. False where there are no views to arrange."""
    manager = slicer.app.layoutManager()
    if manager is None:
        return False
    register_layout(number, description)
    if manager.layout != number:
        manager.setLayout(number)
        slicer.app.processEvents()  # the views take their sizes, which fitting an image to them needs
    return True


def view_node(tag: str, class_name: str) -> Any:
    """The node of a view that a layout has created, such as a "vtkMRMLPlotViewNode"."""
    return slicer.mrmlScene.GetSingletonNode(tag, class_name)


def slice_logic(tag: str) -> Any:
    """The logic of a slice view, which holds its slice node and its composite node."""
    return slicer.app.layoutManager().sliceWidget(tag).sliceLogic()


def _layout_node() -> Any:
    manager = slicer.app.layoutManager()
    return manager.layoutLogic().GetLayoutNode() if manager else None


def _view(class_name: str, tag: str, **properties: str) -> str:
    settings = "".join(
        f'<property name="{name}" action="default">{escape(value)}</property>' for name, value in properties.items()
    )
    return f'<view class="{class_name}" singletontag="{tag}">{settings}</view>'


def _layout(direction: str, items: tuple[str, ...]) -> str:
    return f'<layout type="{direction}">' + "".join(f"<item>{item}</item>" for item in items) + "</layout>"
