"""Calls the JetStream API, and creates the streams and buckets that a contract declares."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

from ...contract import did_you_mean
from ...contract.keys.bus import Bus
from ...errors import CannotTell, FleetFailure
from ...history.record import History
from .protocol.subjects import overlap
from .protocol.wire import Publish
from .real import client
from .real.broker import RealBroker

Json = dict[str, Any]
Ask = Callable[[str, Json | None], Json]
"""Takes a call of the API, without its prefix, and its body. Returns the answer."""
NO_SUCH_STREAM, NO_SUCH_MESSAGE = 10059, 10037
_NOT_YET = {10005, 10008, 10023, 10040, 10118}
"""No peers, no leader, no resources, not a member, offline: what a cluster says while it elects."""
_CLASHES = {10058, 10065}
"""The name is in use with other settings; the subjects are another stream's."""
_ONE_TRY = 2.0
"""A request that finds no leader is not answered at all."""


def ask(broker: RealBroker, call: str, body: Json | None = None) -> Json:
    """A real broker's answer, once there is a leader to give it."""
    passing: list[str] = []

    def attempt() -> Json | None:
        message = Publish(f"$JS.API.{call}", client.new_inbox(), b"", json.dumps(body).encode() if body else b"")
        try:
            answer: Json = json.loads(client.request(broker.client_port, message, _ONE_TRY).payload or "{}")
        except OSError as error:
            passing.append(str(error))
            return None
        if answer.get("error", {}).get("err_code") in _NOT_YET:
            passing.append(answer["error"]["description"])
            return None
        return answer

    try:
        return broker.wait_for(f"answer $JS.API.{call}", attempt)
    except CannotTell as error:
        raise CannotTell(f"{error} ({passing[-1] if passing else 'no responders'})") from None


def result_of(api: Ask, call: str, body: Json | None = None, *, expected: int = 0) -> Json | None:
    """`None` for the error with the code `expected`."""
    answer = api(call, body)
    if "error" not in answer:
        return answer
    if answer["error"].get("err_code") == expected:
        return None
    raise CannotTell(f"JetStream refused {call}: {answer['error']['description']}")


def create_declared(api: Ask, bus: Bus) -> None:
    """One that is there already stays as it is, since an agent may have changed it."""
    declared = [each.settings for each in (*bus.streams.values(), *bus.buckets)]
    for (key, config), settings in zip(_configs(bus), declared, strict=True):
        try:
            if not result_of(api, f"STREAM.INFO.{config['name']}", expected=NO_SUCH_STREAM):
                made = result_of(api, f"STREAM.CREATE.{config['name']}", config) or {}
                _require_taken(settings, made["config"])
        except CannotTell as error:
            raise CannotTell(f"{key}: {error}") from None


def _require_taken(settings: Json, made: Json) -> None:
    """A server may pass over a setting that it does not know. It also leaves those that are off out of its answer."""
    for name, value in settings.items():
        if value and name not in made:
            raise CannotTell(f'this nats-server has no setting "{name}"; {did_you_mean(name, made)}')


def _configs(bus: Bus) -> Iterator[tuple[str, Json]]:
    """To create a stream again is no error if every setting is the same, so these are nats-py's defaults."""
    for name, stream in bus.streams.items():
        own = {"name": name, "subjects": stream.subjects, "num_replicas": stream.replicas}
        yield f"bus.streams.{name}", stream.settings | own
    for index, bucket in enumerate(bus.buckets):
        own = {"name": f"KV_{bucket.name}", "subjects": [f"$KV.{bucket.name}.>"], "num_replicas": bucket.replicas}
        usual: Json = {"discard": "new", "allow_rollup_hdrs": True, "deny_delete": True, "allow_msg_ttl": True}
        usual["max_msgs_per_subject"] = bucket.history
        yield f"bus.buckets[{index}]", usual | bucket.settings | own


@contextmanager
def declared_streams_excuse(bus: Bus, history: History) -> Iterator[None]:
    """An agent that fails to start because a stream of the contract's stands in its way is not at fault."""
    try:
        yield
    except FleetFailure as failure:
        if clash := _clash(bus, history):
            raise CannotTell(f"{clash}\n{failure}") from None
        raise


def _clash(bus: Bus, history: History) -> str | None:
    answers = {delivery.subject: delivery.json() for delivery in history.delivered}
    for request in history.published:
        match request.subject.split(".")[-3:-1], request.json(), answers.get(request.reply):
            case ["STREAM", "CREATE"], dict(asked), {"error": {"err_code": int(code)}} if code in _CLASHES:
                if key := _in_the_way(bus, asked):
                    return (
                        f"{request.instance} could not create its stream, because {key} had made one with other "
                        f"settings. Leave that out, or give it what the agent asks for: {json.dumps(asked)}"
                    )
    return None


def _in_the_way(bus: Bus, asked: Json) -> str | None:
    for key, config in _configs(bus):
        pairs = product(config["subjects"], asked.get("subjects") or ())
        if config["name"] == asked.get("name") or any(overlap(ours, theirs) for ours, theirs in pairs):
            return key
    return None
