"""Counted lists of types, as steps write them: `audio x2, label`, `none`, or `a, b, c except b`."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from ..contract.keys.values import NAME
from ..errors import CannotTell

_ITEM = rf"{NAME}(?: x\d+)?"
_LIST = rf"{_ITEM}(?: *, *{_ITEM})*"
TALLY = rf"{_LIST}(?: (?:except|plus) {_LIST})?"


def write_tally(counts: Mapping[str, int], order: Iterable[str]) -> str:
    return ", ".join(name if n == 1 else f"{name} x{n}" for name in order if (n := counts.get(name))) or "none"


def read_tally(text: str) -> Counter[str]:
    if parts := re.fullmatch(rf"({_LIST}) (except|plus) ({_LIST})", text):
        base, change = read_tally(parts[1]), read_tally(parts[3])
        if parts[2] == "plus":
            base.update(change)
        elif beyond := change - base:
            raise CannotTell(f'"except" takes away {write_tally(beyond, beyond)}, which the list before it lacks')
        else:
            base.subtract(change)
        return base
    counts: Counter[str] = Counter()
    for item in text.split(","):
        name, _, times = item.strip().partition(" x")
        if name != "none":  # which a cell may put into a longer list
            counts[name] += int(times or 1)
    return counts
