import json
from functools import cache

import numpy as np
import pytest

from Testing.benchmarks.factor_studies import CHAMBERS, likeness
from tracersep.cli import main
from tracersep.factors import FactorParameters, separate
from tracersep.io.nm_writer import write_nm
from tracersep.phantoms.clinic import Move, other_phantom


@cache
def liver(*moves):
    return other_phantom(0, "hepatobiliary", moves).study


def test_the_chambers_of_the_heart_separate_in_a_first_pass_unless_that_is_turned_off():
    simulated = other_phantom(2, "first pass")
    followed, lumped = (separate(simulated.study, FactorParameters(first_pass=choice)) for choice in (None, False))
    assert min(likeness(followed, simulated.structures[name]) for name in CHAMBERS) > 0.9
    assert likeness(lumped, simulated.structures["right heart"]) < 0.7
    assert followed.motion_factors == ()


def test_the_displaced_copy_of_an_organ_is_flagged_and_no_factor_of_a_still_patient():
    result = separate(liver(Move(200, (8, 8))))
    (copy,) = result.motion_factors
    assert result.time_s[np.diff(result.curves[copy]).argmax()] == pytest.approx(200, abs=15)
    assert f"Factor {copy + 1} is only motion" in " ".join(result.warnings)
    assert separate(liver()).motion_factors == ()


@pytest.mark.parametrize("options", [(), ("--no-motion-correction",)], ids=str)
def test_the_command_undoes_motion_or_else_flags_it(tmp_path, options):
    write_nm(liver(Move(200, (8, 8))), tmp_path / "liver.dcm")
    assert main(["factors", str(tmp_path / "liver.dcm"), "--out", str(tmp_path / "out"), *options]) == 0
    stored = json.loads((tmp_path / "out" / "result.json").read_text())
    assert any(factor["is_motion"] for factor in stored["factors"]) == bool(options)
    assert stored["largest_shift_mm"] == (None if options else pytest.approx(11.3, abs=2))
    assert (tmp_path / "out" / "motion.csv").exists() != bool(options)
