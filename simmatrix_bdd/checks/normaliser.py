"""Finds in a text what differs from run to run: ids, times and the numbers that stand for either.

End states and golden traces are both read through this. Each says what is to stand in place of a finding. An id is
marked and not removed, so that it can be renamed later and a broken reference still shows.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..history.ids import DRAWN_ID, spelled_alike

DAY = 86_400
TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
MARKED = re.compile("\ue000([^\ue001]*)\ue001")

_TOKENS = re.compile(
    rf"(?<![0-9A-Za-z])(?:(?P<time>{TIME})|(?P<id>{DRAWN_ID})|(?P<day>\d{{4}}-\d\d-\d\d)"
    r"|(?P<number>(?<!\d\.)\d{1,19}(?:\.\d+)?))(?![0-9A-Za-z])"
)


@dataclass(frozen=True)
class Normaliser:
    """Each function returns what takes the place of a finding, or `None` to leave it."""

    of_id: Callable[[str], str]
    of_time: Callable[[str], str | None] = lambda text: None
    of_number: Callable[[float], str | None] = lambda number: None

    def __call__(self, text: str) -> str:
        return _TOKENS.sub(lambda found: self._replacement(found) or found[0], text)

    def _replacement(self, found: re.Match[str]) -> str | None:
        if found["id"]:
            return self.of_id(spelled_alike(found[0]))
        if found["time"]:
            return self.of_time(found[0])
        return self.of_number(float(found[0])) if found["number"] else None


def numbers_in(text: str) -> list[float]:
    return [float(found[0]) for found in _TOKENS.finditer(text) if found["number"]]


def as_seconds(number: float) -> Iterator[float]:
    """What a number would be in seconds if it were a time, in each unit that clocks use."""
    return (number / unit for unit in (1, 10**3, 10**6, 10**9))


def marked(identity: object) -> str:
    return f"\ue000{identity}\ue001"


def blanked(text: str) -> str:
    """With all marked ids alike."""
    return MARKED.sub("<id>", text)
