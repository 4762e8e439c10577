"""Custom layouts, through Slicer's own layout logic."""

import slicer

from tracersep.scene import layouts


def test_slicers_layout_logic_makes_the_views_of_a_description(host):
    views = layouts.row(layouts.slice_view("Test", "A & B", "Sagittal"), layouts.plot_view("Test", "P"))
    assert layouts.show_layout(7999, layouts.beside(views, layouts.column(layouts.table_view("Test", "T"))))
    node = layouts.slice_logic("Test").GetSliceNode()
    assert (node.GetLayoutLabel(), node.GetOrientation()) == ("A & B", "Sagittal")
    assert layouts.view_node("Test", "vtkMRMLPlotViewNode").GetLayoutLabel() == "P"
    assert layouts.view_node("Test", "vtkMRMLTableViewNode").GetLayoutLabel() == "T"


def test_layouts_are_registered_in_one_change(host):
    node, changes = slicer.app.layoutManager().layoutLogic().GetLayoutNode(), []
    tag = node.AddObserver("ModifiedEvent", lambda *_: changes.append(1))
    layouts.register_layouts({number: layouts.row(layouts.plot_view("Test", "P")) for number in range(7990, 7995)})
    node.RemoveObserver(tag)
    assert node.IsLayoutDescription(7994)
    assert len(changes) == 1
