"""What a run shows of the fleet beyond its verdict: the kinds of state that it was in, and the waits worth trying."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from ...checks.answers import is_refusal
from ...checks.end_states.times import seconds_in
from ...checks.normaliser import DAY, as_seconds
from ...contract.payloads import leaves
from ...fleet.simfleet import SimFleet
from ...history.tables import Table

_NEAREST, _FARTHEST = 20, 366 * DAY
_LONGEST_WORD, _MOST_ROWS = 20, 50


@dataclass
class Traits:
    states: set[str] = field(default_factory=set)
    timers: set[int] = field(default_factory=set)
    """Seconds: of the agents' own timers, and until the deadlines that they have stored."""
    turns_in_waits: int = 0
    odd_refusals: dict[int, int] = field(default_factory=dict)
    """The signals, counted from 0, that were refused with a status that `may_refuse` lacks; and that status."""
    sent: set[str] = field(default_factory=set)
    refused: set[int] = field(default_factory=set)
    """The signals, counted from 0, that were turned away."""
    overlap_began: float = 0.0
    """When the first of several signals at once was sent."""


def traits_of(fleet: SimFleet) -> Traits:
    history, snapshot, traits = fleet.history, fleet.snapshot, Traits()
    given = {leaf for signal in history.signals for leaf in leaves(signal.json())}
    for place, table in snapshot.contents.items():
        traits.states |= {f"{place.name} {row}" for row in _kinds_of_row(table, given)}
    for moment, contents in fleet.deployment.contents_since:
        traits.timers |= {left for table in contents.values() for left in _deadlines(table, moment.agents)}
    traits.states |= {f"{name} {answer and answer.status}" for name, answer in snapshot.answers}
    traits.timers |= history.timers.keys()
    traits.sent = set(history.signal_names.values())
    traits.refused = {n for n, signal in enumerate(history.signals) if is_refusal(history.answers.get(signal.id))}
    for number in traits.refused:
        signal = history.signals[number].id
        name, status = history.signal_names[signal], history.answers[signal].status or 0
        is_meant_to_fail = name and fleet.contract.signals[name].dropped_by
        if status not in fleet.contract.signal_named(name or None).may_refuse and not is_meant_to_fail:
            traits.odd_refusals[number] = status
    traits.overlap_began = history.signals[min(fleet.player.overlapping, default=1) - 1].time
    traits.turns_in_waits = history.turns_in_waits
    return traits


def _kinds_of_row(table: Table, given: set[str]) -> Iterator[tuple[str, ...]]:
    """Of a value, only its sign counts, or the word that the fleet itself has chosen, such as a status."""

    def kind(value: object) -> str:
        if isinstance(value, int | float | Decimal):
            return "0" if not value else "-" if value < 0 else "+"
        is_a_word = isinstance(value, str) and len(value) <= _LONGEST_WORD and value.replace("_", "").isalpha()
        return str(value) if value is None or (is_a_word and value not in given) else ""

    return (tuple(map(kind, row)) for row in table.rows[-_MOST_ROWS:])


def _deadlines(table: Table, now: float) -> Iterator[int]:
    """Rounded up to ten seconds or a whole minute, since the row was written a moment ago."""
    for value in (value for row in table.rows[-_MOST_ROWS:] for value in row):
        is_number = isinstance(value, int | float) and abs(value) < 1e20
        for time in as_seconds(value) if is_number else [seconds_in(str(value))]:
            if _NEAREST < time - now < _FARTHEST:
                step = 60 if time - now > 300 else 10
                yield -int((now - time) // step) * step
