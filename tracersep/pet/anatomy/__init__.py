"""Stage 1: where the lungs and their neighbours lie."""
