"""Files to arrays and back. Import from the module that does the job, so that a command loads only what it uses."""
