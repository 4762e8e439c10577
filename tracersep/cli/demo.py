"""`tracersep demo`."""

import argparse

from tracersep.cli import pet, renal
from tracersep.cli.options import OUTPUT, add_options, output_folder
from tracersep.cli.streams import say
from tracersep.cli.terminal import progress_bar
from tracersep.contour import resample_mask
from tracersep.io.images import write_volume
from tracersep.io.inputs.files import Options
from tracersep.io.nm_writer import write_nm
from tracersep.io.results.folder import Staging, check_folder, staged
from tracersep.io.results.text import Row, write_csv
from tracersep.phantoms.pet import PetPhantom, pet_phantom
from tracersep.phantoms.pet_lesions import Tumour
from tracersep.phantoms.renal import RenalPatient, renal_phantom
from tracersep.volume import SUV

CASES, FOLLOWUP = "CASES.csv", "followup.nii.gz"
PET_PATIENT = "--units SUVbw --weight-kg 70 --height-cm 175 --sex M"
PATIENT = RenalPatient(left_percent=35)
CHEST_MM = (-140, 140)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser, {"output (default: tracersep-demo)": OUTPUT})


def run(options: Options) -> None:
    folder, overwrite = output_folder(options, "demo"), options.get("overwrite", False)
    for job in ("pet", "renal"):
        check_folder(folder / job, overwrite=overwrite)
    with staged(folder / "inputs", overwrite=True, index=CASES) as staging:
        _simulate(staging)
    files = {name: str(folder / "inputs" / written) for name, written in staging.names.items()}

    say("PET: a simulated whole-body PET/CT, against the tumour's true outline")
    scan = {
        "scan": files["pet.nii.gz"],
        "ct": files["ct.nii.gz"],
        "contours": [files["reference.nii.gz"]],
        "units": SUV,
    }
    pet.run({**options, **scan, "out": folder / "pet"})
    say(f"\nRenal: a simulated study whose left kidney has {PATIENT.left_percent:g}% of the function")
    renal.run({**options, "study": files["renal.dcm"], "out": folder / "renal"})
    say(f"\nThe simulated files are in {folder / 'inputs'}. Try a cohort, and a response to treatment:")
    say(f"  tracersep batch {files[CASES]}")
    say(f"  tracersep response {files['pet.nii.gz']} {files[FOLLOWUP]} {PET_PATIENT}")


def _simulate(staging: Staging) -> None:
    """Write a whole-body scan, its follow-up, two chest slabs that make a cohort with it, and a renal study."""
    with progress_bar("Simulating") as progress:
        phantom = pet_phantom(0, spread=True)
        write_volume(phantom.ct, staging.file("ct.nii.gz"))
        remnant = Tumour(tuple(phantom.lesions[0].mask.corners_ras().mean(axis=0)), volume_ml=12, suv=4)
        write_volume(pet_phantom(0, tumours=[remnant]).scan, staging.file(FOLLOWUP))
        cases = [_write_case(staging, "001", phantom, "")]
        for seed in (1, 2):
            progress((seed + 1) / 5)
            cases.append(_write_case(staging, f"00{seed + 1}", pet_phantom(seed, superior_mm=CHEST_MM), f"-{seed + 1}"))
        write_csv(staging.file(CASES), cases)
        progress(4 / 5)
        write_nm(renal_phantom(PATIENT).study, staging.file("renal.dcm"))


def _write_case(staging: Staging, case_id: str, phantom: PetPhantom, suffix: str) -> Row:
    scan, reference = staging.file(f"pet{suffix}.nii.gz"), staging.file(f"reference{suffix}.nii.gz")
    write_volume(phantom.scan, scan)
    write_volume(phantom.scan.like(resample_mask(phantom.lesions[0].mask, phantom.scan)), reference)
    return {"id": case_id, "scan": scan.name, "reference": reference.name, "units": SUV}
