"""A case's signals, messages, calls of stubs and model requests, in the form that a golden keeps.

It leaves out what backends do differently: heartbeats, inboxes, JetStream's own traffic, and order within one signal.
"""

import base64
import json
from bisect import bisect_right
from collections.abc import Collection, Iterator
from typing import Any

from ..contract import Contract
from ..fleet.simfleet import SimFleet
from ..history.entries import Message, SeenMessage
from ..history.record import History
from ..predict.flow import flow_of
from ..scenario.case import agent_of
from .order import in_stable_order
from .scrub import Scrubber


def trace_of(fleet: SimFleet, ignored_keys: Collection[str] = (), *, keep_secrets: bool = False) -> list[Any]:
    signals = fleet.snapshot.signals
    scrub, depths = Scrubber(fleet, ignored_keys, keep_secrets=keep_secrets), _depths(fleet.contract)
    events: list[tuple[tuple[int, ...], Any]] = [
        ((number, 0), {"signal": signal.subject, "payload": scrub(_payload(signal))})
        for number, signal in enumerate(signals, 1)
    ]
    sent = [signal.time for signal in signals]
    for kind, subject, message in _messages(fleet.history):
        event = {kind: scrub(subject), "from": agent_of(message.instance), "payload": scrub(_payload(message))}
        # A golden is in the order of time, so a message stands after the latest signal, whichever it follows from.
        events.append(
            (
                (
                    bisect_right(sent, message.time),
                    1 + (kind != "message"),
                    depths.get(message.channel if kind == "message" else subject, 0),
                ),
                event,
            )
        )
    for call in fleet.snapshot.calls:
        event = {"call": scrub(call.exchange.line), "from": agent_of(call.instance), "payload": scrub(_payload(call))}
        events.append(((bisect_right(sent, call.time), 4, 0), event | {"stub": call.exchange.stub}))
    if model := fleet.deployment.model:
        model.check()
        events += [
            ((r.signals, 3, len(r.body["messages"])), {"model": r.route, "api": r.api, "body": scrub(r.body)})
            for r in model.requests
        ]
    return in_stable_order(events)


def _messages(history: History) -> Iterator[tuple[str, str, Message]]:
    yield from (("message", message.subject, message) for message in history.counted)
    yield from (("message", message.subject, message) for message in history.dead_letters)
    requests = history.requests
    yield from (("request", message.subject, message) for message in requests)
    asked = {message.reply: message.subject for message in requests}
    yield from (("response", asked[m.subject], m) for m in history.published if m.subject in asked)


def _depths(contract: Contract) -> dict[str, int]:
    """For each subject, how many handlers stand before it, so that a trace reads from cause to effect."""
    flow = flow_of(contract)
    reach = [flow.downstream(handler) for handler in flow.handlers]
    return {s: sum(handler in later for later in reach) for handler in flow.handlers for s in handler.produces}


def _payload(message: SeenMessage) -> Any:
    try:
        return json.loads(message.payload, parse_constant=str)
    except (ValueError, RecursionError):
        try:
            return {"<text>": message.payload.decode()}
        except UnicodeDecodeError:
            return {"<base64>": base64.b64encode(message.payload).decode()}
