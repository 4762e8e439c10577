"""The PET tutorial, and what a reviewer does beside it, in desktop Slicer."""

import json
from itertools import product

import numpy as np
import slicer

from tracersep.phantoms.pet import pet_phantom
from tracersep.phantoms.pet_lesions import Tumour
from tracersep.scene import layouts
from tracersep.scene.labelmaps import MANY_SEGMENTS
from tracersep.scene.panels import TALL_WINDOW_PIXELS
from tracersep.source import Source
from tracersep.volume import Volume

SAMPLE, MODULE = "Simulated FDG PET", "TNNMUSegment"


def applied(desktop):
    desktop.module(MODULE)  # Slicer lays a panel out otherwise when it is opened a second time
    desktop.sample(SAMPLE)
    widget = desktop.module(MODULE)
    for section in slicer.util.findChildren(widget.panel, className="ctkCollapsibleButton"):
        section.collapsed = True  # as an earlier flow may not have left it
    desktop.click(widget.ui.applyButton)
    return widget


def rows(table):
    return [[table.item(row, n).text() for n in range(table.columnCount)] for row in range(table.rowCount)]


def tick(desktop, table, name):
    desktop.click_cell(table, next(n for n, row in enumerate(rows(table)) if row[0].startswith(name)), tick=True)


def first_lesion(widget):
    return widget.logic.result().accepted[0]


def crossing():
    views = [layouts.view_node(tag, "vtkMRMLSliceNode") for tag in ("Yellow", "Green", "Red")]
    return np.array([view.GetSliceToRAS().GetElement(axis, 3) for axis, view in enumerate(views)])


def mip_view():
    view = slicer.app.layoutManager().viewWidget(layouts.view_node("TNNMUMip", "vtkMRMLViewNode")).threeDView()
    view.forceRender()
    return view


def colour_on_mip(ras):
    view = mip_view()
    renderer, picture = view.renderWindow().GetRenderers().GetFirstRenderer(), view.VTKWidget().grabFramebuffer()
    renderer.SetWorldPoint(*ras, 1)
    renderer.WorldToDisplay()
    x, y = map(round, renderer.GetDisplayPoint()[:2])
    colour = picture.pixelColor(x, picture.height() - 1 - y)
    return colour.red(), colour.green(), colour.blue()


def dark_share_of_mip():
    picture = mip_view().VTKWidget().grabFramebuffer()
    middle = [picture.pixelColor(picture.width() // 2, y).lightness() for y in range(picture.height())]
    return np.mean(np.less(middle, 240))


def assert_routine_in_view(desktop, ui):
    desktop.assert_fits()
    desktop.assert_in_view(ui.lesionTable, ui.boundarySlider, ui.editButton, ui.reviewedBox, ui.exportButton)


def flow_tutorial(desktop):
    widget = applied(desktop)
    ui, found = widget.ui, first_lesion(widget)
    assert np.allclose(crossing(), found.seed_ras, atol=0.1)
    assert_routine_in_view(desktop, ui)
    desktop.picture("pet-review", manual=True)

    desktop.click(ui.boundarySlider)  # its middle, which is a smaller outline
    assert first_lesion(widget).measures.volume_ml < found.measures.volume_ml
    desktop.click(ui.resetButton)
    assert first_lesion(widget).measures == found.measures

    desktop.click(ui.compareSection)
    for method in ("th50", "suv2.5"):
        tick(desktop, ui.methodTable, method)
    desktop.click(ui.compareButton)
    assert [row[0] for row in rows(ui.agreementTable)] == ["current", "th50", "suv2.5"]
    assert float(rows(ui.agreementTable)[0][2]) > 0.85
    desktop.assert_fits()
    desktop.assert_in_view(ui.agreementTable)
    widths = [slicer.app.layoutManager().sliceWidget(tag).width for tag in layouts.shown_tags()]
    assert np.ptp(widths) <= 1, widths
    desktop.picture("pet-compare", manual=True)

    desktop.click(ui.reviewedBox)
    desktop.chosen_path = desktop.folder
    desktop.click(ui.exportButton)
    assert "written" in desktop.read_dialog()
    written = json.loads((desktop.folder / "result.json").read_text(encoding="utf-8"))
    assert written["reviewed"]
    assert abs(written["lesions"][0]["volume_ml"] - found.measures.volume_ml) < 0.01
    assert (desktop.folder / "report.pdf").is_file()


def flow_body_search(desktop):
    widget = applied(desktop)
    ui, suspicious = widget.ui, widget.logic.result().suspicious
    assert len(suspicious) == 2
    desktop.picture("pet-suspicious")
    for focus in suspicious:  # it is marked on the MIP in cyan, and a click there goes to its row
        red, _, blue = colour_on_mip(focus.measures.centre_ras)
        assert blue > red + 30
        desktop.click_in_3d("TNNMUMip", focus.seed_ras)
        assert widget.logic.lesions()[widget.lesionPanel.selected].label == focus.label
    desktop.choose(ui.searchBox, "Body")
    desktop.click(ui.applyButton)
    assert sorted(each.tag for each in widget.logic.result().accepted) == ["metastasis", "node", "primary"]
    assert_routine_in_view(desktop, ui)
    desktop.picture("pet-body")


def flow_undo(desktop):
    widget = applied(desktop)
    table, seed = widget.ui.lesionTable, first_lesion(widget).seed_ras
    before = rows(table)
    desktop.click(widget.ui.editButton)
    desktop.paint("Red", seed, effect="Erase")
    erased = rows(table)
    assert float(erased[0][2]) < float(before[0][2])
    desktop.undo()
    assert rows(table) == before
    desktop.redo()
    assert rows(table) == erased
    desktop.module(MODULE)
    assert_routine_in_view(desktop, widget.ui)
    desktop.assert_fits()
    if desktop.size[1] < TALL_WINDOW_PIXELS:  # in a taller window Slicer's Data Probe is open, and widens the dock
        assert desktop.panel.width < 430


def flow_reopening(desktop):
    desktop.sample(SAMPLE)
    widget = desktop.module(MODULE)
    ui, truth = widget.ui, widget.logic.comparison.readers()[0].mask
    desktop.click(ui.boxButton)
    box = ui.regionSelector.currentNode()
    box.SetCenter(truth.corners_ras().mean(axis=0) + np.array([0, 0, 12]))  # so that it cuts the tumour
    box.SetSize(80, 80, 50)
    desktop.click(ui.applyButton)
    boxed = first_lesion(widget).mask
    desktop.click(ui.boundarySlider)
    before = rows(ui.lesionTable)
    desktop.reopen()
    assert rows(ui.lesionTable) == before
    assert dark_share_of_mip() > 0.3
    desktop.click(ui.resetButton)
    assert np.array_equal(first_lesion(widget).mask.array, boxed.array)


def flow_keys_and_clicks(desktop):
    widget = applied(desktop)
    ui, found = widget.ui, first_lesion(widget)
    names = [row[0] for row in rows(ui.lesionTable)]
    desktop.key("X")
    assert [row[0] for row in rows(ui.lesionTable)] == ["Rejected 1", *names[1:]]
    assert not np.allclose(crossing(), found.seed_ras, atol=20)
    desktop.click_in_3d("TNNMUMip", found.seed_ras)
    assert np.allclose(crossing(), found.seed_ras, atol=20)
    desktop.key("A")
    assert first_lesion(widget).measures == found.measures

    desktop.key("P")
    widget.logic.lesionNode.RemoveSegment(widget.lesionPanel.selected)
    desktop.click(ui.addButton)
    desktop.key("Escape")
    desktop.click_in_slice("Red", found.seed_ras)
    assert not widget.logic.result().accepted
    desktop.click(ui.addButton)
    desktop.click_in_slice("Red", found.seed_ras)
    desktop.wait_until(lambda: any("click" in row[-1] for row in rows(ui.lesionTable)))


def flow_many_lesions(desktop):
    """They share one labelmap, in which the slider and the Segment Editor must change only their own."""
    from TNNMUSegmentLib.Scans import addScan

    centres = product((-80, 80), (-45, 0, 40), range(-340, -100, 45))
    phantom = pet_phantom(tumours=[Tumour(centre, volume_ml=4, suv=12, seed=n) for n, centre in enumerate(centres)])
    widget = desktop.module(MODULE)
    ui = widget.ui
    widget.onScan(addScan(phantom.scan, Source(), "many"))
    desktop.choose(ui.searchBox, "Body")
    desktop.click(ui.applyButton)
    before, seed = rows(ui.lesionTable), first_lesion(widget).seed_ras
    assert len(before) > MANY_SEGMENTS
    assert widget.logic.lesionNode.GetSegmentation().GetNumberOfLayers() == 1
    desktop.click(ui.boundarySlider)
    moved = rows(ui.lesionTable)
    desktop.click(ui.editButton)
    desktop.paint("Red", seed, diameter_mm=8, effect="Erase")
    erased = rows(ui.lesionTable)
    assert float(erased[0][2]) < float(moved[0][2]) < float(before[0][2])
    assert erased[1:] == before[1:]
    desktop.undo()
    assert rows(ui.lesionTable) == moved
    desktop.module(MODULE)
    desktop.reopen()
    assert rows(ui.lesionTable) == moved
    desktop.picture("pet-many")


def flow_small_foci_show_in_the_mip_at_any_depth(desktop):
    from TNNMUSegmentLib.Scans import addScan

    indices = [(10 + 8 * n, 20 + n, 30) for n in range(6)]
    array = np.ones((60, 60, 60), np.float32)
    for index in indices:
        array += 3 * np.exp(-((np.indices(array.shape).T - index).T ** 2).sum(axis=0) / 2)  # 9 mm at half maximum
    scan = Volume(array, np.diag([4.0, 4.0, 4.0, 1.0]), "SUVbw")
    widget = desktop.module(MODULE)
    widget.onScan(addScan(scan, Source(), "foci"))
    desktop.settle()
    around = colour_on_mip(scan.to_ras((30, 30, 10)))[0]
    contrasts = [around - colour_on_mip(scan.to_ras(index))[0] for index in indices]
    assert min(contrasts) > 0.85 * max(contrasts) > 40, contrasts


def flow_everything_open(desktop):
    widget = applied(desktop)
    ui = widget.ui
    widget.logic.scanNode.SetName("A series whose description goes on and on " * 3)
    desktop.settle()
    widget.warnings.show(["A warning that runs over many lines. " * 9, "x" * 200])
    desktop.settle()
    assert_routine_in_view(desktop, ui)
    for section in (ui.compareSection, ui.unitsSection, ui.exportSection, ui.batchSection, ui.advancedSection):
        section.collapsed = False
    desktop.click(ui.componentsButton)
    desktop.assert_fits()
    desktop.picture("pet-components")
    for label in slicer.util.findChildren(widget.panel, className="QLabel"):
        assert not (label.visible and label.wordWrap) or label.heightForWidth(label.width) <= label.height, label.name
