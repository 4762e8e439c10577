"""Small simulated studies and their results, made once for all the tests."""

from functools import cache

from tracersep.phantoms.renal import RenalPatient, renal_phantom
from tracersep.renal import analyse


@cache
def phantom(seed=0, **changes):
    return renal_phantom(RenalPatient(**{"matrix": 64, "phases": ((82, 15.0),)} | changes), seed)


@cache
def analysed(seed=0, **changes):
    return analyse(phantom(seed, **changes).study)


def warns(result, words):
    return any(words in warning for warning in result.warnings)
