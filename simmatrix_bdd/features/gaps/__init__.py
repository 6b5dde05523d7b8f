"""What no generated scenario can check, known from the contract alone."""

from collections.abc import Iterator
from contextlib import suppress

from ...contract import Contract
from ...contract.keys.signal import is_direct
from ...contract.keys.stores import JOINED
from ...errors import CannotTell
from ...faults.catalog import CHAOS_FAULTS
from ...plurals import first_few
from ...predict.flow import flow_of
from ...stores.columns import store_has_column
from ..chaos import struck_by
from .branches import branch_gaps


def gaps(contract: Contract) -> list[str]:
    if not contract.has_flow:
        return list(_without_a_flow(contract))
    return [
        *_values(contract),
        *_unseen_work(contract),
        *branch_gaps(contract),
        *_open_answers(contract),
        *_unread_stores(contract),
        *_unused_faults(contract),
        *_chance(contract),
        *_pending(contract),
    ]


def _without_a_flow(contract: Contract) -> Iterator[str]:
    yield "with no flow, nothing is counted and no agent is left down; `simmatrix discover` writes one, for the matrix"
    if not contract.promises.all and not any(map(contract.claims_of, contract.agents)):
        yield "values went unchecked, until the contract has promises or survives"
    if idle := [key for key in ("faults", "exceptions", "pending") if getattr(contract, key)]:
        yield f"these keys have no effect without a flow: {', '.join(idle)}"


def _values(contract: Contract) -> Iterator[str]:
    if not contract.promises.all and not any(map(contract.claims_of, contract.agents)):
        yield "values went unchecked: messages and rows are only counted, until the contract has promises or survives"


def _unseen_work(contract: Contract) -> Iterator[str]:
    flow = flow_of(contract)
    needed = set(flow.needed)
    needed |= {signal.agent for signal in contract.all_signals.values() if signal.agent}
    needed |= {server.agent for server in flow.servers if any(map(server.takes, flow.signal_subjects))}
    needed |= flow.bystanders
    counted = {name for name, stub in contract.stubs.items() if stub.is_counted}
    unseen = []
    for name, handlers in flow.handlers_of.items():
        idle = [handler for handler in handlers if not handler.has_effect and not counted.intersection(handler.needs)]
        idle = [handler for handler in idle if not all(map(is_direct, handler.consumes))]
        if len(idle) == len(handlers) and name not in needed:
            unseen.append(name)
        else:
            unseen += [f"{name} (on {', '.join(handler.consumes)})" for handler in idle]
    if unseen:
        verb = "have" if unseen[1:] else "has"
        yield f"{first_few(unseen)} {verb} no effect that we can check: nothing that is published, stored or asked for"


def _open_answers(contract: Contract) -> Iterator[str]:
    flow = flow_of(contract)
    answered = [signal.channel for signal in contract.all_signals.values() if signal.is_answered]
    takers = [each for each in (*flow.handlers, *flow.servers) if any(map(each.takes, answered))]
    needs = dict.fromkeys(name for taker in takers for name in taker.needs if name in contract.fallible)
    if needs:
        yield f"the answer to a signal is not checked while {' or '.join(needs)} is down"


def _unread_stores(contract: Contract) -> Iterator[str]:
    named = [store for store in contract.stores.values() if store.is_named or not store.speaks_sql]
    if unread := [store.name for store in named if not set(store.query_names).intersection(JOINED)]:
        stores_named = first_few(unread)
        yield f"no generated step counts what is in {stores_named}: that takes a records, entities or evidence query"
    for query, column in (("records", "root"), ("records", "parent"), ("evidence", "sensor")):
        stores = contract.stores_with(query)
        with suppress(CannotTell):  # `generate` says why
            without = [s.name for s in stores if stores[1:] and not store_has_column(contract, s, query, column)]
            if 0 < len(without) < len(stores):
                lacking = first_few(without)
                yield f'"{column}" is not checked in any store, since {query} has no such column in {lacking}'


def _unused_faults(contract: Contract) -> Iterator[str]:
    unused = [fault for fault in dict.fromkeys(contract.faults) if not any(struck_by(contract, fault))]
    if unused:
        yield f"these listed faults gave no scenario, since no agent can be struck by them: {', '.join(unused)}"
    taker = contract.signal.agent
    if taker and contract.agents[taker].can_fail:
        mid_signal = [fault for fault in dict.fromkeys(contract.faults) if CHAOS_FAULTS[fault].sends_signal]
        if untried := [fault for fault in mid_signal if not CHAOS_FAULTS[fault].suits(contract, taker)]:
            yield f"no scenario tries {' or '.join(untried)} on {taker}: off the bus, we cannot see it begin a signal"
    durable = [name for name, agent in contract.agents.items() if agent.durable and agent.can_fail]
    for fault in dict.fromkeys(contract.faults):
        claim = CHAOS_FAULTS[fault].claim_for_durable
        if claim and (spared := [name for name in durable if claim not in contract.claims_of(name)]):
            yield f"no scenario tries {fault} on a durable agent: {first_few(spared)}. `survives: [{claim}]` would"


def _chance(contract: Contract) -> Iterator[str]:
    if contract.bus.jetstream and contract.topology and len(contract.agents) > 1:
        yield "no scenario cuts a host off: with JetStream, the outcome depends on which brokers lead the streams"
    if joins := [name for name in flow_of(contract).split_joins if max(contract.agents[name].instances) > 1]:
        yield (
            f"cases in which several instances of {first_few(joins)} split the inputs of one origin have no scenario: "
            "the outcome is chance, unless they share what they have heard (shared_state: true)"
        )


def _pending(contract: Contract) -> Iterator[str]:
    if contract.pending:
        cases = [f"{' and '.join(entry.down) or 'none'} down" for entry in contract.pending]
        yield f"pending in the contract, and so not held against the fleet: {first_few(cases)}"
