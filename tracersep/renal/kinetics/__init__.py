"""How the tracer moves: curves, the split, transit and drainage."""
