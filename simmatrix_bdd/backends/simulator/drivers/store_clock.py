"""Finds the fleets whose outcome depends on PostgreSQL's clock, which is real while theirs is virtual.

To stamp a row with `now()` is harmless, and so is to ask whether such a stamp has passed. But a deadline that lies
ahead of the database's clock would never come, and a time from an agent's clock is not comparable with it at all.
So where such a fleet fails, that may be the simulator's doing.
"""

import re

from ..scheduler.clock import EPOCH

_CLOCK = (
    r"(?:\b(?:now|(?:clock|statement|transaction)_timestamp)\s*\(\s*\)"
    r"|\b(?:current_(?:timestamp|date|time)|localtimestamp)\b(?:\s*\(\d\))?)"
    r"(?:\s*\)|\s*::\s*\w+|\s+as\s+\w+(?=\s*\))|\s+at\s+time\s+zone\s+\S+)*"
)
_OPENING = r"(?:[\s(]|timezone\([^,]*,|extract\(epoch from|cast(?=\s*\())*"
_COMPARISON = re.compile(
    rf"(?:(?<![-=])>|<|>=|<=|\bBETWEEN\b(?:.{{0,80}}?\bAND\b)?){_OPENING}{_CLOCK}"
    rf"|{_CLOCK}\s*(?:[-+](?:(?!\b(?:WHERE|FROM|AND|OR)\b)[^,<>;]){{1,60}}?)?(?:[<>]|\bBETWEEN\b)",
    re.IGNORECASE | re.DOTALL,
)
_ARITHMETIC = re.compile(rf"{_CLOCK}\s*(?:\+|-(?!-))|(?:\+|(?<!-)-){_OPENING}{_CLOCK}", re.IGNORECASE)
_UNIX_TIME = rf"\b{EPOCH // 10**6}\d{{6}}(?:\d{{3}})?\b"
_AGENTS_TIME = re.compile(rf"'\d{{4}}-\d\d-\d\d[ T]\d\d:\d\d[^'\"]*'|\bdatetime\.datetime\(|{_UNIX_TIME}")
_MENTION = re.compile(r"now|timestamp|current_", re.IGNORECASE)


class ClockUse:
    """By all agents of a case, in one database."""

    def __init__(self, defaults: str = "") -> None:
        """`defaults` are the expressions that the tables' columns have."""
        self._compares = False
        self._has_other_times = bool(_ARITHMETIC.search(defaults))

    def note(self, sql: str, parameters: str = "") -> None:
        if _MENTION.search(sql):
            self._compares |= bool(_COMPARISON.search(sql))
            self._has_other_times |= bool(_ARITHMETIC.search(sql))
        self._has_other_times = self._has_other_times or bool(_AGENTS_TIME.search(f"{sql} {parameters}"))

    def doubt_if_deciding(self, doubts: list[str], sql: str, parameters: object) -> None:
        """Notes a statement, and casts doubt on the case once the clock matters."""
        if not self.decides:
            self.note(sql, repr(parameters))
            if self.decides:
                doubts.append(
                    "deadlines by PostgreSQL's clock cannot be tried in-process, since it is real: use @process"
                )

    @property
    def decides(self) -> bool:
        return self._compares and self._has_other_times
