"""The events that JetStream announces under $JS.EVENT, and the refusal of those that this one never would."""

import itertools
import json

from ...protocol.subjects import overlap
from .base import Carrier, Json, Unsupported, timestamp

_PREFIX = "$JS.EVENT.ADVISORY."
_EVENTS: dict[str, tuple[str, Json]] = {
    "STREAM.CREATED": ("stream_action", {"action": "create"}),
    "STREAM.UPDATED": ("stream_action", {"action": "modify"}),
    "STREAM.DELETED": ("stream_action", {"action": "delete"}),
    "CONSUMER.CREATED": ("consumer_action", {"action": "create"}),
    "CONSUMER.DELETED": ("consumer_action", {"action": "delete"}),
    "CONSUMER.MSG_NAKED": ("nak", {}),
    "CONSUMER.MSG_TERMINATED": ("terminated", {}),
    "CONSUMER.MAX_DELIVERIES": ("max_deliver", {}),
}
"""With the type of each, and what its body always says."""
_SENT = [_PREFIX + event + (".*" if event.startswith("STREAM.") else ".*.*") for event in _EVENTS]
_AUDIT = f"{_PREFIX}API"
_ELECTIONS = (f"{_PREFIX}STREAM.LEADER_ELECTED.*", f"{_PREFIX}CONSUMER.LEADER_ELECTED.*.*")


class Advisories:
    def __init__(self, carrier: Carrier, brokers: int) -> None:
        self._carrier = carrier
        self._numbers = itertools.count(1)
        self._missing = (_AUDIT, *_ELECTIONS) if brokers > 1 else (_AUDIT,)
        """What real brokers would announce in any case, and this one does not."""

    def send(self, event: str, stream: str, consumer: str = "", **details: object) -> None:
        kind, constant = _EVENTS[event]
        names = {"stream": stream, "consumer": consumer} if consumer else {"stream": stream}
        body = {
            "type": f"io.nats.jetstream.advisory.v1.{kind}",
            "id": f"{next(self._numbers):022}",
            "timestamp": timestamp(self._carrier.wall_ns()),
        }
        payload = json.dumps(body | names | constant | details, separators=(",", ":")).encode()
        self._carrier.announce(".".join([_PREFIX + event, *names.values()]), payload)

    def check_listener(self, pattern: str) -> None:
        """Refuses a subscription, or a stream's subject, that asks for events which would not come."""
        if not (pattern.startswith("$JS.") and overlap(pattern, "$JS.EVENT.>")):
            return
        for missing in self._missing:
            if overlap(pattern, missing):
                raise Unsupported(f"the advisory {missing}, which {pattern} covers")
        if not any(overlap(pattern, sent) for sent in _SENT):
            raise Unsupported(f"the advisory {pattern}")
