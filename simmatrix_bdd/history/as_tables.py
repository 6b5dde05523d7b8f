"""A history as the tables `signals`, `messages` and `calls`, which promises read."""

from typing import Any

from ..contract.keys.claims import HISTORY_TABLES
from ..scenario.case import agent_of
from .entries import Message
from .record import History
from .tables import Table
from .traffic import Kind


def history_tables(history: History, start: float) -> dict[str, Table]:
    """`start` is the Unix time, on the agents' clock, from which the history counts."""
    signals = [_signal_row(history, n, signal, start) for n, signal in enumerate(history.signals, 1)]
    messages = [(agent_of(m.instance), m.subject, _text(m.payload)) for m in _as_sent(history)]
    first = history.signals[0].id if history.signals else 0
    calls = [
        (call.exchange.stub, agent_of(call.instance), call.exchange.route, _text(call.payload), call.exchange.path)
        for call in history.calls
        if call.exchange.route and call.id > first
    ]
    rows: dict[str, list[Any]] = {"signals": signals, "messages": messages, "calls": calls}
    return {name: Table(columns, rows[name]) for name, columns in HISTORY_TABLES.items()}


def _signal_row(history: History, n: int, signal: Message, start: float) -> tuple[object, ...]:
    answer = history.answers.get(signal.id)
    status, body = (answer.status, _text(answer.body)) if answer and answer.instance else (None, None)
    name, payload = history.signal_names[signal.id], _payload_of(history, signal)
    return n, name, payload, _is_accepted(history, signal), status, body, round(start + signal.time, 3)


def _as_sent(history: History) -> list[Message]:
    """What the agents published and asked. What a fault made of that is not their doing."""
    intercepted = {message.id for message in history.intercepted}
    sent = [*history.intercepted, *(message for message in history.published if message.cause not in intercepted)]
    of_the_fleet = [
        m for m in sent if agent_of(m.instance) not in history.flow.bystanders and not history.is_periodic(m)
    ]
    in_the_flow = [m for m in of_the_fleet if history.traffic.kind(m.subject) in (Kind.FLOW, Kind.REQUEST)]
    return sorted(in_the_flow, key=lambda message: message.id)


def _payload_of(history: History, signal: Message) -> str | None:
    """One that could not be sent has none. An empty text would be an error in `json_extract`."""
    answer = history.answers.get(signal.id)
    return None if answer and not answer.instance and not signal.payload else _text(signal.payload)


def _is_accepted(history: History, signal: Message) -> bool:
    """One that is only published has no answer, and nobody can refuse it."""
    if answer := history.answers.get(signal.id):
        return answer.accepted
    return not signal.reply and signal.channel in history.flow.subjects


def _text(payload: bytes) -> str:
    return payload.decode(errors="replace")
