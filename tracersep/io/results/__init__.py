"""Result folders, the same from the command line and from Slicer. `pet` and `dynamic` hold the writers."""

from tracersep.io.results.output import OutputOptions

__all__ = ["OutputOptions"]
