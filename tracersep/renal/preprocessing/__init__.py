"""The study made ready: count rates, later images laid over it, and the user's edits checked."""
