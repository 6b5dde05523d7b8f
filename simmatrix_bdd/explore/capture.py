"""Reads the end state of a fleet that is still open."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..bus.nats.protocol import acks
from ..deployment import Deployment
from ..history.debts import unanswered
from ..history.end_state import ANSWERS, BusEffect, Cells, Counted, EndState, Moment, Part, rows_of
from ..history.entries import Delivery, Message
from ..history.ids import drawn_ids_in, spelled_alike
from ..history.tables import Contents, Table
from ..history.traffic import Kind
from ..scenario.case import agent_of
from ..stores.contents import read_counters, read_references
from .expiring_keys import mark_expiring


class SentSignal(NamedTuple):
    number: int
    id: str
    seq: int


def end_state(deployment: Deployment) -> EndState:
    contract, stores, before = deployment.contract, deployment.world.stores, deployment.contents_before
    after = deployment.contents()
    changes, ended = _all_changes(before, after), deployment.moment()
    mark_expiring(changes, stores)
    first_seen = _rows_first_seen(deployment)
    for part, cells, time in (*_calls(deployment), *_leaving(deployment), *_answers(deployment)):
        rows = changes.setdefault(part, Counter())
        rows[cells] = rows[cells] + 1 if part.kind == "calls" else 1
        ago = deployment.world.now() - time
        first_seen.setdefault((part, cells), Moment(ended.agents - ago, ended.machine))
    signals = sent_signals(deployment).values()
    queues = [name for name, agent in deployment.history.flow.agents.items() if agent.queue]
    return EndState(
        changes=changes,
        sizes={Part.of(place): len(table.rows) for place, table in after.items()},
        counters={
            Part.of(place): Counted(column, _highest(before.get(place), column))
            for place, column in read_counters(contract, stores)
        },
        references={(Part.of(place), column): to.name for place, column, to in read_references(contract, stores)},
        old_ids=drawn_ids_in(repr([table.rows for table in before.values()])),
        signal_ids={signal.id: signal.number for signal in signals},
        seqs={signal.seq: signal.number for signal in signals},
        began=deployment.began,
        ended=ended,
        first_seen=first_seen,
        stream_ids=_stream_ids(deployment),
        instances={instance: name for name in queues for instance in deployment.state.instances[name]},
        effects=tuple(_effects(deployment)),
        before=before,
        unfinished=signals_of(deployment, unanswered(deployment.history)),
    )


def sent_signals(deployment: Deployment) -> dict[int, SentSignal]:
    """By their ids in the history."""
    identities = deployment.identities.of_signals
    numbers = {seq: number for number, seq in enumerate(sorted(seq for _, seq in identities))}
    pairs = zip(deployment.history.signals, identities, strict=True)
    return {signal.id: SentSignal(numbers[seq], spelled_alike(identity), seq) for signal, (identity, seq) in pairs}


def signals_of(deployment: Deployment, deliveries: Iterable[Delivery]) -> frozenset[int]:
    """The numbers of those that led to them."""
    signals = sent_signals(deployment)
    return frozenset(signals[each.signal].number for each in deliveries if each.signal in signals)


def _all_changes(before: Contents, after: Contents) -> dict[Part, Counter[Cells]]:
    return {Part.of(place): _changes(before.get(place), after.get(place)) for place in {**before, **after}}


def _rows_first_seen(deployment: Deployment) -> dict[tuple[Part, Cells], Moment]:
    first_seen: dict[tuple[Part, Cells], Moment] = {}
    earlier = deployment.contents_before
    for moment, contents in deployment.contents_since:
        for part, rows in _all_changes(earlier, contents).items():
            for cells in +rows:
                first_seen.setdefault((part, cells), moment)
        earlier = contents
    return first_seen


def _changes(before: Table | None, after: Table | None) -> Counter[Cells]:
    if before == after:
        return Counter()
    counts = Counter({cells: -count for cells, count in rows_of(before).items()})
    counts.update(rows_of(after))
    return Counter({cells: count for cells, count in counts.items() if count})


def _highest(table: Table | None, column: str) -> int:
    values = [row.get(column) for row in table.dicts()] if table else []
    return max((value for value in values if isinstance(value, int)), default=0)


def _stream_ids(deployment: Deployment) -> dict[int, frozenset[str]]:
    found: dict[int, frozenset[str]] = {}
    for delivery in deployment.history.delivered:
        if acks.is_ack_subject(delivery.reply):
            number = int(acks.message_in(delivery.reply)[1])
            text = f"{delivery.subject} {(delivery.headers + delivery.payload).decode(errors='replace')}"
            found[number] = found.get(number, frozenset()) | drawn_ids_in(text)
    return found


def _answers(deployment: Deployment) -> Iterator[tuple[Part, Cells, float]]:
    history = deployment.history
    for signal, sent in sent_signals(deployment).items():
        if (answer := history.answers.get(signal)) and answer.instance:
            asked = ("signal", history.signal_names[signal] or "usual"), ("id", sent.id)
            yield ANSWERS, (*asked, ("status", answer.status), ("body", answer.body)), answer.time


def _calls(deployment: Deployment) -> Iterator[tuple[Part, Cells, float]]:
    for call in deployment.history.taken_calls():
        yield Part("calls", call.exchange.stub), (("call", call.exchange.line), ("body", call.payload)), call.time


def _own_messages(deployment: Deployment) -> list[Message]:
    """Since the first signal, and no requests. A stand-in's say nothing about the fleet."""
    history = deployment.history
    first = history.signals[0].id if history.signals else 0
    sent = sorted([*history.counted, *history.dead_letters, *history.requests], key=lambda message: message.id)
    sent = [message for message in sent if history.traffic.kind(message.subject) is Kind.FLOW]
    return [each for each in sent if each.id > first and agent_of(each.instance) not in deployment.stand_ins]


def _leaving(deployment: Deployment) -> Iterator[tuple[Part, Cells, float]]:
    """The messages whose effects cannot be seen: those for nobody who runs, and those for a sink."""
    flow, state = deployment.history.flow, deployment.state
    for message in _own_messages(deployment):
        readers = [
            is_seen
            for agent, is_seen in flow.readers_of(message.channel).items()
            if (state.up(agent) or deployment.versions.is_absent(f"{agent}-1")) and agent not in deployment.stand_ins
        ]
        if not readers or not all(readers):
            part = Part("deliveries" if readers else "messages", message.channel)
            subject: Cells = (("subject", message.subject),) if message.subject != message.channel else ()
            yield part, (*subject, ("payload", message.payload)), message.time


def _effects(deployment: Deployment) -> Iterator[BusEffect]:
    found = [(c.id, agent_of(c.instance), f"called {c.exchange.stub}") for c in deployment.history.taken_calls()]
    for message in _own_messages(deployment):
        found.append((message.id, agent_of(message.instance), f"published on {message.channel}"))
    return (BusEffect(agent, action) for _, agent, action in sorted(found))
