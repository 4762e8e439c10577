"""Fit the model that tells renal studies from others, and write its weights into the package.

Run as `python -m Testing.benchmarks.examination_fit` after a change to `measure_signs`. It takes a few minutes.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from Testing.benchmarks.examination_accuracy import SIMULATORS
from tracersep.phantoms.renal import random_patient, renal_phantom
from tracersep.renal.preprocessing import examination_weights
from tracersep.renal.preprocessing.examination import measure_signs
from tracersep.renal.preprocessing.frames import frames_of

HARDEST = ("renal failure", "graft", "hepatobiliary", "bone")
RENAL_GROUPS = {"graft": ("transplant", "graft"), "failing": ("failure",), "blocked": ("obstructed", "rim", "dilated")}
OTHER_GROUPS = {
    "liver": ("liver", "hepatobiliary"),
    "stomach": ("pertechnetate",),
    "meal": ("meal", "gastric", "lungs"),
    "glands": ("salivary", "thyroid"),
    "bone": ("bone",),
    "blood": ("first pass", "blood pool"),
}


def group_of(kind, is_renal):
    groups = RENAL_GROUPS if is_renal else OTHER_GROUPS
    return next((name for name, words in groups.items() if any(word in kind for word in words)), "kidneys")


def studies():
    """Yield each study's group, and the study."""
    for number, ((source, kind, is_renal), simulate) in enumerate(SIMULATORS.items()):
        count = 120 if source == "sketch" or kind in HARDEST else 15 if is_renal else 40
        for seed in range(number * 200, number * 200 + count):
            yield group_of(kind, is_renal), simulate(seed)
    for seed in range(70):
        yield "kidneys", renal_phantom(replace(random_patient(seed), views=("posterior",)), seed).study


def variants(group, study, random):
    """Yield the study and, now and then, a copy that started late, stopped early or was called anterior."""
    yield study
    start_s, chance = study.frame_start_s, random.uniform()
    if chance < 0.1 and start_s[-1] > 300:
        yield frames_of(study, start_s > random.uniform(25, 80))
    elif chance < 0.2:
        yield frames_of(study, start_s < random.uniform(240, 600))
    elif chance < 0.3 and group not in OTHER_GROUPS:
        yield replace(study, view="anterior")


def fit(groups, signs):
    """Return the table of weights as text. Each sign has one weight below its mean, and another above."""
    values = np.array([list(each.values()) for each in signs])
    least, most = np.quantile(values, (0.02, 0.98), axis=0).round(2)
    values = values.clip(least, most)
    mean, sd = values.mean(axis=0).round(2), values.std(axis=0)
    scores = (values - mean) / sd
    model = LogisticRegression(C=2, max_iter=1000).fit(np.hstack([scores, np.abs(scores)]), groups)
    slope, bend = (each.T / sd[:, None] for each in np.hsplit(model.coef_, 2))
    below, above = (slope - bend).round(2), (slope + bend).round(2)
    rows = []
    for k, name in enumerate(signs[0]):
        rows += [(name, least[k], mean[k], *below[k]), (name, mean[k], most[k], *above[k])]
    rows.append(("constant", 1, 1, *(model.intercept_ - mean @ (below + above))))
    lines = [f"{'sign':12}" + "".join(f"{group:>8}" for group in ("least", "most", *model.classes_))]
    return "\n".join(lines + [f"{name:12}" + "".join(f"{w:8.2f}" for w in row) for name, *row in rows])


def main(labelled=None):
    random = np.random.default_rng(0)
    rows = [(g, measure_signs(each)) for g, study in labelled or studies() for each in variants(g, study, random)]
    heading = (
        "Each sign's range, and its weight for each kind of study. `Testing.benchmarks.examination_fit` writes this."
    )
    text = f'"""{heading}"""\n\nWEIGHTS = """\n{fit(*zip(*rows, strict=True))}\n"""\n'
    Path(examination_weights.__file__).write_text(text)


if __name__ == "__main__":
    main()
