"""`tracersep factors`."""

import argparse

from tracersep.cli.options import DICOM, OUTPUT, Option, add_options, checked_output, number
from tracersep.cli.study import READING, READING_TITLE, add_study_argument
from tracersep.cli.terminal import progress_bar, shown, summary
from tracersep.contour import resample_mask
from tracersep.factors import MODELS, NOISE_MODELS, FactorParameters, separate
from tracersep.io.results.dynamic import write_factor_results
from tracersep.io.results.text import from_values
from tracersep.progress import part
from tracersep.workflows.contours import read_region, read_segments
from tracersep.workflows.settings import Settings
from tracersep.workflows.study import read_study

MODEL = (
    Option("--model", "NAME", f"{', '.join(MODELS)} (default: {FactorParameters.model})", choices=MODELS),
    Option("--noise", "NAME", f"{', '.join(NOISE_MODELS)} (default: {FactorParameters.noise})", choices=NOISE_MODELS),
    Option("--max-factors", "N", f"keep at most so many (default: {FactorParameters.max_factors})", int),
    Option("--max-iterations", "N", f"stop unconverged after these (default: {FactorParameters.max_iterations})", int),
    Option("--tolerance", "NATS", f"of convergence (default: {FactorParameters.tolerance:g})", number),
    Option("--region", "MASK", "analyse only the pixels in this mask"),
    Option("--contour", "FILE", "also give the time-activity curve of each segment; may be repeated", repeats=True),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_study_argument(parser)
    add_options(parser, {"analysis": MODEL, READING_TITLE: READING, "output": (*OUTPUT, DICOM)})


def run(settings: Settings) -> None:
    folder, options = checked_output(settings, "factors", settings["study"])
    parameters = from_values(FactorParameters, settings)
    with progress_bar("Factors") as progress:
        study, source = read_study(settings, need_view=False, progress=part(progress, 0, 0.2))
        grid = study.volume(study.frames[0])
        region = read_region(settings, grid, source)
        contours = [
            segment
            for text in settings.get("contour", [])
            for segment in read_segments("contour", text, grid, source, settings)
        ]
        mask = resample_mask(region, grid) if region else None
        result = separate(study, parameters, mask=mask, progress=part(progress, 0.2, 0.9))
        write_factor_results(
            folder, study, result, source, contours=contours, options=options, progress=part(progress, 0.9, 1)
        )
    with summary(folder) as stored:
        ending = "converged" if stored["converged"] else "did not converge"
        print(f"{parameters.model.upper()} {ending} in {stored['iterations']} iterations.")
        print(f"Factors: {len(stored['factors'])}, explaining {stored['explained_variance']:.1%} of the variance.")
        print(f"Their curves peak at {', '.join(shown(factor['peak_s'], 0) for factor in stored['factors'])} s.")
