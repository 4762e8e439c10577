"""What an analysis was asked and what it found, as it is kept on the study's node.

The fields' names are the keys of the stored JSON, and most are settings. A key that a scene lacks takes its default.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from tracersep import __version__
from tracersep.factors import FactorParameters
from tracersep.io.results.text import plain
from tracersep.scene.settings import store, stored
from tracersep.study import View

RENOGRAM, FACTORS = "renogram", "factors"

Typed = str | float
"""A number, or the text of one, which is empty where there is none."""


@dataclass(frozen=True)
class Reading:
    """Which frames are read, and how. The last three are the IDs in the headers of the study's companions."""

    view: View | None = None
    frameTimes: Typed = ""
    pixelMm: Typed = ""
    nuclide: str | None = None
    postVoidStartMin: Typed = ""
    postVoidFrameTimes: Typed = ""
    secondView: str | None = None
    secondSeries: str | None = None
    postVoid: str | None = None


@dataclass(frozen=True)
class Method:
    """How the factors are fitted. `out` is the checksum of a painted injection site, which the fit leaves out."""

    analysis: str = RENOGRAM
    model: Literal["fa", "faroi", "cfa"] | None = None
    correctMotion: bool = True
    transplant: bool | None = None
    maxFactors: int = FactorParameters.max_factors
    noise: str = FactorParameters.noise
    version: str = ""
    out: str | None = None


@dataclass(frozen=True)
class Review:
    """A change of these revises a renogram without a new Apply."""

    furosemideMin: Typed = ""
    leftDepthMm: Typed = ""
    rightDepthMm: Typed = ""
    uptakeWindowS: list[float] | None = None
    factorNames: dict[str, str] = field(default_factory=dict)
    boxes: dict[str, list[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Choices:
    """Everything on which a result depends: the settings, each region's checksum, and the edited regions' names."""

    reading: Reading
    method: Method
    review: Review
    regions: dict[str, str]
    edited: list[str]

    @classmethod
    def fromJson(cls, values: dict[str, Any]) -> "Choices":
        groups = Reading(**values["reading"]), Method(**values["method"]), Review(**values["review"])
        return cls(*groups, values["regions"], sorted(values["edited"]))

    def inThisVersion(self) -> "Choices":
        return replace(self, method=replace(self.method, version=__version__))


class Picture(NamedTuple):
    """What decides the picture under the regions: its sides, its detector and its scale."""

    view: str | None
    secondView: str | None
    pixelMm: Typed = ""


class Fit(NamedTuple):
    """What decides a renogram's factors, on whose order the user's names for them rely.

    `heart` is the checksum of that region, if the user painted it.
    """

    picture: Picture
    reading: Reading
    method: Method
    boxes: dict[str, list[int]] | None = None
    heart: str | None = None

    @classmethod
    def fromJson(cls, values: list[Any]) -> "Fit":
        picture, reading, method, *edits = values
        return cls(Picture(*picture), Reading(**reading), Method(**method), *edits)


@dataclass(frozen=True)
class Run:
    """A study's last analysis, as the panel shows it.

    Attributes
    ----------
    cells
        How many cells the factors fill, and each model that has been drawn.
    table, window, names
        A renogram's table by column, its uptake window in seconds, and its factors' names.
    later
        When the post-void image began, in seconds: a saved scene may no longer have its header.
    notes
        What this run replaced or dropped. They are for the reviewer, and not part of the result.
    token
        Ties the record to the analysis in a Logic's memory.
    """

    request: Choices
    summary: str
    warnings: list[str]
    view: str | None
    cells: dict[str, int]
    table: dict[str, list[str]] | None = None
    window: list[float] | None = None
    names: list[str] = field(default_factory=list)
    later: float | None = None
    notes: list[str] = field(default_factory=list)
    token: str = ""
    accepted: bool = False

    @property
    def isRenogram(self) -> bool:
        return self.window is not None

    @property
    def version(self) -> str:
        return self.request.method.version

    @property
    def isOfThisVersion(self) -> bool:
        return self.version == __version__

    def hasNumbersOf(self, other: "Run") -> bool:
        return (self.summary, self.table, self.warnings) == (other.summary, other.table, other.warnings)


def storedRun(studyNode: Any) -> Run | None:
    values = stored(studyNode, "run")
    return Run(**values | {"request": Choices.fromJson(values["request"])}) if values else None


def storeRun(studyNode: Any, run: Run) -> None:
    store(studyNode, "run", plain(run))
