"""Remembers each way in which an agent has recovered from one trouble, to strike it there again."""

from dataclasses import astuple, dataclass

from ...faults.troubles.fail import Fail
from ...faults.troubles.lasting_error import FailAgain, FailFor
from ...scenario.asks import LOST_ANSWERS
from .chances import Chance
from .draw import Draw, Trouble, duration
from .picker import Picker
from .waits import Waits

_MOST = 200
_ODDS_OF_A_NEW_ONE, _ODDS_OF_AN_ERROR, _FADING = 5, 4, 0.85
_HARSH = ("errors", "crashes")
_LONGEST_ERROR = 3 * 3600


@dataclass
class _Recovery:
    untried: list[Draw]
    """The likeliest last."""
    odds: float


class Recoveries:
    def __init__(self, picker: Picker, waits: Waits) -> None:
        self._picker, self._waits = picker, waits
        self._open: dict[object, _Recovery] = {}

    def __bool__(self) -> bool:
        return bool(self._open)

    def add(self, draw: Draw, first: Chance, chances: list[Chance], *, is_new: bool) -> None:
        """`draw` has passed with `first` as its only trouble. One that led to a new state counts for more."""
        if len(self._open) >= _MOST or (first.shape in self._open and not is_new):
            return
        own = [each for each in chances if (each.move, each.agent) == (first.move, first.agent)]
        seconds = [each for each in own if each.is_in_a_recovery and draw.is_free_for(each.move, each.trouble)]
        self._picker.random.shuffle(seconds)
        seconds.sort(key=lambda each: (each.claim in _HARSH, _is_the_retry(first, each)))
        untried = [draw.up_to(first.move).troubled(first.move, each.trouble) for each in seconds]
        untried += [draw.changed(first.move, troubles=(each,)) for each in self.lasting(first.trouble)]
        odds = (_ODDS_OF_A_NEW_ONE if is_new else 1) * (_ODDS_OF_AN_ERROR if first.claim == "errors" else 1)
        if untried:
            self._open[first.shape] = _Recovery(untried, odds)

    def next_draw(self) -> Draw:
        (shape,) = self._picker.random.choices(list(self._open), [each.odds for each in self._open.values()])
        recovery = self._open[shape]
        recovery.odds *= _FADING
        if len(recovery.untried) == 1:
            del self._open[shape]
        return recovery.untried.pop()

    def lasting(self, trouble: Trouble) -> list[Trouble]:
        """If it is an error that can last: for a time, and for some tries."""
        error = trouble[0]
        if not isinstance(error, Fail) or error.way in LOST_ANSWERS:
            return []
        seconds = self._waits.draw(error.target, is_last=True, longest=_LONGEST_ERROR)
        times = self._picker.random.choice((3, 6, 12))
        return [(FailFor(*astuple(error), duration(seconds)),), (FailAgain(*astuple(error), times),)]  # type: ignore[call-arg]


def _is_the_retry(first: Chance, second: Chance) -> bool:
    one, other = first.trouble[0], second.trouble[0]
    return isinstance(one, Fail) and isinstance(other, Fail) and (one.ask, one.target) == (other.ask, other.target)
