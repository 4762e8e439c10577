"""The factor analysis on cardiac first passes, and its flag on factors that are only motion.

Run as `python -m Testing.benchmarks.factor_studies [STUDIES [FIRST_SEED]]`. Both were developed on lower seeds.
"""

import sys
from collections import defaultdict

import numpy as np

from Testing.benchmarks.motion_accuracy import trials
from Testing.benchmarks.tables import print_table
from tracersep.factors import FactorParameters, separate
from tracersep.phantoms.clinic import other_phantom

CHAMBERS = ("right heart", "lungs", "left heart")
FLAG_TRIALS = ("Still", "Jump at 180 to 1100 s", "Other studies, still", "Other studies, jump")


def likeness(result, structure):
    """Return the lesser of a factor's two correlations with a structure, of image and of curve, for the best factor."""
    return max(
        min(np.corrcoef(curve, structure.curve)[0, 1], np.corrcoef(image.ravel(), structure.image.ravel())[0, 1])
        for image, curve in zip(result.images, result.curves, strict=True)
    )


def main(studies=12, first_seed=2000):
    scores, flagged = defaultdict(list), defaultdict(list)
    for seed in range(first_seed, first_seed + studies):
        simulated = other_phantom(seed, "first pass")
        for label, first_pass in (("Followed (the default)", None), ("One bin", False)):
            result = separate(simulated.study, FactorParameters(first_pass=first_pass))
            scores[label].append([likeness(result, simulated.structures[name]) for name in CHAMBERS])
        for name, study, _ in trials(seed):
            if name in FLAG_TRIALS:
                flagged[name].append(bool(separate(study).motion_factors))
    rows = [
        (label, *(f"{np.median(s):.2f} ({s.min():.2f})" for s in np.array(each).T)) for label, each in scores.items()
    ]
    print_table(("First pass", *CHAMBERS), rows)
    print_table(("Uncorrected", "A factor flagged"), [(name, f"{sum(f)} of {len(f)}") for name, f in flagged.items()])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
