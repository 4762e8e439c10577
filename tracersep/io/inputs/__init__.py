"""All the files of one job, named by a type, and reading them together into arrays."""
