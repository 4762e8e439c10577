"""`tracersep factors`."""

import argparse

from tracersep.cli.options import DICOM, OUTPUT, Option, add_options, number, output_folder
from tracersep.cli.streams import say
from tracersep.cli.study import READING, READING_TITLE, add_study_argument
from tracersep.cli.terminal import shown, summary
from tracersep.factors import MODELS, NOISE_MODELS, FactorParameters
from tracersep.io.inputs.files import Options
from tracersep.workflows.factors import FactorRequest

MOTION = Option("--no-motion-correction", "", "leave the frames where they are", key="correct_motion", constant=False)
MODEL = (
    Option("--model", "NAME", f"{', '.join(MODELS)} (default: {FactorParameters.model})", choices=MODELS),
    Option("--noise", "NAME", f"{', '.join(NOISE_MODELS)} (default: {FactorParameters.noise})", choices=NOISE_MODELS),
    Option("--max-factors", "N", f"keep at most so many (default: {FactorParameters.max_factors})", int),
    Option("--max-iterations", "N", f"stop unconverged after these (default: {FactorParameters.max_iterations})", int),
    Option("--tolerance", "NATS", f"of convergence (default: {FactorParameters.tolerance:g})", number),
    Option("--first-pass", "", "separate the heart's chambers, as is done unasked in a short study", constant=True),
    MOTION,
    Option("--region", "MASK", "analyse only the pixels in this mask"),
    Option(
        "--contour",
        "FILE",
        "also give the time-activity curve of each segment; may be repeated",
        key="contours",
        repeats=True,
    ),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_study_argument(parser)
    add_options(parser, {"analysis": MODEL, READING_TITLE: READING, "output": (*OUTPUT, DICOM)})


def run(options: Options) -> None:
    request, folder = FactorRequest.from_options(options), output_folder(options, "factors", options["study"])
    with summary("Factors", request, folder, options) as (_, stored):
        ending = "converged" if stored["converged"] else "did not converge"
        say(f"{request.parameters.model.upper()} {ending} in {stored['iterations']} iterations.")
        say(f"Factors: {len(stored['factors'])}, explaining {stored['explained_variance']:.1%} of the variance.")
        say(f"Their curves peak at {', '.join(shown(factor['peak_s'], 0) for factor in stored['factors'])} s.")
