"""A batch's folder: its cases, the reviewer's decisions, and the cohort table."""

from tracersep.io.cohort.cases import Case, list_cases
from tracersep.io.cohort.review import DECISIONS, load_case, record_decision

__all__ = ["DECISIONS", "Case", "list_cases", "load_case", "record_decision"]
