"""Keeping a module's panel within a laptop's screen."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

PANEL_PIXELS = 420
"""The most that a panel may need across, with its scroll bar. It leaves three slice views on a 1366 px screen."""
CONTENT_PIXELS = PANEL_PIXELS - 60
"""What that leaves the contents, since Slicer allows the length of a scroll bar."""
FIELD_PIXELS, MARGIN_PIXELS, SPACING_PIXELS = 70, 2, 4
TALL_WINDOW_PIXELS = 850
"""In a lower window the Data Probe, which grows with what it lists, would hide the buttons below the results."""
WARNING_PIXELS = 52
"""About three lines."""


def fit_panel(panel: Any) -> None:
    """Let no text decide the panel's width, and close up its rows. Slicer widens its panel to whatever is asked for."""
    for each in (panel, *_descendants(panel)):
        if each.inherits("QLayout"):
            each.spacing = SPACING_PIXELS
        elif (
            each.inherits("QComboBox")
            or each.inherits("qMRMLNodeComboBox")
            or (each.inherits("QLabel") and each.wordWrap)
        ):
            each.setMinimumWidth(FIELD_PIXELS)
        elif each is panel or each.inherits("ctkCollapsibleButton"):
            each.setSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Preferred)  # else its least is its ideal width
            if each.layout():
                each.layout().setContentsMargins(*[MARGIN_PIXELS] * 4)
    panel.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)  # Slicer grants a module its ideal width


def fit_width(panel: Any) -> None:
    """Ask for one steady width, or more where a large font needs it."""
    panel.setMinimumWidth(max(panel.minimumSizeHint.width(), CONTENT_PIXELS))


def make_room() -> list[Any]:
    """On a laptop, narrow the panel that another module widened, and fold the Data Probe. Return what was folded."""
    window = slicer.util.mainWindow()
    if window is None or window.height >= TALL_WINDOW_PIXELS:
        return []
    for dock in slicer.util.findChildren(window, "PanelDockWidget"):
        qt.QTimer.singleShot(0, lambda dock=dock: window.resizeDocks([dock], [PANEL_PIXELS], qt.Qt.Horizontal))
    folded = [each for each in slicer.util.findChildren(window, "DataProbeCollapsibleWidget") if not each.collapsed]
    for each in folded:
        each.collapsed = True
    return folded


def reveal(widget: Any) -> None:
    """Scroll Slicer's module panel until this part of it is in view."""
    for _pass in range(3):  # a change of size climbs the nested layouts in several rounds of events
        slicer.app.processEvents()
    area = widget
    while area and not area.inherits("QScrollArea"):
        area = area.parentWidget()
    if area:
        area.ensureWidgetVisible(widget, 0, 0)


class WarningBox:
    """Takes a plain-text QLabel's place in its layout, and scrolls where its warnings would push results from view."""

    def __init__(self, label: Any) -> None:
        self.label, self.area = label, qt.QScrollArea()
        label.parentWidget().layout().replaceWidget(label, self.area)
        label.styleSheet = "color: #c25400"
        label.alignment = qt.Qt.AlignLeft | qt.Qt.AlignTop
        label.setMinimumWidth(FIELD_PIXELS)
        self.area.setWidget(label)
        self.area.widgetResizable = True
        self.area.frameShape = qt.QFrame.NoFrame
        self.area.horizontalScrollBarPolicy = qt.Qt.ScrollBarAlwaysOff

    def show(self, warnings: Iterable[str]) -> None:
        """Show them one to a line, numbered if there are several. With none, the box is hidden."""
        unique = list(dict.fromkeys(warnings))
        pattern = _("{number} of {count}: {text}") if len(unique) > 1 else "{text}"
        lines = [pattern.format(number=n, count=len(unique), text=text) for n, text in enumerate(unique, 1)]
        self.label.text = "\n".join(f"\N{WARNING SIGN} {line}" for line in lines)
        self.area.setFixedHeight(min(max(self.label.heightForWidth(CONTENT_PIXELS), 0), WARNING_PIXELS))
        self.area.visible = bool(unique)


def fill_combo(combo_box: Any, titles: Sequence[str], row: int) -> None:
    """Give a QComboBox these items and this current row. Unchanged items stay, since its list may be open."""
    if list(titles) != [combo_box.itemText(each) for each in range(combo_box.count)]:
        combo_box.clear()
        combo_box.addItems(list(titles))
    combo_box.currentIndex = row


def _descendants(parent: Any) -> Iterator[Any]:
    """Yield layouts and widgets, but not the parts of a control."""
    for child in parent.children():
        yield child
        if child.inherits("QLayout") or child.className() in ("QWidget", "ctkCollapsibleButton", "qMRMLNodeComboBox"):
            yield from _descendants(child)
