"""The facts about a contract that a report needs. They are stored with the results."""

from collections import Counter
from typing import Any

from ..contract import Contract
from ..features.gaps import gaps
from ..predict.flow import flow_of
from ..predict.oracle import Outcome, predict
from ..predict.rows import Rows
from ..scenario.case import CaseBuilder
from ..scenario.events import SIGNAL, SendSignal


def describe_fleet(contract: Contract) -> dict[str, Any]:
    flow = flow_of(contract)
    flows = [(h.agent, later.agent) for h in flow.handlers for later in flow.followers(h) if not later.serves]
    healthy = predict(contract, CaseBuilder(contract).then(SIGNAL).build())[-1]
    every_healthy = _after_every_signal(contract, []) if contract.opening_signals else healthy
    agents = {}
    for name, agent in contract.agents.items():
        without = predict(contract, CaseBuilder(contract).take_down([name]).then(SIGNAL).build())[-1]
        every_without = _after_every_signal(contract, [name]) if contract.opening_signals else without
        evidence = _evidence(healthy) - _evidence(without) if without.made else {}
        agents[name] = {
            "description": agent.description,
            "instances": agent.instances[0],
            "can_fail": agent.can_fail,
            "durable": bool(agent.durable),
            "survives": list(contract.claims_of(name)),
            "feeds": list(dict.fromkeys(to for sender, to in flows if sender == name != to)),
            "needs": list(flow.needs_of[name]) if contract.has_flow else [],
            "loses_entity": bool(healthy.entities and not without.entities),
            "entities": [healthy.entities, without.entities],
            "publishes_instead": list(every_without.published - every_healthy.published),
            "exception": without.exception.reason if without.exception else None,
            "loses_evidence": list(evidence),
            "loses_records": list(every_healthy.stored - every_without.stored),
            "loses_messages": list(every_healthy.published - every_without.published),
        }
    return {
        "name": contract.fleet,
        "description": contract.description,
        "rows": Rows(contract).total if contract.has_flow else 0,
        "sources": list(dict.fromkeys(handler.agent for handler in flow.sources)),
        "agents": agents,
        "types": {name: keys.description for name, keys in contract.types.items() if keys.description},
        "stubs": list(contract.stubs),
        "promises": list(contract.promises.all),
        "sometimes": list(contract.promises.sometimes),
        "gaps": gaps(contract),
    }


def _after_every_signal(contract: Contract, down: list[str]) -> Outcome:
    """An agent may have work only for a named signal."""
    case = CaseBuilder(contract).take_down(down).then(SIGNAL, *map(SendSignal, contract.opening_signals)).build()
    return predict(contract, case)[-1]


def _evidence(outcome: Outcome) -> Counter[str]:
    return sum((entity.evidence for entity in outcome.made), Counter())
