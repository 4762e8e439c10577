"""The parts of the VBFactorAnalysis module."""
