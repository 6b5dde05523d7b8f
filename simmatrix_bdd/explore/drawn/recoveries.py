"""Remembers each way in which an agent has recovered from one trouble, to strike it there a second time."""

from dataclasses import dataclass

from .chances import Chance
from .draw import Draw
from .drawing import Picker

_MOST = 200
_ODDS_OF_A_NEW_ONE = 8
_HARSH = ("errors", "crashes")


@dataclass
class _Recovery:
    draw: Draw
    """It ends with the troubled move."""
    untried: list[Chance]
    """The likeliest last."""
    odds: float


class Recoveries:
    def __init__(self, picker: Picker) -> None:
        self._picker = picker
        self._open: dict[object, _Recovery] = {}

    def __bool__(self) -> bool:
        return bool(self._open)

    def add(self, draw: Draw, first: Chance, chances: list[Chance], *, is_new: bool) -> None:
        """`draw` has passed with `first` as its only trouble. If that ran new code, somebody wrote it for this."""
        own = [each for each in chances if (each.move, each.agent) == (first.move, first.agent)]
        untried = [each for each in own if each.is_in_a_recovery and draw.is_free_for(each.move, each.trouble)]
        if not untried or len(self._open) >= _MOST or (first.shape in self._open and not is_new):
            return
        self._picker.random.shuffle(untried)
        untried.sort(key=lambda each: (each.claim in _HARSH, _is_the_retry(first, each)))
        odds = (_ODDS_OF_A_NEW_ONE if is_new else 1) * (2 if first.claim == "errors" else 1)
        self._open[first.shape] = _Recovery(draw.up_to(first.move), untried, odds)

    def next_draw(self) -> Draw:
        (shape,) = self._picker.random.choices(list(self._open), [each.odds for each in self._open.values()])
        recovery = self._open[shape]
        second = recovery.untried.pop()
        recovery.odds *= 0.9
        if not recovery.untried:
            del self._open[shape]
        return recovery.draw.troubled(second.move, second.trouble)


def _is_the_retry(first: Chance, second: Chance) -> bool:
    return getattr(first.trouble[0], "target", 1) == getattr(second.trouble[0], "target", 2)
