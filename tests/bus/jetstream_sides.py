"""One client's talk with the in-memory JetStream and with a real one, in a form that can be compared."""

import base64
import json
import re
import time
from collections import defaultdict
from dataclasses import dataclass

from simmatrix_bdd.bus.nats.memory.jetstream.service import JetStream
from simmatrix_bdd.bus.nats.protocol.wire import Control, Deliver, Publish, Subscribe, Unsubscribe
from tests.bus.test_drawn_parity import USUAL, MemoryLine, RealLine
from tests.support.memory_brokers import let_pass, memory_brokers

ADVISORIES = "$JS.EVENT.ADVISORY"
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
_OWN_TO_A_SERVER = ("id", "leader", "api", "reserved_memory", "reserved_storage")
EXPIRE = b'-NAK {"delay": 1}'
"""Makes a delivery's wait run out at once, so that the examples reach the rules for a missed acknowledgement."""
_TIMER_ROUND = 0.03
"""A server looks at its waits 10 ms after a NAK with a delay. Often nothing shows that it has."""
_PATIENCE = 1.5
"""For the real server's background work. After that, the example is played again before it fails."""


@dataclass(frozen=True)
class Answer:
    """To the delivery with that index among those of a lane. Its reply subject differs between the sides."""

    lane: str
    index: int
    word: bytes


def call(subject, body=None, reply="reply"):
    payload = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
    return Publish(f"$JS.API.{subject}", reply, b"", payload)


def masked(value):
    """Without times and random ids. That they are there still counts."""
    if isinstance(value, dict):
        return {key: "..." if key in _OWN_TO_A_SERVER else masked(each) for key, each in value.items()}
    if isinstance(value, list):
        return [masked(each) for each in value]
    return _TIME.sub("TIME", value) if isinstance(value, str) else value


def comparable(frame):
    reply = frame.reply.split(".")
    if frame.reply.startswith("$JS.ACK."):
        reply[-2] = "TIME"
    payload = json.loads(frame.payload) if frame.payload.startswith(b"{") else frame.payload.decode()
    if isinstance(payload, dict) and "error" in payload:  # beside an error, a server sends zeros for some fields
        payload = {key: payload[key] for key in ("type", "error", "stream", "seq") if key in payload}
    if isinstance(payload, dict) and "hdrs" in payload.get("message", {}):
        payload["message"]["hdrs"] = base64.b64decode(payload["message"]["hdrs"]).decode()
    return masked([frame.subject, ".".join(reply), frame.headers.decode(), payload])


def lane_of(frame):
    """Each consumer sends from a thread of its own, so order counts only among the messages of one."""
    for subject in (frame.reply, frame.subject):
        if subject.startswith(("$JS.ACK.", "inbox.")):
            return " ".join([frame.sid, *subject.split(".")[2:4]])
    return frame.sid


class Side:
    def __init__(self, line):
        self.line = line
        self.deliveries = defaultdict(list)
        """By lane: the reply subjects."""
        self._got, self._state = defaultdict(list), {}
        self._send(
            Control("CONNECT", json.dumps(USUAL)),
            Subscribe("reply", "", "reply"),
            Subscribe("look", "", "look"),
        )

    def listen_to_advisories(self):
        self._send(*(Subscribe(f"{ADVISORIES}.{kind}.>", "", f"about-{kind}") for kind in ("STREAM", "CONSUMER")))

    def _send(self, *frames):
        for frame in self._exchange(*frames):
            if isinstance(frame, Deliver):
                self._got[lane_of(frame)].append(comparable(frame))
                if frame.reply.startswith("$JS.ACK."):
                    self.deliveries[lane_of(frame)].append(frame.reply)
            elif frame.verb != "INFO":
                self._got["protocol"].append(frame)

    def _exchange(self, *frames):
        return self.line.exchange(*frames)

    def act(self, step):
        self._got.clear()
        if isinstance(step, Answer):
            step = Publish(self.deliveries[step.lane][step.index], "reply", b"", step.word)
        self._send(step)

    def ask(self, *calls):
        self._send(*(call(each, reply="look") for each in calls))
        while len(self._got["look"]) < len(calls):
            self._send()
        return [answer[-1] for answer in self._got.pop("look")]

    def view(self):
        """All that has arrived since the last step, and the state of each stream and consumer."""
        state = self.ask("STREAM.LIST", "CONSUMER.LIST.S", "CONSUMER.LIST.T")
        # A server announces from several threads, so the order of advisories is chance.
        got = {sid: sorted(own, key=repr) if sid.startswith("about-") else list(own) for sid, own in self._got.items()}
        return {"got": got, "state": state}


class Simulated(Side):
    def __init__(self, flow):
        self.refusals = []
        self.brokers = memory_brokers(flow)
        self.brokers.jetstream = JetStream(self.brokers, 1, lambda _, feature: self.refusals.append(feature))
        super().__init__(MemoryLine(self.brokers, 1))
        self.listen_to_advisories()

    def _exchange(self, *frames):
        arrived = self.line.exchange(*frames)
        let_pass(self.brokers, _TIMER_ROUND)
        return arrived + self.line.exchange()


class Real(Side):
    def __init__(self, broker):
        super().__init__(RealLine(broker))
        (names,) = self.ask("STREAM.NAMES")
        self.ask(*(f"STREAM.DELETE.{name}" for name in names["streams"] or ()))
        self.listen_to_advisories()

    def act(self, step):
        super().act(step)
        if isinstance(step, Answer) and b"delay" in step.word:
            until = time.monotonic() + _TIMER_ROUND
            while time.monotonic() < until:
                self._send()

    def view_once_it_is(self, expected):
        """It works in the background, so it is given time to get there."""
        deadline = time.monotonic() + _PATIENCE
        while (found := self.view()) != expected and time.monotonic() < deadline:
            pass
        return found

    def close(self, sids):
        """The next example must not find these subscriptions, and a server notices a closed socket only later."""
        self._send(*(Unsubscribe(sid) for sid in (*sids, "reply", "look", "about-STREAM", "about-CONSUMER")))
        self.line.close()


def differences(ours, real, path=""):
    if isinstance(ours, list) and isinstance(real, list) and len(ours) == len(real):
        ours, real = dict(enumerate(ours)), dict(enumerate(real))
    if isinstance(ours, dict) and isinstance(real, dict):
        keys = dict.fromkeys([*ours, *real])
        return [each for key in keys for each in differences(ours.get(key), real.get(key), f"{path}/{key}")]
    return [] if ours == real else [f"{path}: simulated {ours!r}, real {real!r}"]
