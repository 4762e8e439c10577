"""The selected scan with its settings and its lesions, on which both the Logic and the comparison work."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from TNNMUSegmentLib import Cts, Regions, Scans
from TNNMUSegmentLib.Masks import SegmentMasks
from TNNMUSegmentLib.Records import addLesionNode, lesionNodes
from TNNMUSegmentLib.Review import Review
from tracersep.errors import InputError
from tracersep.io.suv import SuvOverrides
from tracersep.pet import PetParameters, PetResult, PreparedScan
from tracersep.progress import Progress, silent
from tracersep.scene.settings import STUDY, Settings
from tracersep.source import Source
from tracersep.volume import Volume

if TYPE_CHECKING:
    from tracersep.workflows.pet import PetRequest

CT, REGION = "ct", "region"
CURRENT = "current"
"""Among the methods to compare: the lesions as they now stand."""
PARAMETERS, OVERRIDES = asdict(PetParameters()), asdict(SuvOverrides())


class Selection:
    """It reads the scene, and keeps what is costly to read again."""

    def __init__(self, parameterNode: Callable[[], Any]) -> None:
        self.settings = Settings(
            parameterNode,
            {
                **PARAMETERS,
                "methods": [CURRENT],
                "search": "lungs",
                "dicom": None,
                "margin_mm": None,
                "anonymous": False,
                "comparison": None,
            },
            {**OVERRIDES, "regionSegment": None, "readers": []},
        )
        self._read: tuple[Any, Scans.Scan | InputError] | None = None
        self._review: Review | None = None
        self._prepared: tuple[Any, PreparedScan, Source | None] | None = None

    @property
    def scanNode(self) -> Any:
        return self.settings.node(STUDY)

    @property
    def lesionNode(self) -> Any:
        return next((node for node, scanNode in lesionNodes().items() if scanNode and scanNode is self.scanNode), None)

    def scan(self, progress: Progress = silent) -> Scans.Scan:
        """Read the PET with its units, unless neither it nor a value typed for it has changed."""
        node = self.scanNode
        if node is None or node.GetImageData() is None:
            self._read = self._review = self._prepared = None
            raise InputError(_("Choose a PET scan."))
        overrides = {name: self.settings[name] for name in OVERRIDES}
        key = node, Scans.version(node), overrides
        if self._read is None or self._read[0] != key:
            self._review = self._prepared = None  # they hold the last scan's voxels
            try:
                self._read = key, Scans.readScan(node, SuvOverrides(**overrides), progress)
            except InputError as error:
                self._read = key, error
        if isinstance(self._read[1], InputError):
            raise self._read[1]
        return self._read[1]

    def ct(self) -> tuple[Volume | None, Source | None]:
        prepared, source = self.prepared()
        return prepared.ct, source

    def request(self, method: str | None = None, points: Sequence[Sequence[float]] = ()) -> "PetRequest":
        """Put the panel's values into the command line's request: for these points, or else for the chosen region."""
        from tracersep.io.inputs.pet import PetInput  # not at Slicer's start-up, which the file readers would slow
        from tracersep.workflows.pet import PetRequest

        scan, parameters = self.scan(), self.parameters()
        regionNode = None if points else self.settings.node(REGION)
        box, region = Regions.searchLimit(regionNode, self.settings["regionSegment"], self.scanNode)
        methods = (replace(parameters, method=method or parameters.method),)
        prepared, ctSource = self.prepared()
        given = PetInput(scan.volume, scan.source, region, ct=prepared.ct, ct_source=ctSource)
        search = self.settings["search"]
        return PetRequest(given, methods, tuple(map(tuple, points)), box, search=search, prepared=prepared)

    def parameters(self) -> PetParameters:
        return PetParameters(**{name: self.settings[name] for name in PARAMETERS})

    def review(self, search: PetResult | None = None) -> Review:
        """Return the lesions under review, after taking in a new search if one is given."""
        scan, node = self.scan(), self.lesionNode
        if node is None and search is None:
            raise InputError(_("There are no lesions yet. Press Apply, or click a lesion."))
        node = node or addLesionNode(self.scanNode)
        if self._review is None or self._review.node is not node or self._review.scan is not scan.volume:
            self._review = Review(node, SegmentMasks(self.scanNode, scan.volume), scan.checksum, scan.voxelChecksum)
        if search is not None:
            self._review.takeSearch(search)
        return self._review

    def prepared(self) -> tuple[PreparedScan, Source | None]:
        """Return the scan and CT with what was found out about them, and the CT's source. A change starts anew."""
        scan, ctNode = self.scan().volume, self.settings.node(CT)
        key = scan, Cts.version(ctNode, self.scanNode)
        if self._prepared is None or self._prepared[0] != key:
            ct, source = Cts.readCt(ctNode, self.scanNode)
            self._prepared = key, PreparedScan(scan, ct), source
        return self._prepared[1:]
