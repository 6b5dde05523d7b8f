"""The fleet's database. The harness knows no table of the user's: it only runs the contract's queries."""

from ..contract import Contract
from .base import CaseDatabase, MissingTable, Table, Template
from .sqlite import SqliteTemplate

__all__ = ["CaseDatabase", "MissingTable", "Table", "Template", "make_template"]


def make_template(contract: Contract, *, wal: bool = True) -> Template:
    return SqliteTemplate(contract, wal=wal)
