"""Running a job for each case of a cohort."""
