"""The requests for messages that wait at a pull consumer."""

import re
from dataclasses import dataclass
from functools import partial

from ...protocol.wire import Publish
from ..jetstream import fields
from ..jetstream.base import MILLISECOND, SECOND, ApiError, Carrier, Json, Timer, Unsupported
from ..jetstream.headers import status
from .outlet import Source, heartbeat

_KINDS = {"batch": fields.integer, "no_wait": fields.flag, "expires": fields.integer, "idle_heartbeat": fields.integer}
_IDLE_GRACE = 100 * MILLISECOND
"""A server adds at least this to the `inactive_threshold` of a pull consumer."""


@dataclass(eq=False)
class _Request:
    inbox: str
    wanted: int
    is_impatient: bool
    heartbeat_interval: int
    heartbeat: Timer | None = None
    has_had_some: bool = False
    is_overdue: bool = False


class Pulled:
    def __init__(self, source: Source, carrier: Carrier) -> None:
        self._source, self._carrier = source, carrier
        self._waiting: list[_Request] = []
        self._last_use = 0
        self._idle = Timer(carrier, self._retire_if_idle)
        self._watch_idleness()

    def is_open(self) -> bool:
        return bool(self._waiting)

    def follow_interest(self) -> None:
        """A request whose sender has gone is noticed only when the requests are next looked at."""

    def send(self, message: Publish, cause: int) -> bool:
        """Those who wait take turns."""
        self._drop_abandoned()
        if not self._waiting:
            return False
        request = self._waiting.pop(0)
        request.wanted -= 1
        request.has_had_some = True
        if request.wanted > 0:
            self._waiting.append(request)
            if request.heartbeat:
                request.heartbeat.start(request.heartbeat_interval)
        self._last_use = self._carrier.wall_ns()
        self._carrier.send(request.inbox, message, cause)
        return True

    def rest(self, *, is_drained: bool) -> None:
        for request in list(self._waiting):
            if is_drained and request.is_impatient and request.has_had_some:
                self._time_out(request)
        self._drop_abandoned()

    def _drop_abandoned(self) -> None:
        for request in [each for each in self._waiting if each.is_overdue]:
            self._time_out(request)
        self._waiting = [request for request in self._waiting if self._carrier.has_interest(request.inbox)]

    def pull(self, inbox: str, body: bytes) -> None:
        asked = _read_request(body)
        if refusal := self._refusal(asked):
            self._tell(inbox, refusal)
            return
        request = _Request(inbox, asked.get("batch", 0), "no_wait" in asked, asked.get("idle_heartbeat", 0))
        self._waiting.append(request)
        self._last_use = self._carrier.wall_ns()
        if "expires" in asked:
            request.is_overdue = asked["expires"] < 0
            self._carrier.later(max(0, asked["expires"]) / SECOND, partial(self._expire, request))
        if request.heartbeat_interval > 0:
            request.heartbeat = Timer(self._carrier, partial(self._beat, request))
            request.heartbeat.start(request.heartbeat_interval)
        self._source.go_on()

    def _refusal(self, asked: Json) -> str | None:
        config = self._source.config
        interval = asked.get("idle_heartbeat", 0)
        if interval > 0 and 2 * interval > asked.get("expires", 0):
            return "400 Bad Request - heartbeat value too large"
        if 0 < config.get("max_batch", 0) < asked.get("batch", 0):
            return f"409 Exceeded MaxRequestBatch of {config['max_batch']}"
        self._drop_abandoned()
        if "no_wait" in asked:
            self._last_use = self._carrier.wall_ns()
            deliverable = self._source.deliverable()
            if not deliverable and "expires" not in asked:
                return "404 No Messages"
            if 0 < deliverable < sum(request.wanted for request in self._waiting):
                return "408 Requests Pending"
        if len(self._waiting) >= config["max_waiting"]:
            return "409 Exceeded MaxWaiting"
        return None

    def _beat(self, request: _Request) -> None:
        if request in self._waiting and request.heartbeat:
            self._carrier.send(request.inbox, heartbeat(self._source, request.inbox), 0)
            request.heartbeat.start(request.heartbeat_interval)
            self._source.go_on()

    def _expire(self, request: _Request) -> None:
        if request in self._waiting:
            self._time_out(request)
            self.rest(is_drained=True)
            self._source.go_on()

    def _time_out(self, request: _Request) -> None:
        self._waiting.remove(request)
        left = {"Nats-Pending-Messages": request.wanted, "Nats-Pending-Bytes": 0}
        self._tell(request.inbox, "408 Request Timeout", left)

    def _tell(self, inbox: str, line: str, headers: Json | None = None) -> None:
        self._carrier.send(inbox, status(inbox, line, headers), 0)

    def note_ack(self) -> None:
        self._last_use = self._carrier.wall_ns()

    def note_update(self, old: Json) -> None:
        if old.get("inactive_threshold") != self._source.config.get("inactive_threshold"):
            self._watch_idleness()

    def _watch_idleness(self, elapsed: int = 0) -> None:
        if threshold := self._source.config.get("inactive_threshold"):
            self._idle.start(threshold + _IDLE_GRACE - elapsed)
        else:
            self._idle.stop()

    def _retire_if_idle(self) -> None:
        elapsed = self._carrier.wall_ns() - self._last_use
        self._drop_abandoned()
        if elapsed <= self._source.config["inactive_threshold"]:
            self._watch_idleness(elapsed)
        elif self._waiting:
            self._watch_idleness()
        else:
            self._source.retire()

    def close(self) -> None:
        self._idle.stop()
        while self._waiting:
            self._tell(self._waiting.pop(0).inbox, "409 Consumer Deleted")

    def info(self) -> Json:
        self._drop_abandoned()
        return {"num_waiting": len(self._waiting)}


def _read_request(body: bytes) -> Json:
    """Whatever is neither a JSON object nor a number asks for one message."""
    body = body.strip()
    if not body.startswith(b"{"):
        return {"batch": int(body) if re.fullmatch(rb"[+-]?\d{1,18}", body) else 1}
    try:
        return fields.read(fields.parse(body), _KINDS, "{} in a pull request")
    except ApiError:
        raise Unsupported("an answer to a pull request whose JSON is invalid") from None
