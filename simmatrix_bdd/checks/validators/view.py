"""What a validator sees: copies and read-only queries, with no way back to the fleet."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Protocol

from ...bus.nats.protocol import acks
from ...contract import Contract
from ...history.entries import Action, Delivery, Effect, Message, Rest
from ...history.record import History
from ...history.snapshot import Snapshot
from ...history.tables import Fields
from ...scenario.case import Case
from ...scenario.events import SendSignal
from ...stores import Stores


class Query(Protocol):
    def __call__(self, text: str, store: str | None = None) -> list[Fields]: ...


@dataclass(frozen=True)
class View:
    contract: Contract
    case: Case
    signals: tuple[Message, ...]
    messages: tuple[Message, ...]
    """What reached a broker from an agent on the contract's subjects. `injected` marks a fault's copies."""
    deliveries: tuple[Delivery, ...]
    """What brokers handed to agents on those subjects."""
    refused: frozenset[str]
    """The reply subjects of the JetStream deliveries that an agent asked to be given again."""
    events: tuple[Action, ...]
    """Signals, stops, starts, cuts and faults."""
    rests: tuple[Rest, ...]
    output: Mapping[str, str]
    """By instance."""
    ended: float
    cause_of: Callable[[Effect], Effect | None]
    """The delivery that a message answers, and the message that a delivery is."""
    rows: Callable[[str], list[Fields]]
    """What the scenario added to `entities`, `evidence` or `records`."""
    query: Query
    """All that a query of the contract returns, given its name; or that any read-only SQL does, in `store`."""
    damage: Callable[[], list[str]]
    """What the databases' own integrity checks find."""

    @classmethod
    def of(
        cls, case: Case, history: History, now: Snapshot, output: Mapping[str, str], time: float, stores: Stores
    ) -> "View":
        def query(text: str, store: str | None = None) -> list[Fields]:
            is_named = text in now.tables and store is None
            return (now.table(text) if is_named else stores.select(text, store)).dicts()

        return cls(
            contract=now.contract,
            case=case,
            signals=now.signals,
            messages=now.messages,
            deliveries=now.deliveries,
            refused=frozenset(m.subject for m in history.published if m.payload.startswith(acks.AGAIN)),
            events=tuple(history.actions),
            rests=tuple(history.rests),
            output=MappingProxyType(output),
            ended=time,
            cause_of=lambda effect: history.cause_of(effect),
            rows=lambda name: [dict(row) for row in now.rows(name)],
            query=query,
            damage=lambda: stores.damage(),
        )

    def was_left_alone(self, first: Effect, last: Effect) -> bool:
        """Whether, from the one to the other, no fault was in force and the harness did nothing but send signals."""
        before = [action for action in self.events if action.id < first.id]
        between = [action for action in self.events if first.id < action.id < last.id]
        if before and before[-1].under_faults:
            return False
        return all(isinstance(action.event, SendSignal) for action in between)

    def rounds(self) -> Iterator[tuple[Message, list[Message]]]:
        """Each signal, with the messages that follow from it."""
        for signal in self.signals:
            yield signal, [message for message in self.messages if message.signal == signal.id]
