"""The PET jobs: finding and outlining lesions, and measuring existing contours."""

from dataclasses import dataclass, replace

from tracersep.errors import InputError
from tracersep.io.images import is_image_file
from tracersep.io.inputs.files import InputFile, Options
from tracersep.io.inputs.pet import PetFiles, PetInput
from tracersep.io.results.measure import Measurement
from tracersep.io.results.pet import CitedCt, PetAnalysis
from tracersep.io.results.text import from_values
from tracersep.pet import PetParameters, PetResult, PreparedScan, delineate
from tracersep.pet.decisions import Decision, apply_decisions
from tracersep.progress import Progress, part, silent

Point = tuple[float, ...]


@dataclass(frozen=True)
class PetRequest:
    """Find and outline lesions.

    Attributes
    ----------
    methods
        The first gives the result, so if it refuses the scan there is none. The others are compared with it, and one
        that refuses is only noted.
    points, box
        Where to look, in RAS millimetres. The box is two opposite corners, as six numbers.
    decisions
        Which of the foci found to accept, reject or tag.
    liver_ras, aorta_ras
        The centres of the reference regions, if the user moves them.
    search
        What is accepted where there is no point, box or region: the lesions of the "lungs", or of the whole "body".
    prepared
        The input's scan and CT as an earlier request has prepared them, to save that time.
    """

    input: PetFiles | PetInput
    methods: tuple[PetParameters, ...] = (PetParameters(),)
    points: tuple[Point, ...] = ()
    box: tuple[float, ...] | None = None
    decisions: tuple[Decision, ...] = ()
    liver_ras: Point | None = None
    aorta_ras: Point | None = None
    search: str = "lungs"
    prepared: PreparedScan | None = None

    @classmethod
    def from_options(cls, options: Options) -> "PetRequest":
        shared = from_values(PetParameters, options)
        names = dict.fromkeys(options.get("methods", [shared.method]))
        return cls(
            PetFiles.from_options(options),
            tuple(replace(shared, method=name) for name in names),
            tuple(map(tuple, options.get("points", ()))),
            tuple(options["box"]) if "box" in options else None,
            _decisions(options),
            liver_ras=tuple(options["liver"]) if "liver" in options else None,
            aorta_ras=tuple(options["aorta"]) if "aorta" in options else None,
            search=options.get("search", "lungs"),
        )

    @property
    def files(self) -> dict[str, InputFile]:
        return self.input.by_role if isinstance(self.input, PetFiles) else {}

    def analyse(self, progress: Progress = silent) -> PetAnalysis:
        given = self.input
        if isinstance(given, PetFiles):
            given, progress = given.read(part(progress, 0, 0.3)), part(progress, 0.3, 1)
        share, prepared = 1 / len(self.methods), self.prepared or PreparedScan(given.scan, given.ct)
        result = self._delineate(given, prepared, self.methods[0], part(progress, 0, share))
        others, refusals = [], {}
        for index, method in enumerate(self.methods[1:], 1):
            try:
                step = part(progress, index * share, (index + 1) * share)
                others.append(self._delineate(given, prepared, method, step))
            except InputError as error:
                refusals[method.method] = error.anonymous
        is_ct_named = isinstance(self.input, PetFiles) and self.input.ct is not None
        ct_files = given.ct_source.dicom_files if is_ct_named and given.ct_source else ()
        return PetAnalysis(
            given.scan,
            given.source,
            result,
            given.references,
            others=tuple(others),
            refusals=refusals,
            points=self.points,
            box=self.box,
            ct=given.ct,
            ct_source=given.ct_source,
            cited_ct=CitedCt(ct_files) if ct_files else None,
            prepared=prepared,
            liver_ras=self.liver_ras,
            aorta_ras=self.aorta_ras,
        )

    def _delineate(
        self, given: PetInput, prepared: PreparedScan, method: PetParameters, progress: Progress
    ) -> PetResult:
        found = delineate(
            prepared,
            method,
            points=self.points,
            box=self.box,
            region=given.region,
            search=self.search,
            progress=progress,
        )
        return apply_decisions(given.scan, found, self.decisions, strict=method is self.methods[0])


def _decisions(options: Options) -> tuple[Decision, ...]:
    decisions = [Decision(tuple(point)) for point in options.get("accept", ())]
    decisions += [Decision(tuple(point), accepted=False) for point in options.get("reject", ())]
    for *point, tag in options.get("tag", ()):
        if any(isinstance(mm, str) for mm in point):
            raise InputError("--tag takes a point and then the tag, such as: --tag -20 10 35 node.")
        decisions.append(Decision(tuple(point), tag=tag))
    return tuple(decisions)


@dataclass(frozen=True)
class MeasureRequest:
    """Measure contours, and their agreement."""

    input: PetFiles

    @classmethod
    def from_options(cls, options: Options) -> "MeasureRequest":
        return cls(PetFiles.from_options({**options, "use_ct": False}))

    @property
    def files(self) -> dict[str, InputFile]:
        return self.input.by_role

    def analyse(self, progress: Progress = silent) -> Measurement:
        given = self.input.read(progress)
        first, *others = self.input.contours
        is_lone_dicom = not (others or first.segments or is_image_file(first.path))
        return Measurement(
            given.scan, given.source, given.segments, given.segments if is_lone_dicom else given.references
        )
