"""Variational Bayes factor analysis of any dynamic study: FA, FAROI and CFA."""

from tracersep.factors.result import MODELS, NOISE_MODELS, FactorParameters, FactorResult
from tracersep.factors.separation import separate

__all__ = ["MODELS", "NOISE_MODELS", "FactorParameters", "FactorResult", "separate"]
