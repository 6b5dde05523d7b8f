"""Finds the fleets whose outcome depends on the server's clock, which is real while theirs is virtual.

To stamp a row with `now()` is harmless, and so is to ask whether such a stamp has passed. But a deadline that lies
ahead of the server's clock would never come, and a time from an agent's clock is not comparable with it at all.
"""

import re

_CLOCK = (
    r"(?:\b(?:now|(?:clock|statement|transaction)_timestamp)\s*\(\s*\)"
    r"|\b(?:current_(?:timestamp|date|time)|localtimestamp)\b(?:\s*\(\d\))?)"
    r"(?:\s*\)|\s*::\s*\w+|\s+at\s+time\s+zone\s+\S+)*"
)
_OPENING = r"(?:[\s(]|timezone\([^,]*,|extract\(epoch from)*"
_COMPARISON = re.compile(
    rf"(?:(?<![-=])>|<|>=|<=|\bBETWEEN\b(?:.{{0,80}}?\bAND\b)?){_OPENING}{_CLOCK}"
    rf"|{_CLOCK}\s*(?:[-+](?:(?!\b(?:WHERE|FROM|AND|OR)\b)[^,<>;]){{1,60}}?)?(?:[<>]|\bBETWEEN\b)",
    re.IGNORECASE | re.DOTALL,
)
_ARITHMETIC = re.compile(rf"{_CLOCK}\s*(?:\+|-(?!-))|(?:\+|(?<!-)-){_OPENING}{_CLOCK}", re.IGNORECASE)
_AGENTS_TIME = re.compile(r"'\d{4}-\d\d-\d\d[ T]\d\d:\d\d[^'\"]*'|\bdatetime\.datetime\(")
_MENTION = re.compile(r"now|timestamp|current_", re.IGNORECASE)


class ClockUse:
    """By all agents of a case, in one database."""

    def __init__(self, defaults: str) -> None:
        """`defaults` are the expressions that the tables' columns have."""
        self._compares = False
        self._has_other_times = bool(_ARITHMETIC.search(defaults))

    def note(self, sql: str, parameters: str = "") -> None:
        if _MENTION.search(sql):
            self._compares |= bool(_COMPARISON.search(sql))
            self._has_other_times |= bool(_ARITHMETIC.search(sql))
        self._has_other_times = self._has_other_times or bool(_AGENTS_TIME.search(f"{sql} {parameters}"))

    @property
    def decides(self) -> bool:
        return self._compares and self._has_other_times
