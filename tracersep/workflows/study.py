"""The dynamic study that settings name."""

from pathlib import Path

from tracersep.io.dynamic import read_dynamic
from tracersep.progress import Progress, silent
from tracersep.source import Source
from tracersep.study import DynamicStudy
from tracersep.workflows.settings import Settings, about, chosen


def read_study(settings: Settings, *, need_view: bool, progress: Progress = silent) -> tuple[DynamicStudy, Source]:
    given = chosen(settings, "view", "frame_times", "series", "energy_window", "nuclide", "units", "allow_mismatch")
    further = chosen(settings, "second_view", "continued_in")
    with about("study", " and ".join(map(str, [settings["study"], *further.values()]))):
        return read_dynamic(Path(settings["study"]), need_view=need_view, progress=progress, **given, **further)
