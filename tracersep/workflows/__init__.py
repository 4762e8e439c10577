"""Each job once, from a typed request to its stored result. The command line, a batch and Slicer all run these."""
