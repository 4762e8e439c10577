"""The speed targets. Each function takes a way to make cases and the seeds, and yields a `Race` for each."""

from dataclasses import dataclass
from functools import partial

from Testing.benchmarks.speed import modules, peers
from Testing.benchmarks.speed.costs import Cost, cost_of, costs_in_turn
from Testing.benchmarks.speed.features import command
from Testing.benchmarks.speed.inputs import PetCase, RenalCase
from Testing.pet.outlining.dense import dense_masks
from tracersep.agreement import dice
from tracersep.factors import FactorParameters, separate
from tracersep.pet import PetParameters, delineate
from tracersep.pet.outlining.tnnmu import factorise

FACTOR_RATIOS = {"fa": 0.5, "faroi": 1, "cfa": 1}
CLICKED = {
    # scan: (how the table names it, the most patients to make)
    "small": ("120 x 120 x 50", None),
    "usual": ("168 x 168 x 256", None),
    "tenfold": ("360 x 360 x 558", 1),
    "1 mm": ("1 mm voxels", 1),
    "400 mL": ("400 mL in 2 mm voxels", 1),
}


@dataclass(frozen=True)
class Race:
    """The target is met within `most_ratio` of the peer's time, or else within `quick_s`."""

    work: str
    peer: str
    ours: Cost
    theirs: Cost
    most_ratio: float
    quick_s: float = 0.0

    def share_of_limit(self, clock="wall_s"):
        return getattr(self.ours, clock) / max(self.most_ratio * getattr(self.theirs, clock), self.quick_s)


def nmu(make, seeds):
    """The dense NMU does the same arithmetic whatever the voxels hold, so it is timed once."""
    image, masks = make(PetCase, "small", seeds[0]).scan.array, []
    dense = cost_of(lambda: masks.extend(dense_masks(image)))
    agreement = [dice(*pair) for pair in zip(histogram_masks(image), masks, strict=True)]
    print(
        "Dice of each component's mask with that of NMU on every voxel:", *(f"{each:.3f}" for each in agreement), "\n"
    )
    for seed in seeds:
        scan = make(PetCase, "small", seed).scan
        histogram = cost_of(partial(histogram_masks, scan.array))
        yield Race("NMU, 120 x 120 x 50", "NMU on every voxel", histogram, dense, 1 / 500)
        yield Race("No input, 120 x 120 x 50", "NMU on every voxel", cost_of(partial(delineate, scan)), dense, 1 / 200)


def histogram_masks(image):
    parameters = PetParameters()
    factorisation = factorise(image, parameters)
    return [
        factorisation.fold(factorisation.threshold(parameters.tau, index)) for index in range(len(factorisation.tables))
    ]


def pet_command(make, seeds):
    for seed in seeds[:2]:
        case = make(PetCase, "large", seed)
        costs = costs_in_turn(command("pet", case, case.nifti, "--no-report"), peers.threshold_script(case), rounds=3)
        yield Race("`pet --no-report`, 256 x 256 x 400", "A SimpleITK threshold script", *costs, 2.5)


def clicks(make, seeds):
    for size, (label, patients) in CLICKED.items():
        for seed in seeds[:patients]:
            case = make(PetCase, size, seed)
            click = cost_of(partial(delineate, case.scan, points=[case.click_ras]))
            walk = cost_of(partial(peers.walk_in_box, case))
            yield Race(f"One click, {label}", "scikit-image's random walker", click, walk, 0.5, quick_s=0.1)
            with modules.pet_logic(case) as logic:
                move = cost_of(modules.slider(logic, logic.addLesion(case.click_ras)))
            yield Race(f"The slider, {label}", "One click", move, click, 0.1, quick_s=0.03)


def factor_models(make, seeds):
    for seed in seeds:
        case = make(RenalCase, "usual", seed)
        nmf = cost_of(partial(peers.nmf, case))
        for model, ratio in FACTOR_RATIOS.items():
            ours = cost_of(partial(_converge, case.study, model))
            yield Race(f"{model.upper()}, 128 x 128 x 180", "scikit-learn's NMF", ours, nmf, ratio)


def _converge(study, model):
    if not separate(study, FactorParameters(model)).converged:
        raise RuntimeError(f"{model} did not converge, so its time does not count.")


def renal_command(make, seeds):
    for seed in seeds[:3]:
        case = make(RenalCase, "usual", seed)
        costs = costs_in_turn(command("renal", case, case.dicom, "--no-report"), peers.nmf_script(case), rounds=1)
        yield Race("`renal --no-report`, 128 x 128 x 180", "A script that runs that NMF", *costs, 1)
