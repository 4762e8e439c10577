"""A job from its settings: read the files that they name and call the core. Shared by single runs and cohorts."""
