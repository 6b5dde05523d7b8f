"""The rows that features/matrix/ holds."""

from dataclasses import dataclass

from ..contract import Contract
from ..errors import CannotTell
from .rows import Row, Rows


@dataclass(frozen=True)
class Selection:
    rows: list[Row]
    strength: int | None = None
    """`None` for the whole matrix. Otherwise every combination of this many axis values is in some row."""


def select_rows(contract: Contract) -> Selection:
    rows = Rows(contract)
    if rows.total > contract.matrix.max_rows:
        raise CannotTell(f"the matrix has {rows.total:,} rows; raise matrix.max_rows")
    return Selection(list(rows))
