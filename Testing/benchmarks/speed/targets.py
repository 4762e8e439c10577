"""The speed targets. Each function takes a way to make cases and the seeds, and yields a `Race` for each."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from operator import attrgetter

from Testing.benchmarks.speed import modules, peers
from Testing.benchmarks.speed.costs import Cost, cost_of, costs_in_turn
from Testing.benchmarks.speed.features import IN_SUV, WITH_BUILD, command, prepare, response_command
from Testing.benchmarks.speed.inputs import PetCase, PetCtCase, RenalCase, ResponseCase
from Testing.pet.outlining.dense import dense_masks
from tracersep.agreement import dice
from tracersep.factors import FactorParameters, separate
from tracersep.pet import PetParameters, delineate
from tracersep.pet.outlining.tnnmu import factorise

ROUNDS = 5
"""A command and its peer each run this often, in turn. With two, a busy spell of the machine moved a ratio by half."""
FACTOR_RATIOS = {"fa": 0.5, "faroi": 1, "cfa": 1}
CLICKED = {"small": None, "usual": None, "tenfold": 1, "1 mm": 1, "400 mL": 1}
"""Each scan, with the most patients to make of it."""


@dataclass(frozen=True)
class Race:
    """The target is met within `most_ratio` of the peer's time, or else within `quick_s`."""

    work: str
    size: str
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
        yield Race("NMU, small", "small", "Dense NMU", histogram, dense, 1 / 500)
        yield Race("Search, small", "small", "Dense NMU", cost_of(partial(delineate, scan)), dense, 1 / 200)


def histogram_masks(image):
    parameters = PetParameters()
    factorisation = factorise(image, parameters)
    return [
        factorisation.fold(factorisation.threshold(parameters.tau, index)) for index in range(len(factorisation.tables))
    ]


def pet_command(make, seeds):
    for seed, search in product(seeds[:2], ("lungs", "body")):
        case = make(PetCase, "large", seed)
        ours = command("pet", case, case.nifti, "--no-report", "--search", search)
        costs = costs_in_turn(ours, peers.threshold_script(case), rounds=ROUNDS)
        yield Race(f"`pet --no-report`, {search}", "large", "Threshold script", *costs, 2)


def export(make, seeds):
    for size in ("usual", "tenfold"):
        case = make(PetCtCase, size, seeds[0])
        costs = costs_in_turn(command("pet", case, case.export), peers.reading_script(case), rounds=ROUNDS)
        yield Race(f"DICOM PET/CT, {size}", size, "Reading script", *costs, 1.5)


def many_lesions(make, seeds):
    cases = [make(PetCase, size, seeds[0]) for size in ("200 lesions", "1 lesion")]
    commands = (command("pet", case, case.nifti, *IN_SUV, "--search", "body") for case in cases)
    yield Race("200 lesions, `pet`", "usual", "One lesion", *costs_in_turn(*commands, rounds=ROUNDS), 4)
    costs, counts = [], []
    for case in cases:
        with modules.pet_logic(case) as logic:
            costs.append(
                min((cost_of(modules.first_apply(logic, "body")) for _ in range(ROUNDS)), key=attrgetter("wall_s"))
            )
            counts.append(len(logic.result().accepted))
    print("Of 200 lesions and of one, the search accepts {} and {}.\n".format(*counts))
    yield Race("200 lesions, Logic", "usual", "One lesion", *costs, 4)


def response(make, seeds):
    case = make(ResponseCase, "usual", seeds[0])
    scans = case.nifti, case.followup_nifti
    runs = [command("pet", case, scan, *WITH_BUILD, "--sul", "--search", "body") for scan in scans]
    (ours, first), (again, second) = (costs_in_turn(response_command(case), run, rounds=ROUNDS) for run in runs)
    both = Cost(first.wall_s + second.wall_s, first.cpu_s + second.cpu_s, first.peak_bytes)
    yield Race("`response`", "usual", "Two `pet` runs", min(ours, again, key=attrgetter("wall_s")), both, 1.2)


def clicks(make, seeds):
    for size, patients in CLICKED.items():
        for seed in seeds[:patients]:
            case = make(PetCase, size, seed)
            first = cost_of(partial(delineate, case.scan, points=[case.click_ras]))
            click = cost_of(partial(delineate, prepare(case.scan), points=[case.click_ras]))
            walk = cost_of(partial(peers.walk_in_box, case))
            yield Race("First click", size, "Random walker", first, walk, 0.5, quick_s=0.1)
            yield Race("Later click", size, "Random walker", click, walk, 0.5, quick_s=0.1)
            with modules.pet_logic(case) as logic:
                move = cost_of(modules.slider(logic, logic.addLesion(case.click_ras)))
            yield Race("Slider", size, "Later click", move, click, 0.1, quick_s=0.03)


def factor_models(make, seeds):
    for seed in seeds:
        case = make(RenalCase, "usual", seed)
        nmf = cost_of(partial(peers.nmf, case))
        for model, ratio in FACTOR_RATIOS.items():
            ours = cost_of(partial(_converge, case.study, model))
            yield Race(model.upper(), "usual", "NMF", ours, nmf, ratio)


def _converge(study, model):
    if not separate(study, FactorParameters(model)).converged:
        raise RuntimeError(f"{model} did not converge, so its time does not count.")


def renal_command(make, seeds):
    for seed in seeds[:3]:
        case = make(RenalCase, "usual", seed)
        costs = costs_in_turn(command("renal", case, case.dicom, "--no-report"), peers.nmf_script(case), rounds=ROUNDS)
        yield Race("`renal --no-report`", "usual", "NMF script", *costs, 0.5)
