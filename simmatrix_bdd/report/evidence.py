"""A failed case's evidence, cut down to what a report can show."""

from typing import Any

from ..bus.nats.protocol import words
from ..contract.keys.signal import is_direct
from ..history.entries import HARNESS, Answer, Call, Message
from ..history.output.text import printable
from ..history.traffic import Kind
from .record import Evidence

_MOST_STEPS, _MOST_ITEMS, _PAYLOAD, _OUTPUT = 80, 60, 160, 2000
_MARKS: dict[str | None, str] = {"copy": " (simmatrix's copy)", "altered": " (altered by simmatrix)"}


def summarize(evidence: Evidence) -> dict[str, Any]:
    """`sequence` has, in order of time: each message with those who got it, calls, answers and what the harness did."""
    history = evidence.history
    steps: list[dict[str, Any]] = [
        {"time": action.time, "kind": action.kind, "text": printable(action.text)[:200]} for action in history.actions
    ]
    sent: dict[int | None, dict[str, Any]] = {}
    for message in (*history.signals, *history.foreign, *history.published):
        if history.traffic.kind(message.subject) is not Kind.IGNORED and not words.is_polling(message.subject):
            sent[message.id] = _message_step(message)
    for delivery in history.delivered:
        if delivery.cause in sent and not delivery.is_no_responders:
            sent[delivery.cause]["to"].append(delivery.instance)
    steps += sent.values()
    steps += map(_call_step, history.calls)
    steps += (
        _answer_step(answer) for answer in history.answers.values() if answer.instance and answer.status is not None
    )
    steps.sort(key=lambda step: step["time"])
    return {
        "title": evidence.title,
        "items": [[printable(str(cell))[:200] for cell in item] for item in evidence.items[:_MOST_ITEMS]],
        "sequence": [step | {"time": round(step["time"], 4)} for step in steps[:_MOST_STEPS]],
        "left_out": max(0, len(steps) - _MOST_STEPS),
        "outputs": {name: text[-_OUTPUT:] for name, text in list(evidence.outputs.items())[:_MOST_ITEMS]},
    }


def _message_step(message: Message) -> dict[str, Any]:
    label = message.headers.partition(b"\r\n")[0].decode(errors="replace") if is_direct(message.channel) else ""
    text = printable(label or message.subject)[:200] + _MARKS.get(message.injected, "")
    receivers = ["JetStream"] if words.is_for_jetstream(message.subject) else []
    return _arrow(message.time, message.instance, receivers, text, message.payload)


def _call_step(call: Call) -> dict[str, Any]:
    exchange = call.exchange
    text = f"{printable(exchange.line)[:200]}: {exchange.status}"
    if not exchange.is_taken:
        text += " (not counted)"
    return _arrow(call.time, call.instance, [exchange.stub], text, call.payload)


def _answer_step(answer: Answer) -> dict[str, Any]:
    return _arrow(answer.time, str(answer.instance), [HARNESS], answer.summary, answer.body)


def _arrow(time: float, sender: str, receivers: list[str], text: str, payload: bytes) -> dict[str, Any]:
    shown = printable(payload.decode(errors="replace"))[:_PAYLOAD]
    return {"time": time, "kind": "message", "text": printable(text), "from": sender, "to": receivers, "payload": shown}
