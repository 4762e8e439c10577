"""Stage 3: the boundary of one lesion, by TNNMU or a comparison method."""
