"""The parts of the TNNMUSegment module."""
