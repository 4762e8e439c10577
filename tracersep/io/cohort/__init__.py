"""A batch's folder: its cases, the reviewer's decisions, and the cohort table."""

from tracersep.io.cohort.batch import Case, list_cases
from tracersep.io.cohort.review import DECISIONS, load_case, record_decision
from tracersep.io.cohort.table import write_cohort

__all__ = ["DECISIONS", "Case", "list_cases", "load_case", "record_decision", "write_cohort"]
