"""Draws signals, their values and waits. It learns which signals are refused, and spends little on those."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...contract import BackendName, Contract
from ...contract.fields import ABSENT
from .draw import MOST_SIGNALS, Draw, Move
from .picker import MOST_REMEMBERED, Picker
from .traits import Traits
from .values import Values
from .waits import Waits

_POOL = 100
Story = tuple[str, ...]


class Field:
    """One that varies."""

    def __init__(self, name: str, values: Values, picker: Picker) -> None:
        self.values, self._name, self._picker = values, name, picker
        self._pool: list[Any] = []
        samples = [self.any_value() for _ in range(8)]
        by_type = {type(sample): sample for sample in sorted(samples, key=lambda sample: len(repr(sample)))}
        self.edges = values.edges(list(by_type.values()))
        self._never_refused = set(map(repr, self.edges))

    def any_value(self) -> Any:
        if not self._pool:
            self._pool = self.values.drawn(_POOL, self._picker.random.getrandbits(32))
            self._picker.random.shuffle(self._pool)
        value = self._pool.pop()
        return ABSENT if value is None and len(self._pool) % 2 else value

    def next_value(self) -> Any:
        if self.edges and self._picker.prefers(0.85):
            return self._picker.least_tried(self.edges, lambda edge: (self._name, repr(edge)), likeliest_first=True)
        return self.any_value()

    def note_refusal(self, value: Any) -> None:
        """Another field may have been the cause, so an edge gets a second try."""
        if repr(value) in self._never_refused:
            self._never_refused.remove(repr(value))
            self._picker.take_back((self._name, repr(value)))


@dataclass(frozen=True)
class _Mix:
    """What one draw is made of."""

    names: Sequence[str]
    varies: bool
    stays_with_one_thing: bool


class Drawer:
    def __init__(self, contract: Contract, backend: BackendName, picker: Picker) -> None:
        self._contract, self._picker = contract, picker
        self.waits = Waits(contract, backend, picker)
        self.fields = {
            name or "": {path: Field(f"{name} {path}", Values(schema), picker) for path, schema in signal.vary.items()}
            for name, signal in contract.all_signals.items()
        }
        self._futile: set[Story] = set()
        """Those whose last signal is refused."""

    def learn(self, draw: Draw, traits: Traits) -> None:
        """From an undisturbed run."""
        self.waits.learn(traits, draw.waited)
        for move in (draw.signals[number] for number in sorted(traits.refused)):
            for path, value in move.values.items():
                self.fields[move.name][path].note_refusal(value)
            if not any(each.values for each in draw.moves) and len(self._futile) < MOST_REMEMBERED:
                self._futile.add(self._story(draw, move))

    def fresh(self) -> Draw:
        picker, names = self._picker, ("", *self._contract.signals)
        needed = [each for name in picker.some_of(names) for each in (*self._contract.leading_up_to(name), name)]
        mix = _Mix(list(dict.fromkeys(needed)), picker.maybe(0.6), picker.prefers(0.65))
        draw, waits = Draw(), picker.maybe(0.45)
        for _ in range(picker.random.randint(4 if picker.prefers(0.7) else 1, MOST_SIGNALS)):
            if waits and draw.moves and picker.maybe(0.3):
                draw = self._with_a_wait(draw)
            draw = self._with_a_signal(draw, mix)
        return self.with_time_after(draw) if waits and picker.maybe(0.7) else draw

    def built_on(self, draw: Draw) -> Draw:
        """With other values, or with further signals and perhaps time after them."""
        picker, mix = self._picker, _Mix(("", *self._contract.signals), self._picker.maybe(0.4), False)
        move = picker.random.choice(draw.signals)
        if picker.maybe(0.2) and self.fields[move.name]:
            return draw.changed(move.key, values={**move.values, **self._values(draw, move.name)})
        for _ in range(min(picker.random.randint(1, 2), MOST_SIGNALS - len(draw.signals))):
            draw = self._with_a_signal(self._with_a_wait(draw) if picker.maybe(0.2) else draw, mix)
        return self.with_time_after(draw) if picker.maybe(0.5) else draw

    def with_time_after(self, draw: Draw) -> Draw:
        return self._with_a_wait(draw, is_last=True)

    def essence(self, draw: Draw, traits: Traits) -> Draw | None:
        """Without its refused signals, or with only one of them. `None` if nothing is left."""
        refused = [draw.signals[number] for number in sorted(traits.refused)]
        spared = self._picker.random.choice(refused) if refused and self._picker.maybe(0.3) else None
        for move in refused:
            if move in draw.moves and not (move is spared and move.follows):
                draw = draw.without_its_followers(move.key)
        return draw if draw.is_possible(self._contract) else None

    def _with_a_signal(self, draw: Draw, mix: _Mix) -> Draw:
        picker = self._picker
        options = [move for name in mix.names for move in self._moves_named(draw, name)]
        if mix.stays_with_one_thing:
            options = [move for move in options if move.follows] or options
        if picker.prefers(0.75):
            options = [move for move in options if self._story(draw, move) not in self._futile] or options
        move = picker.least_tried(options, lambda move: self._story(draw, move))
        if mix.varies and self.fields[move.name] and picker.maybe(0.85):
            move = replace(move, values=self._values(draw, move.name))
        return draw.then(move)

    def _moves_named(self, draw: Draw, name: str) -> Iterator[Move]:
        needed, key = self._contract.earlier_of[name], draw.new_key()
        if not needed:
            yield Move(key, name)
        elif {move.name for move in draw.signals} >= set(needed):
            later = [each for each in needed if not any(each in self._contract.leading_up_to(o) for o in needed)]
            yield from (Move(key, name, follows=move.key) for move in draw.signals if move.name in later)

    def _story(self, draw: Draw, move: Move) -> Story:
        """The last that happened to the thing that this signal is about, and then the signal. A refusal is nothing."""
        before = draw.moves[: draw.moves.index(move)] if move in draw.moves else draw.moves
        root = _root(draw, move)
        story: Story = ()
        for each in before:
            kind = self.waits.kind_of(each.wait) if each.wait else each.name
            is_its_own = not move.follows or (story if each.wait else _root(draw, each) == root)
            if is_its_own and (*story, kind) not in self._futile:
                story = (*story, kind)[-3:]
        return *story, move.name

    def _values(self, draw: Draw, name: str) -> dict[str, Any]:
        """Now and then a value comes again, also from another kind of signal."""
        picker, values = self._picker, {}
        for path, field in picker.some_of(list(self.fields[name].items())):
            used = [move.values[path] for move in draw.moves if path in move.values]
            again = list(filter(field.values.allows, used))
            values[path] = picker.random.choice(again) if again and picker.prefers(0.2) else field.next_value()
        return values

    def _with_a_wait(self, draw: Draw, *, is_last: bool = False) -> Draw:
        """At its end, if it has none there. Two that each fall short of a timer outlast it, so one may come again."""
        if draw.moves[-1].wait:
            return draw
        earlier = [move.wait for move in draw.moves if move.wait]
        is_repeated = earlier and self._picker.prefers(0.5 * self.waits.cheapness(draw.waited - earlier[-1]))
        seconds = earlier[-1] if is_repeated else self.waits.draw(draw.moves[-1].name, is_last=is_last)
        return draw.then(Move(draw.new_key(), wait=seconds))


def _root(draw: Draw, move: Move) -> int:
    return _root(draw, draw.move(move.follows)) if move.follows else move.key
