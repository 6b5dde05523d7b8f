"""Tells a backend how to run each instance."""

import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..backends.base import Launch
from ..bus.nats import stand_in_terms
from ..contract import BackendName, Contract
from ..predict.flow import Handler, flow_of
from ..scenario.case import agent_of


def make_launch(
    contract: Contract, backend: BackendName, instance: str, host: int, reserve: Callable[[int], int]
) -> Launch:
    """`reserve(n)` sets n values of `seq` aside and returns the first."""
    name = agent_of(instance)
    key = contract.program(name, backend)
    if key == "stand_in":
        return Launch(
            instance,
            name,
            host,
            contract,
            stand_in_terms.MAIN,
            stand_in=partial(_script, contract, backend, name, reserve),
        )
    return Launch(instance, name, host, contract, **{str(key): getattr(contract.agents[name], str(key))})


def _script(
    contract: Contract, backend: BackendName, name: str, reserve: Callable[[int], int], values: Mapping[str, Any]
) -> dict[str, str]:
    flow = flow_of(contract)
    agent = contract.agents[name]
    assert agent.stand_in

    def part(handler: Handler) -> dict[str, Any]:
        """Nothing that a stand-in plays is an expression."""
        keys, products = handler.keys, [product for product in handler.products if product.when]
        sent = [(product.is_fallback, [product.subject] * int(product.times)) for product in products]
        return {
            "consumes": handler.consumes,
            "serves": handler.serves,
            "acts": keys.when,
            "trigger": handler.trigger,
            "after": keys.after,
            "limit": keys.limit,
            "needs": [re.sub(r"[*>]", "any", server.serves or "") for server in flow.asked_by(handler)],
            "produces": [subject for is_fallback, some in sent if not is_fallback for subject in some],
            "otherwise": [subject for is_fallback, some in sent if is_fallback for subject in some],
        }

    plain_servers = [each for each in flow.servers if each.agent == name and each not in flow.handlers]
    script = {
        "values": {key: value for key, value in values.items() if key != "env"},
        "payload": agent.stand_in.payload,
        "origin": agent.stand_in.origin,
        "drops": agent.stand_in.drops,
        "seq": reserve(stand_in_terms.SEQ_BLOCK),
        "patience": contract.bus.timeout / 3,
        "all_played": all(contract.program(other, backend) == "stand_in" for other in contract.agents),
        "queue": agent.queue,
        "shared_state": agent.shared_state,
        "durable": agent.durable,
        "handlers": [part(handler) for handler in (*flow.handlers_of[name], *plain_servers)],
        "overhears": agent.consumes if agent.bystander else (),
    }
    return {stand_in_terms.SCRIPT: json.dumps(script)}
