"""Which simulated studies are taken for renal ones by their pixels alone, with nothing in the header.

Run as `python -m Testing.benchmarks.examination_accuracy [EACH [FIRST_SEED]]`. The check was developed on lower seeds.
"""

import sys
from dataclasses import replace

from Testing.benchmarks.tables import print_table
from tracersep.errors import InputError
from tracersep.phantoms.clinic import KINDS, OTHER_KINDS, clinic_phantom, other_phantom
from tracersep.renal.preprocessing.examination import check_is_renal


def is_accepted(study):
    try:
        check_is_renal(replace(study, tracer=None))
    except InputError:
        return False
    return True


def main(each=10, first_seed=81_000):
    rows = []
    for number, kind in enumerate([*OTHER_KINDS, *KINDS]):
        seeds = range(first_seed + number * each, first_seed + (number + 1) * each)
        simulate = clinic_phantom if kind in KINDS else other_phantom
        wrong = [seed for seed in seeds if is_accepted(simulate(seed, kind).study) != (kind in KINDS)]
        rows.append((kind, f"{len(wrong)} of {each}", " ".join(map(str, wrong))))
    print_table(("Study", "Misjudged", "Seeds"), rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
