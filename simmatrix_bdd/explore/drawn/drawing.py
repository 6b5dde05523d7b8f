"""Draws signals, their values and waits. Of several choices it mostly takes the one that it has tried least."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any, TypeVar

from ...checks.normaliser import DAY
from ...contract import BackendName, Contract
from ...predict.flow import flow_of
from .draw import MOST_SIGNALS, Draw, Move
from .traits import Traits
from .values import Values

T = TypeVar("T")
_LADDER = (120, 1200, 7200, 25 * 3600, 8 * DAY, 32 * DAY)
"""A deadline may be no more than a comparison in the code."""
_MOST_TIMERS, _MOST_REMEMBERED, _POOL = 24, 20_000, 100
_CHEAP = 2000
"""Turns of the agents. A wait that takes as many is drawn half as often as one that costs nothing."""
_TOO_DEAR = 0.03
"""A cheapness. One such wait could take all the time that there is, so it needs a timer to justify it."""


class Picker:
    def __init__(self, seed: str) -> None:
        self.random = Random(seed)
        self._tried: Counter[Hashable] = Counter()

    def maybe(self, probability: float) -> bool:
        return self.random.random() < probability

    def prefers(self, probability: float) -> bool:
        """Whether to take what is more likely to show a defect, and not just anything."""
        return self.maybe(probability)

    def least_tried(self, options: Sequence[T], key: Callable[[T], Hashable], *, likeliest_first: bool = False) -> T:
        if len(self._tried) > _MOST_REMEMBERED:
            self._tried.clear()
        ranks = [self._tried[key(each)] + self.random.random() for each in options]
        if likeliest_first:
            ranks = [rank + 1.5 * index / len(ranks) for index, rank in enumerate(ranks)]
        chosen = options[ranks.index(min(ranks))]
        self._tried[key(chosen)] += 1
        return chosen

    def some_of(self, options: Sequence[T]) -> list[T]:
        """At least one. What is left out altogether cannot get in the way of the rest, as in swarm testing."""
        return [option for option in options if self.maybe(0.7)] or [self.random.choice(options)]


class Field:
    """One that varies."""

    def __init__(self, name: str, values: Values, picker: Picker) -> None:
        self.values, self._name, self._picker = values, name, picker
        self._pool: list[Any] = []
        samples = [self.any_value() for _ in range(8)]
        by_type = {type(sample): sample for sample in sorted(samples, key=lambda sample: len(repr(sample)))}
        self.edges = values.edges(list(by_type.values()))

    def any_value(self) -> Any:
        if not self._pool:
            self._pool = self.values.drawn(_POOL, self._picker.random.getrandbits(32))
            self._picker.random.shuffle(self._pool)
        return self._pool.pop()

    def next_value(self) -> Any:
        if self.edges and self._picker.prefers(0.8):
            return self._picker.least_tried(self.edges, lambda edge: (self._name, repr(edge)), likeliest_first=True)
        return self.any_value()


@dataclass(frozen=True)
class _Mix:
    """What one draw is made of."""

    names: Sequence[str]
    varies: bool
    waits: bool


class Drawer:
    def __init__(self, contract: Contract, backend: BackendName, picker: Picker) -> None:
        self._contract, self._backend, self._picker = contract, backend, picker
        self.fields = {
            name or "": {path: Field(f"{name} {path}", Values(schema), picker) for path, schema in signal.vary.items()}
            for name, signal in contract.all_signals.items()
        }
        self._timers: set[int] = set()
        self._busyness = 0.0
        self._futile: set[tuple[str, ...]] = set()
        """The stories whose last signal is refused."""

    def learn(self, draw: Draw, traits: Traits) -> None:
        """From an undisturbed run. A timer that is nearly as long as a known one adds nothing."""
        if not any(move.values for move in draw.moves) and len(self._futile) < _MOST_REMEMBERED:
            for number in sorted(traits.refused):
                self._futile.add(self._story(draw, draw.signals[number]))
        self._busyness += (traits.busyness - self._busyness) * (0.1 if self._busyness else 1)
        for timer in sorted(traits.timers, reverse=True):
            if len(self._timers) < _MOST_TIMERS and all(abs(timer - known) > known / 5 for known in self._timers):
                self._timers.add(timer)

    def waits(self) -> list[int]:
        """The shortest first."""
        ladder = [seconds for seconds in _LADDER if self.cheapness(seconds) > _TOO_DEAR]
        found = sorted({*(seconds for timer in self._timers for seconds in _near(timer)), *ladder})
        if self._backend == "in-process":
            return found
        return [seconds for seconds in (1, 3, *found) if seconds <= self._contract.bus.timeout]

    def cheapness(self, seconds: float) -> float:
        """From 1, for a wait that costs nothing, towards 0."""
        return 1 / (1 + seconds * (self._busyness + 0.02 if self._backend == "in-process" else 300) / _CHEAP)

    def fresh(self) -> Draw:
        picker, names = self._picker, ("", *self._contract.signals)
        chosen = picker.some_of(names)
        needed = [each for name in chosen for each in (*self._contract.leading_up_to(name), name)]
        mix = _Mix(list(dict.fromkeys(needed)), picker.maybe(0.65), picker.maybe(0.45))
        draw = Draw()
        for _ in range(picker.random.randint(4 if picker.prefers(0.5) else 1, MOST_SIGNALS)):
            draw = self._with_a_signal(draw, mix)
            if mix.waits and picker.maybe(0.4):
                draw = self._with_a_wait(draw, len(draw.moves))
        return draw

    def built_on(self, draw: Draw) -> Draw:
        """With a further signal, a further wait or other values."""
        picker, mix = self._picker, _Mix(("", *self._contract.signals), False, False)
        move = picker.random.choice(draw.signals)
        if picker.maybe(0.25) and self.fields[move.name]:
            return draw.changed(move.key, values={**move.values, **self._values(draw, move.name)})
        if picker.maybe(0.3) or len(draw.signals) == MOST_SIGNALS:
            draw = self._with_a_wait(draw, picker.random.randint(1, len(draw.moves)))
        return self._with_a_signal(draw, mix) if len(draw.signals) < MOST_SIGNALS else draw

    def with_time_after(self, draw: Draw) -> Draw:
        """It ends in a wait, if it does not yet."""
        return self._with_a_wait(draw, len(draw.moves))

    def overlapping(self, draw: Draw) -> Draw | None:
        """With one more signal that comes at once with the one before, if any can."""
        pairs = [
            (before, move)
            for before, move in zip(draw.moves, draw.moves[1:], strict=False)
            if not move.is_at_once and draw.changed(move.key, is_at_once=True).is_possible(self._contract)
        ]
        if not pairs:
            return None
        _, move = self._picker.least_tried(pairs, lambda pair: ("at once", *self._story(draw, pair[1]), pair[0].name))
        agents, split = self._contract.agents.items(), flow_of(self._contract).split_joins
        most = {name: max(keys.instances) for name, keys in agents if max(keys.instances) > keys.instances[0]}
        instances = {name: count for name, count in most.items() if name not in split}
        return replace(draw.changed(move.key, is_at_once=True), instances=instances)

    def _with_a_signal(self, draw: Draw, mix: _Mix) -> Draw:
        """A defect mostly lies in what happens to one thing, so it seldom begins another while it can go on."""
        options = [move for name in mix.names for move in self._moves_named(draw, name)]
        following = [move for move in options if move.follows]
        if following and self._picker.prefers(0.7):
            options = following
        move = self._picker.least_tried(options, lambda move: self._story(draw, move))
        if mix.varies and self.fields[move.name] and self._picker.maybe(0.85):
            move = replace(move, values=self._values(draw, move.name))
        return draw.inserted(len(draw.moves), move)

    def _moves_named(self, draw: Draw, name: str) -> Iterator[Move]:
        needed, key = self._contract.earlier_of[name], draw.new_key()
        if not needed:
            yield Move(key, name)
        elif {move.name for move in draw.signals} >= set(needed):
            later = [each for each in needed if not any(each in self._contract.leading_up_to(o) for o in needed)]
            yield from (Move(key, name, follows=move.key) for move in draw.signals if move.name in later)

    def _story(self, draw: Draw, move: Move) -> tuple[str, ...]:
        """The last that happened to the thing that this signal is about, and then the signal. A refusal is nothing."""
        before = draw.moves[: draw.moves.index(move)] if move in draw.moves else draw.moves
        root = _root(draw, move)
        story: tuple[str, ...] = ()
        for each in before:
            is_its_own = each.wait or not move.follows or _root(draw, each) == root
            if is_its_own and (*story, each.kind) not in self._futile:
                story = (*story, each.kind)[-3:]
        return *story, move.name

    def _values(self, draw: Draw, name: str) -> dict[str, Any]:
        """Now and then a value comes again, also from another kind of signal."""
        picker, values = self._picker, {}
        for path, field in picker.some_of(list(self.fields[name].items())):
            used = [move.values[path] for move in draw.moves if path in move.values]
            again = list(filter(field.values.allows, used))
            values[path] = picker.random.choice(again) if again and picker.prefers(0.2) else field.next_value()
        return values

    def _with_a_wait(self, draw: Draw, index: int) -> Draw:
        is_beside_one = any(move.wait for move in draw.moves[index - 1 : index + 1])
        earlier = [move.wait for move in draw.moves if move.wait]  # two that each fall short of a timer outlast it
        seconds = earlier[-1] if earlier and self._picker.prefers(0.4) else self.next_wait(draw.moves[index - 1].kind)
        longer = draw.inserted(index, Move(draw.new_key(), wait=seconds))
        return longer if not is_beside_one and longer.is_possible(self._contract) else draw

    def next_wait(self, after: str, longest: float = float("inf")) -> int:
        """Mostly near a timer that the watch at the end of a scenario would not outlast anyway."""
        picker, waits = self._picker, [seconds for seconds in self.waits() if seconds <= longest] or [1]
        watch = self._contract.bus.watch if self._backend == "in-process" else 0
        near = [
            seconds for timer in sorted(self._timers) if timer > watch for seconds in _near(timer) if seconds in waits
        ]
        if near and picker.prefers(0.7):
            seconds = picker.least_tried(near, lambda seconds: ("wait", after, seconds))
            if picker.maybe(2 * self.cheapness(seconds)):
                return seconds
        weights = [self.cheapness(seconds) * (1 if seconds > watch else 0.25) for seconds in waits]
        return picker.random.choices(waits, weights)[0]


def _root(draw: Draw, move: Move) -> int:
    return _root(draw, draw.move(move.follows)) if move.follows else move.key


def _near(timer: int) -> list[int]:
    """Just before it, just after it, and well after."""
    return [_round(seconds) for seconds in (timer * 0.9, timer * 1.1 + 2, timer * 2.5)]


def _round(seconds: float) -> int:
    unit = next((unit for unit in (DAY, 3600, 60) if seconds >= 10 * unit), 1)
    return max(1, round(seconds / unit) * unit)
