"""Stage 2: the foci of uptake, and the rough extent of each."""
