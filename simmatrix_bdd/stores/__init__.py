"""The fleet's stores. The harness knows no table of the user's: it only runs the contract's queries."""

from .base import CaseDatabase, Template
from .case_stores import Stores
from .templates import Stage, Templates, make_template

__all__ = ["CaseDatabase", "Stage", "Stores", "Template", "Templates", "make_template"]
