"""Sets up the in-memory JetStream for a case."""

import json
from functools import partial

from ....bus.nats.jetstream import Json, create_declared
from ....bus.nats.memory.brokers import Brokers
from ....bus.nats.memory.jetstream.base import Unsupported
from ....bus.nats.memory.jetstream.service import JetStream
from ....contract.keys.bus import Bus
from ....errors import CannotTell

_SMALLEST_CLUSTER = 3


def refusal(who: str, feature: str) -> CannotTell:
    return CannotTell(f"{who} needs what the in-memory JetStream does not have: {feature}. Use @process")


def open_jetstream(brokers: Brokers, bus: Bus, hosts: int, refusals: list[CannotTell]) -> None:
    if bus.jetstream:
        size = max(hosts, bus.fewest_brokers)
        size = max(size, _SMALLEST_CLUSTER) if size > 1 else size
        brokers.jetstream = JetStream(brokers, size, lambda who, feature: refusals.append(refusal(who, feature)))
        create_declared(partial(ask, brokers), bus)


def ask(brokers: Brokers, call: str, body: Json | None) -> Json:
    assert brokers.jetstream
    try:
        return brokers.jetstream.api.answer(call, json.dumps(body).encode() if body else b"")
    except Unsupported as feature:
        raise refusal("it", str(feature)) from None
