"""Time every feature, and print the speed targets as ratios to peers that are timed in the same run."""

import argparse
import compileall
import os
import platform
import tempfile
from functools import cache
from pathlib import Path

import tracersep
from Testing.benchmarks.speed import features, modules, scaling, summary, targets
from Testing.benchmarks.speed.inputs import Cohort, PetCase, PetCtCase, RenalCase, ResponseCase

RACES = {
    "nmu": targets.nmu,
    "pet-no-report": targets.pet_command,
    "export": targets.export,
    "many-lesions": targets.many_lesions,
    "two-scans": targets.response,
    "clicks": targets.clicks,
    "factor-models": targets.factor_models,
    "renal-no-report": targets.renal_command,
}
FEATURES = {
    "pet": (PetCase, features.pet),
    "pet-files": (PetCase, features.pet_files),
    "pet-logic": (PetCase, modules.pet),
    "pet-commands": (PetCase, features.pet_commands),
    "pet-ct": (PetCtCase, features.pet_ct),
    "pet-ct-logic": (PetCtCase, modules.pet_ct),
    "response": (ResponseCase, features.response),
    "response-logic": (ResponseCase, modules.response),
    "renal": (RenalCase, features.renal),
    "renal-files": (RenalCase, features.renal_files),
    "renal-logic": (RenalCase, modules.renal),
    "renal-commands": (RenalCase, features.renal_commands),
    "batch": (Cohort, features.batches),
}
GROUPS = {"features": list(FEATURES), "targets": list(RACES)}


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m Testing.benchmarks.speed", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join([*GROUPS, *FEATURES, *RACES]))
    parser.add_argument("--seed", type=int, default=8000, help="of the first simulated patient")
    parser.add_argument("--patients", type=int, default=3, help="for each target, of whom the worst counts")
    arguments = parser.parse_args(argv)
    sections = [section for name in arguments.sections or GROUPS for section in GROUPS.get(name, [name])]
    if unknown := set(sections) - {*RACES, *FEATURES}:
        parser.error(f"there is no section {', '.join(sorted(unknown))}")

    compileall.compile_dir(Path(tracersep.__file__).parent, quiet=1)  # as pip does, and has done for the peers
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    with tempfile.TemporaryDirectory() as scratch:
        make = cache(lambda kind, size, seed: kind(size, seed, Path(scratch)))
        run(sections, make, range(arguments.seed, arguments.seed + arguments.patients))


def run(sections, make, seeds):
    timed, races = [], []
    for section in sections:
        if section in RACES:
            races += RACES[section](make, seeds)
        else:
            kind, list_work = FEATURES[section]
            rows = scaling.time_features(section, list_work, lambda size, kind=kind: make(kind, size, seeds[0]))
            summary.print_features(rows)
            timed += rows
    if races:
        summary.print_sizes(races)
    print("The tables of docs/validation/speed.md:\n")
    if races:
        summary.print_races(races)
    if timed:
        summary.print_limits(timed)
        summary.print_everyday(timed)


if __name__ == "__main__":
    main()
