"""The Slicer modules' Logic classes, in the test host. Each function yields named pieces of work on one case."""

import gc
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

from Testing.benchmarks.speed.costs import MOST_RUNS, Afresh
from tracersep.source import Source

ROOT = Path(__file__).parents[3]


@contextmanager
def logic_of(name):
    """A module's Logic on an empty scene, with no panel. The host is imported late, as it starts Qt."""
    from Testing.host.application import HOST

    entry = HOST.load_module(ROOT / name / f"{name}.py")
    with HOST.session():
        yield getattr(entry, f"{name}Logic")()


@contextmanager
def pet_logic(case):
    with logic_of("TNNMUSegment") as logic:
        from TNNMUSegmentLib.Scans import addScan

        logic.selectScan(addScan(case.scan, Source(), "scan"))
        logic.scan()
        yield logic


def first_apply(logic, search="lungs"):
    """Apply on a scan that has been read, but of which nothing is known yet."""

    def forget():
        logic.settings["search"] = search
        _forget(logic.scanNode, logic.lesionNode)
        logic.scan()
        gc.collect()  # so that the last run's lesions are not freed in this one's time

    return Afresh(logic.apply, forget)


def _forget(scan_node, lesion_node):
    from tracersep.scene.nodes import remove_node

    remove_node(lesion_node)
    scan_node.GetImageData().Modified()


def slider(logic, segment_id):
    """A move, with the measures that the panel then shows. It is always to a new outline: old ones are kept."""
    taus = iter(np.linspace(0.02, 0.5, MOST_RUNS))

    def move():
        logic.setBoundary(segment_id, next(taus))
        logic.result()

    return move


def pet(case):
    with pet_logic(case) as logic:
        from tracersep.scene.segments import add_segment, add_segmentation

        yield "Apply, body", first_apply(logic, "body")
        yield "Apply", first_apply(logic)
        yield "One click", partial(logic.addLesion, case.click_ras)
        yield "The slider", slider(logic, logic.addLesion(case.click_ras))
        readers = add_segmentation("readers", logic.scanNode)
        logic.comparison.selectReaders([(readers, add_segment(readers, case.truth, (0, 1, 0)))])
        logic.settings["methods"] = ["tnnmu", "th40", "th50"]
        yield "Comparing three methods", logic.comparison.run
        yield "Export", partial(logic.export, case.path("exported"), overwrite=True)


def pet_ct(case):
    with pet_logic(case) as logic:
        from tracersep.scene.volumes import add_volume

        logic.selectCt(add_volume(case.ct, "ct"))
        yield "Apply", first_apply(logic, "body")
        yield "One click", partial(logic.addLesion, case.click_ras)


def response(case):
    with logic_of("TNNMUSegment") as logic:
        from TNNMUSegmentLib.Scans import addScan

        nodes = [addScan(scan, Source(), "scan") for scan in case.in_sul]

        def forget():
            logic.response.select(*nodes)
            for selection in logic.response.scans.values():
                _forget(selection.scanNode, selection.lesionNode)
                selection.scan()

        yield "Assess", Afresh(logic.response.assess, forget)
        yield "The same after a correction", logic.response.assess


def renal(case):
    with logic_of("VBFactorAnalysis") as logic:
        yield "Reading a file into the scene", partial(logic.loadStudy, case.dicom)
        yield "Apply", logic.apply
        names = cycle(["other", "tissue"])

        def rename():
            logic.renameFactor(0, next(names))
            logic.analysis()

        yield "Renaming a factor", rename
        yield "Export", partial(logic.export, case.path("exported"), overwrite=True)
