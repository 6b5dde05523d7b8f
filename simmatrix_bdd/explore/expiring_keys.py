"""A troubled run takes longer than an undisturbed one, so a key of Redis may have expired in only one of them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..history.end_state import Cells, EndState, Part
from ..stores import Stores
from ..stores.redis.database import RedisDatabase
from ..stores.redis.table import COLUMNS, Row

_EXPIRES = "expires", True
_SOON = 300
"""Seconds. A lock that was left behind is gone by then."""
EXPIRY_NOTE = f"a key of Redis was allowed to be missing if it had expired, and extra if it expires within {_SOON}s"


def mark_expiring(changes: dict[Part, Counter[Cells]], stores: Stores) -> None:
    """How long a new key has left is not compared, but whether it expires at all is."""
    for name, database in stores.databases.items():
        if isinstance(database, RedisDatabase):
            rows = changes[Part("table", name, name)]
            for cells in map(_cells, database.expiring_within(math.inf)):
                if rows[cells] > 0:
                    rows[*cells, _EXPIRES] = rows.pop(cells)


def but_for_expiry(found: EndState, wanted: Sequence[EndState], stores: Stores) -> Iterator[EndState]:
    """What `found` would be if keys had expired a little sooner or later. No value is changed, and none made up."""
    by_name, all_back = dict(found.changes), dict(found.changes)
    for name, database in stores.databases.items():
        if isinstance(database, RedisDatabase):
            part = Part("table", name, name)
            keys = {dict(cells)["key"] for state in wanted for cells in +state.changes.get(part, Counter())}
            expired, leaving = database.expired, database.expiring_within(_SOON)
            back, gone = [row for row in expired if row[0] in keys], [row for row in leaving if row[0] not in keys]
            by_name[part] = _changed(found.changes[part], back, gone)
            all_back[part] = _changed(found.changes[part], expired, [])  # for keys with an id that each run draws anew
    return (replace(found, changes=changes) for changes in (by_name, all_back) if changes != found.changes)


def _changed(changes: Counter[Cells], added: list[Row], removed: list[Row]) -> Counter[Cells]:
    counts = changes.copy()
    for rows, step in ((added, 1), (removed, -1)):
        for row in rows:
            cells = _cells(row)
            is_new = counts[*cells, _EXPIRES] > 0 if step < 0 else not counts[cells]
            counts[(*cells, _EXPIRES) if is_new else cells] += step
    return Counter({cells: count for cells, count in counts.items() if count})


def _cells(row: Row) -> Cells:
    return tuple(zip(COLUMNS, row, strict=True))
