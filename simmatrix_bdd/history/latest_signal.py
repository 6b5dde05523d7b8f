"""Cuts a snapshot down to what the latest signal brought about, for `the fleet recovers`.

A first answer to an older signal is left out, however late it comes. A second one is not: nothing asked for it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..predict.flow import flow_of
from ..scenario.case import agent_of
from .entries import Call, Message
from .ids import possible_ids_in, possible_ids_of
from .snapshot import Snapshot
from .tables import Fields, Table


def of_latest_signal(now: Snapshot) -> Snapshot:
    """That signal has to be the latest event."""
    assert now.previous
    signal, before = now.signals[-1], now.previous
    answered = {(message.cause, message.channel) for message in before.messages if message.cause}
    own = [message for message in now.messages if message.signal == signal.id]
    others = [message for message in now.messages if message.signal != signal.id]
    repeats = [m for m in others if m.id > signal.id and not m.disturbed and (m.cause, m.channel) in answered]
    flow = flow_of(now.contract)
    repeats = [m for m in repeats if not flow.may_repeat(agent_of(m.instance), m.channel)]
    several = {handler.type for handler in flow.handlers if handler.keys.stores not in (0, 1) or handler.keys.limit}
    tables = dict(now.tables)
    if isinstance(records := tables.get("records"), Table):
        earlier = before.tables["records"]
        old_rows = earlier.dicts() if isinstance(earlier, Table) else []
        old_rows = [row for row in old_rows if str(row.get("type")) not in several]
        tables["records"] = _without_late_rows(
            records, old_rows, _ids([signal, *own]), _ids([*before.signals, *others])
        )
    return replace(
        now,
        messages=(*own, *repeats),
        signals=(signal,),
        deliveries=tuple(delivery for delivery in now.deliveries if delivery.signal == signal.id),
        calls=tuple(_fresh_calls(now.calls, signal)),
        tables=tables,
        baseline=before.tables,
        previous=None,
    )


def _fresh_calls(calls: Iterable[Call], signal: Message) -> Iterator[Call]:
    made = set()
    for call in calls:
        is_repeat = call.id > signal.id and not call.disturbed and (call.cause, call.exchange.line) in made
        if call.signal == signal.id or is_repeat:
            yield call
        elif call.id < signal.id:
            made.add((call.cause, call.exchange.line))


def _ids(messages: Iterable[Message]) -> set[bytes]:
    return {found for message in messages for found in possible_ids_of(message, message.channel)}


def _without_late_rows(records: Table, old_rows: list[Fields], fresh_ids: set[bytes], old_ids: set[bytes]) -> Table:
    """A row has no cause, but it may hold the ids of one."""
    only_fresh, only_old = fresh_ids - old_ids, old_ids - fresh_ids

    def ids_of(row: Fields) -> set[bytes]:
        links = " ".join(str(row.get(column)) for column in ("id", "root", "parent"))
        return possible_ids_in(links.encode(errors="replace"))

    def subject_of(row: Fields) -> tuple[str, frozenset[bytes]]:
        return str(row.get("type")), frozenset(ids_of(row) & only_old)

    stored = set(map(subject_of, old_rows))

    def is_late(row: Fields) -> bool:
        ids = ids_of(row)
        return bool(ids & only_old) and not ids & only_fresh and subject_of(row) not in stored

    kept = [values for values, row in zip(records.rows, records.dicts(), strict=True) if not is_late(row)]
    return Table(records.columns, kept)
