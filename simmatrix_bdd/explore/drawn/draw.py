"""A drawn scenario, in a form from which parts can be taken, and to which they can be added."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...contract import Contract
from ...contract.keys.signal import USUAL
from ...faults.troubles.at_once import AtOnce
from ...faults.troubles.idle import Idle
from ...faults.troubles.preemption import Preemption
from ...faults.troubles.upgrade import SWITCHES
from ...predict.flow import flow_of
from ...scenario.case import CaseBuilder
from ...scenario.events import Event
from ...scenario.journey import JourneySignal, journey_signal, write_values

MOST_SIGNALS, MOST_TROUBLES, MOST_AT_ONCE = 6, 3, 3
Trouble = tuple[Event, ...]
"""One event, a stop and a start, or the beginning of a rollout or a rollback."""


@dataclass(frozen=True)
class Move:
    """A signal or a wait. Its troubles stand right before it, so other moves do not shift their numbers."""

    key: int
    """Tells it from the others of its draw."""
    name: str = ""
    wait: int = 0
    """Seconds. 0 for a signal."""
    values: Mapping[str, Any] = field(default_factory=dict)
    follows: int | None = None
    """The key of the signal that `earlier` leads to."""
    is_at_once: bool = False
    """With the signal before it."""
    troubles: tuple[Trouble, ...] = ()

    def __str__(self) -> str:
        if self.wait:
            return f"wait {duration(self.wait)}"
        values = ", ".join(write_values(self.values).splitlines())
        return f"{self.name or USUAL} ({values:.120})" if values else self.name or USUAL

    @property
    def kind(self) -> str:
        return "a wait" if self.wait else self.name


@dataclass(frozen=True)
class Draw:
    moves: tuple[Move, ...] = ()
    instances: Mapping[str, int] = field(default_factory=dict)
    """Of the agents that run more than usual."""
    schedule: tuple[Preemption, ...] = ()

    @property
    def signals(self) -> list[Move]:
        return [move for move in self.moves if not move.wait]

    @property
    def troubles(self) -> list[Trouble]:
        return [trouble for move in self.moves for trouble in move.troubles]

    @property
    def waited(self) -> int:
        return sum(move.wait for move in self.moves)

    @property
    def overlaps(self) -> bool:
        return any(move.is_at_once for move in self.moves)

    @property
    def is_undisturbed(self) -> bool:
        return not self.troubles and not self.overlaps

    def undisturbed(self) -> "Draw":
        return Draw(tuple(replace(move, is_at_once=False, troubles=()) for move in self.moves))

    def groups(self) -> list[list[Move]]:
        """Signals that come at once form one."""
        groups: list[list[Move]] = []
        for move in self.moves:
            if not move.is_at_once:
                groups.append([])
            groups[-1].append(move)
        return groups

    def new_key(self) -> int:
        return max((move.key for move in self.moves), default=0) + 1

    def move(self, key: int) -> Move:
        return next(move for move in self.moves if move.key == key)

    def changed(self, key: int, **changes: Any) -> "Draw":
        return replace(self, moves=tuple(replace(move, **changes) if move.key == key else move for move in self.moves))

    def then(self, move: Move) -> "Draw":
        return replace(self, moves=(*self.moves, move))

    def up_to(self, key: int) -> "Draw":
        return replace(self, moves=self.moves[: self.moves.index(self.move(key)) + 1])

    def troubled(self, key: int, trouble: Trouble) -> "Draw":
        return self.changed(key, troubles=(*self.move(key).troubles, trouble))

    def is_free_for(self, key: int, trouble: Trouble) -> bool:
        """An input or an ask can be troubled only once."""
        return _place_of(trouble) not in map(_place_of, self.move(key).troubles)

    def without(self, key: int) -> "Draw":
        """What followed from that signal now follows from the one before it, if there is one."""
        gone, moves = self.move(key), []
        for previous, move in zip((None, *self.moves), self.moves, strict=False):
            is_at_once = move.is_at_once and (previous is not gone or gone.is_at_once)
            follows = gone.follows if move.follows == key else move.follows
            moves.append(replace(move, is_at_once=is_at_once, follows=follows))
        return replace(self, moves=tuple(move for move in moves if move.key != key))

    def without_its_followers(self, key: int) -> "Draw":
        """And without that signal."""
        draw = self
        for follower in [move for move in self.moves if move.follows == key]:
            draw = draw.without_its_followers(follower.key)
        return draw.without(key)

    def is_possible(self, contract: Contract) -> bool:
        """It begins with a signal, and each has what it takes from earlier ones."""
        settled: dict[int, str] = {}
        if not self.moves or self.moves[0].wait or self.moves[0].is_at_once or len(self.signals) > MOST_SIGNALS:
            return False
        for group in self.groups():
            if len(group) > MOST_AT_ONCE or (len(group) > 1 and any(move.wait for move in group)):
                return False
            signals = [move for move in group if not move.wait]
            for move in signals:
                needed = set(contract.earlier_of[move.name])
                if not needed <= set(settled.values()) or (needed and settled.get(move.follows or 0) not in needed):
                    return False
            settled |= {move.key: move.name for move in signals}
        return True

    def arranged(self, contract: Contract) -> CaseBuilder:
        arranged = CaseBuilder(contract).then(*self.schedule)
        for name, count in self.instances.items():
            arranged.run(name, count)
        for name in flow_of(contract).split_joins:
            if contract.agents[name].instances[0] > 1:
                arranged.run(name, 1)
        for group in self.groups():
            arranged.then(*self.events_of(contract, group))
        if any(isinstance(event, SWITCHES) and not event.is_back for event in arranged.timeline):
            arranged.at_previous(contract.agents)
        return arranged

    def events_of(self, contract: Contract, group: list[Move]) -> Iterator[Event]:
        yield from (event for move in group for trouble in move.troubles for event in trouble)
        if len(group) > 1:
            yield AtOnce(len(group))
        yield from (Idle(duration(move.wait)) if move.wait else self._signal(contract, move) for move in group)

    def _signal(self, contract: Contract, move: Move) -> JourneySignal:
        """Its step names the signal that it follows only if that is not simply the latest."""
        before, about = self.signals[: self.signals.index(move)], 0
        rivals = [each for each in before if each.name in contract.earlier_of[move.name]]
        if move.follows and len(rivals) > len(contract.earlier_of[move.name]):
            is_latest = len(contract.earlier_of[move.name]) == 1 and rivals[-1].key == move.follows
            about = 0 if is_latest else before.index(self.move(move.follows)) + 1
        return journey_signal(contract, move.name, write_values(move.values), about)


def _place_of(trouble: Trouble) -> tuple[object, ...]:
    keys = ("agent", "subject", "n") if hasattr(trouble[0], "subject") else ("agent", "ask", "k", "target")
    return tuple(getattr(trouble[0], key, None) for key in keys)


def duration(seconds: int) -> str:
    unit, length = next(each for each in (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1)) if not seconds % each[1])
    return f"{seconds // length}{unit}"
