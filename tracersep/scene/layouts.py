"""Custom view layouts. Where Slicer runs with no window, they do nothing."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import qt
import slicer

from tracersep.scene.settings import store, stored

OUR_LAYOUTS = range(7400, 8000)


def slice_view(tag: str, label: str, orientation: str = "Coronal", colour: str = "#8C8C8C") -> str:
    """Describe a slice view. Its tag names it in the whole application."""
    return _view("vtkMRMLSliceNode", tag, orientation=orientation, viewlabel=label, viewcolor=colour)


def plot_view(tag: str, label: str) -> str:
    return _view("vtkMRMLPlotViewNode", tag, viewlabel=label)


def table_view(tag: str, label: str) -> str:
    return _view("vtkMRMLTableViewNode", tag, viewlabel=label)


def three_d_view(tag: str, label: str) -> str:
    return _view("vtkMRMLViewNode", tag, viewlabel=label)


def row(*items: str) -> str:
    """Put views or layouts side by side."""
    return _layout("horizontal", items)


def beside(main: str, side: str) -> str:
    """Put a wide view or layout beside a narrow one, with a splitter between them."""
    items = f'<item splitSize="660">{main}</item><item splitSize="340">{side}</item>'
    return f'<layout type="horizontal" split="true">{items}</layout>'


def column(*items: str) -> str:
    """Put views or layouts above one another."""
    return _layout("vertical", items)


def grid(items: Sequence[str], columns: int) -> str:
    """Lay out views of one size, row by row."""
    cells = (f'<item row="{n // columns}" column="{n % columns}">{item}</item>' for n, item in enumerate(items))
    return f'<layout type="grid">{"".join(cells)}</layout>'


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
        style_views()
        slicer.app.processEvents()  # the views take their sizes, which fitting an image to them needs
    return True


def set_caption(tag: str, text: str, *, has_bar: bool = True, on_white: bool = False) -> None:
    """Give one of our own slice views a caption, in place of Slicer's corner labels, which it cuts to fit.

    Without its bar, the view has no slider to move off a planar image, and needs next to no width.
    `on_white` suits a black-on-white image, which would else stand between black bands.
    """
    store(view_node(tag, "vtkMRMLSliceNode"), "look", {"caption": text, "has_bar": has_bar, "on_white": on_white})
    _style_view(tag)


def style_views(*_event: Any) -> None:
    """Style the slice views of one of our layouts. A scene does not save this, so call it after loading one too."""
    manager = slicer.app.layoutManager()
    if manager and manager.layout in OUR_LAYOUTS:
        for view in manager.layoutLogic().GetViewNodes():
            if view.IsA("vtkMRMLSliceNode") and manager.sliceWidget(view.GetLayoutName()):
                _style_view(view.GetLayoutName())


def shown_tags() -> list[str]:
    """Return the tags of the views in the present layout."""
    manager = slicer.app.layoutManager()
    return [view.GetLayoutName() for view in manager.layoutLogic().GetViewNodes()] if manager else []


def view_node(tag: str, class_name: str) -> Any:
    """Return the node of a view that a layout has created, such as a "vtkMRMLPlotViewNode"."""
    return slicer.mrmlScene.GetSingletonNode(tag, class_name)


def slice_logic(tag: str) -> Any:
    """Return the logic of a slice view, which holds its slice node and its composite node."""
    return slicer.app.layoutManager().sliceWidget(tag).sliceLogic()


def share_equally(widget: Any) -> None:
    """Give a view as much room as its neighbours, whatever its labels, and whether or not it has a bar."""
    policy = qt.QSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Ignored)
    policy.setHorizontalStretch(1)
    widget.setSizePolicy(policy)


def _style_view(tag: str) -> None:
    widget = slicer.app.layoutManager().sliceWidget(tag)
    labels, caption = widget.sliceView().cornerAnnotation(), widget.overlayCornerAnnotation()
    for text in (labels.GetTextProperty(), caption.GetTextProperty()):  # white, and so is an inverted grey image
        text.SetBackgroundColor(0, 0, 0)
        text.SetBackgroundOpacity(0.6)
    if tag not in ("Red", "Green", "Yellow"):
        share_equally(widget)
    if look := stored(widget.mrmlSliceNode(), "look"):
        labels.SetVisibility(False)
        caption.SetMinimumFontSize(1)  # below it, the caption would vanish
        caption.SetMaximumLineHeight(1)
        caption.SetMaximumFontSize(14)
        caption.SetText(caption.UpperLeft, look["caption"])
        widget.sliceController().visible = look["has_bar"]
        widget.sliceView().setBackgroundColor(qt.QColor("white" if look["on_white"] else "black"))
        widget.setContentsMargins(*[2 if look["on_white"] else 0] * 4)  # or white neighbours would run together
        widget.sliceView().scheduleRender()


def _view(class_name: str, tag: str, **properties: str) -> str:
    settings = "".join(
        f'<property name="{name}" action="default">{escape(value, quote=False)}</property>'
        for name, value in properties.items()
    )
    return f'<view class="{class_name}" singletontag="{tag}">{settings}</view>'


def _layout(direction: str, items: tuple[str, ...]) -> str:
    return f'<layout type="{direction}">' + "".join(f"<item>{item}</item>" for item in items) + "</layout>"
