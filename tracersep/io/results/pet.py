"""The result folder of `pet`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from tracersep.agreement import union
from tracersep.contour import Contour, resample_mask
from tracersep.io.images import write_segmentation, write_volume
from tracersep.io.privacy import names_patient
from tracersep.io.results.folder import INDEX
from tracersep.io.results.masks import MASKS, read_masks, write_masks
from tracersep.io.results.measure import write_agreement, write_measures
from tracersep.io.results.output import DEFAULTS, Output, OutputOptions, output
from tracersep.io.results.text import Row, from_values, read_json, write_json
from tracersep.pet import ACCEPTED, Lesion, Measures, PetParameters, PetResult, PreparedScan
from tracersep.pet.response import Reference, place_references
from tracersep.progress import Progress, silent
from tracersep.source import Source
from tracersep.volume import Volume

RECIPES = "outlines.json"
"""What each outline was made from, by label, so that a review can move its boundary."""
TARGETS = {None: "GTV", "primary": "GTVp", "node": "GTVn", "metastasis": "GTVm"}
_DESCRIPTION = [
    "name",
    "site",
    "status",
    "reason",
    "tag",
    "edited",
    "is_moved",
    "score",
    "prompted",
    "doubts",
    "seed_ras",
]


@dataclass(frozen=True)
class CitedCt:
    """A CT series for the DICOM exports to cite, and what moves a mask onto it if it was registered."""

    files: Path | Sequence[Path]
    to_ct: Callable[[Volume], Volume] | None = None


@dataclass(frozen=True, eq=False)
class PetAnalysis:
    """A scan, its lesions, and all else that its result folder holds.

    Attributes
    ----------
    references
        Readers' contours, with which the result and `others` are compared.
    others, refusals
        The same search by other methods, and why any of them refused the scan.
    points, box
        Where the user said to look, for the record.
    ct, ct_source
        The CT that was used, and where it came from.
    prepared
        The scan and CT with their anatomy, if that has been mapped.
    liver_ras, aorta_ras, regions
        Where the user has put a reference region; and the regions, if they have been placed. Otherwise they are placed
        on writing, after an unaided search or where the user has put one.
    """

    scan: Volume
    source: Source
    result: PetResult
    references: tuple[Contour, ...] = ()
    others: tuple[PetResult, ...] = ()
    refusals: Mapping[str, str] = field(default_factory=dict)
    points: Sequence[Sequence[float]] = ()
    box: Sequence[float] | None = None
    ct: Volume | None = None
    ct_source: Source | None = None
    cited_ct: CitedCt | None = None
    prepared: PreparedScan | None = None
    liver_ras: Sequence[float] | None = None
    aorta_ras: Sequence[float] | None = None
    regions: Mapping[str, Reference] | None = None

    def write(self, folder: Path, options: OutputOptions = DEFAULTS, progress: Progress = silent) -> tuple[str, ...]:
        """Write the result folder, and return notes on any files that were spared or left out."""
        lesions = (
            replace(each, name=None)
            if each.name and (options.anonymous or names_patient(each.name, self.source))
            else each
            for each in self.result.lesions
        )
        scan, result = self.scan, replace(self.result, lesions=tuple(lesions))
        regions = self.regions or {}
        if self.regions is None and (result.search in ("lungs", "body") or self.liver_ras or self.aorta_ras):
            prepared = self.prepared or PreparedScan(scan, self.ct)
            regions = place_references(prepared, result.accepted, liver_ras=self.liver_ras, aorta_ras=self.aorta_ras)
        with output(folder, "pet", self.source, options, progress) as out:
            methods = [union(each.parameters.method, _contours(each), scan) for each in [result, *self.others]]
            readers = out.named(self.references, "reference")
            warnings = [*self._warnings(), *_uncounted_in(readers, result)]
            out.warnings += warnings
            out.inputs["ct"] = None if self.ct is None else out.described(self.ct_source or Source())
            out.content = self._content(result) | {"references": [each.name for each in readers]}
            out.content["reference_regions"] = region_values(regions)
            write_volume(scan.like(result.labels(scan)), out.file("labels.nii.gz"))
            write_segmentation(_contours(result), scan, out.file("segmentation.seg.nrrd"))
            write_masks(out.file(MASKS), {str(lesion.label): lesion.mask for lesion in result.lesions})
            write_json(
                out.file(RECIPES), {"recipes": {lesion.label: lesion.recipe for lesion in result.lesions}}, indent=None
            )
            for table in ("lesions", "candidates"):
                rows = [row | {"doubts": "; ".join(row["doubts"])} for row in out.content[table]]
                write_measures(out.file(f"{table}.csv"), rows, "label", result.units)
            agreement = write_agreement(out, methods, readers, scan)
            if self.others:
                write_segmentation(methods, scan, out.file("methods.seg.nrrd"))
            if options.dicom:
                _write_dicom(out, result, self.cited_ct)
            if options.report:
                from tracersep.report.pet import write_pet_report

                path, reviewed = out.file("report.pdf"), options.reviewed
                write_pet_report(
                    path,
                    scan,
                    result,
                    out.source,
                    ct=self.ct,
                    references=readers,
                    agreement=agreement,
                    regions=list(regions.values()),
                    warnings=warnings,
                    reviewed=reviewed,
                )
        return tuple(out.staging.notes)

    def _warnings(self) -> list[str]:
        notes = [(each.parameters.method, note) for each in self.others for note in each.notes]
        further = [f"{method}: {note}" for method, note in notes if note not in self.result.notes]
        refused = [f"{method} gave no outline. {reason}" for method, reason in self.refusals.items()]
        return [*self.result.warnings, *further, *refused]

    def _content(self, result: PetResult) -> Row:
        lesions = [_lesion(lesion) for lesion in result.lesions]
        given = {name: value for name, value in {"points": self.points, "box": self.box}.items() if value}
        return {
            "parameters": asdict(result.parameters) | given,
            "summary": result.summary,
            "units": result.units,
            "search": result.search,
            "lungs_placed": result.lungs_placed,
            "lungs_aerated": result.lungs_aerated,
            "notes": result.notes,
            "lesions": [lesion for lesion in lesions if lesion["status"] == ACCEPTED],
            "candidates": [lesion for lesion in lesions if lesion["status"] != ACCEPTED],
            "totals": result.totals,
            "totals_by_tag": result.totals_by_tag,
            "other_methods": {other.parameters.method: other.totals for other in self.others},
        }


def write_pet_results(
    folder: Path,
    scan: Volume,
    result: PetResult,
    source: Source,
    *,
    references: Sequence[Contour] = (),
    options: OutputOptions = DEFAULTS,
    progress: Progress = silent,
) -> tuple[str, ...]:
    """Write the lesions and their agreement with readers' contours. Return notes on any files that were spared.

    `PetAnalysis` can also hold other methods' results, and a CT to cite.

    Examples
    --------
    >>> from tracersep.pet import delineate
    >>> from tracersep.phantoms.pet import pet_phantom
    >>> scan = pet_phantom(superior_mm=(-140, 140)).scan
    >>> write_pet_results(Path("lungs"), scan, delineate(scan), Source(), options=OutputOptions(report=False))
    ()
    >>> len(read_pet_result(Path("lungs")).accepted)
    1
    """
    return PetAnalysis(scan, source, result, tuple(references)).write(folder, options, progress)


def read_pet_result(folder: Path) -> PetResult:
    """Read a stored result, with its rejected candidates, as it was measured then."""
    stored = read_json(folder / INDEX)
    masks = read_masks(folder / stored["files"][MASKS])
    recipes = read_json(folder / stored["files"][RECIPES])["recipes"] if RECIPES in stored["files"] else {}
    lesions = []
    for row in [*stored["lesions"], *stored["candidates"]]:
        label = str(row["label"])
        row = {"prompted": stored["search"] in ("points", "box", "region")} | row  # 0.1.0 stored only the search
        arrays = {"mask": masks[label], "measures": from_values(Measures, row)}
        lesions.append(replace(from_values(Lesion, row | arrays), recipe=recipes.get(label)))
    parameters = from_values(PetParameters, stored["parameters"])
    searched = stored["search"], stored["lungs_placed"], tuple(stored["notes"]), stored.get("lungs_aerated", False)
    return PetResult(tuple(lesions), stored["units"], parameters, *searched)


def region_values(regions: Mapping[str, Reference]) -> Row:
    """Return what result.json says of the reference regions, by organ."""
    names = ("centre_ras", "mean", "sd", "by_hand")
    return {organ: {name: getattr(region, name) for name in names} for organ, region in regions.items()}


def _uncounted_in(readers: Sequence[Contour], result: PetResult) -> list[str]:
    """Explain a Dice that is low because a reader outlined a focus which was found, but lies outside the search."""
    warnings = []
    for focus in result.suspicious:
        inside = focus.mask.array
        names = [each.name for each in readers if resample_mask(each.mask, focus.mask)[inside].mean() > 0.5]
        if names:
            warnings.append(
                f"Focus {focus.label} lies in {' and '.join(names)}, but is not counted, so it is scored as missed. "
                "To compare its outline, accept it."
            )
    return warnings


def _contours(result: PetResult) -> list[Contour]:
    return [Contour(lesion.name or f"Lesion {lesion.label}", lesion.mask) for lesion in result.accepted]


def _lesion(lesion: Lesion) -> Row:
    description = {name: getattr(lesion, name) for name in _DESCRIPTION}
    return {"label": lesion.label, **asdict(lesion.measures), **description}


def _write_dicom(out: Output, result: PetResult, ct: CitedCt | None) -> None:
    from tracersep.io.dicom_export import Segment, write_dicom_segments

    if not result.accepted:
        out.staging.notes.append("No lesion is accepted, so no DICOM segmentation, measurements or RTSTRUCT were made.")
        return
    to_ct = ct.to_ct if ct else None
    tags = Counter(lesion.tag for lesion in result.accepted)
    segments = [
        Segment(
            Contour(contour.name, to_ct(each.mask)) if to_ct else contour,
            each.measures,
            each.edited,
            each.tag,
            each.prompted,
            structure_name=each.name or TARGETS[each.tag] + str(each.label) * (tags[each.tag] > 1),
            is_painted=each.edited and not each.is_moved,
        )
        for contour, each in zip(_contours(result), result.accepted, strict=True)
    ]
    paths = write_dicom_segments(
        out.staging.scratch,
        segments,
        out.source,
        units=result.units,
        method=result.parameters.method,
        ct=ct.files if ct else None,
        transformed=to_ct is not None,
        margin_mm=out.options.margin_mm,
    )
    for path in paths:
        path.rename(out.file(path.name))
