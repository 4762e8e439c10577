"""PET delineation from its settings."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tracersep.contour import Contour
from tracersep.io.pet import read_pet
from tracersep.io.results.output import OutputOptions
from tracersep.io.results.pet import write_pet_results
from tracersep.io.results.text import from_values
from tracersep.io.suv import SuvOverrides
from tracersep.pet import PetParameters, PetResult
from tracersep.progress import Progress, silent
from tracersep.source import Source
from tracersep.volume import Volume
from tracersep.workflows.contours import read_region
from tracersep.workflows.settings import Settings, about, chosen


@dataclass(frozen=True, eq=False)
class PetAnalysis:
    """A scan, its lesions, and the readers' contours."""

    scan: Volume
    source: Source
    result: PetResult
    references: tuple[Contour, ...] = ()

    def write(self, folder: Path, options: OutputOptions, progress: Progress = silent) -> tuple[str, ...]:
        return write_pet_results(
            folder, self.scan, self.result, self.source, references=self.references, options=options, progress=progress
        )


def read_scan(settings: Settings, progress: Progress = silent) -> tuple[Volume, Source]:
    overrides = from_values(SuvOverrides, settings)
    with about("scan", settings["scan"]) as path:
        return read_pet(path, overrides, settings.get("series"), progress=progress)


def method_parameters(settings: Settings) -> list[PetParameters]:
    """The parameters of each method asked for, the main one first."""
    shared = from_values(PetParameters, settings)
    return [replace(shared, method=method) for method in dict.fromkeys(settings.get("methods", [shared.method]))]


def read_search(settings: Settings, scan: Volume, source: Source) -> dict[str, Any]:
    """Where to look, as keyword arguments of `delineate`."""
    return chosen(settings, "points", "box") | {"region": read_region(settings, scan, source)}
