"""The branches that no generated scenario takes or tells apart, and the cases that are left without one."""

from collections import defaultdict
from collections.abc import Iterator

from ...contract import Contract
from ...plurals import first_few
from ...predict.flow import Handler, flow_of
from ...predict.frontier import frontier
from ...predict.handler import Product
from ...predict.oracle import predict
from ...scenario.case import Case, CaseBuilder
from ...scenario.events import SendSignal


def branch_gaps(contract: Contract) -> Iterator[str]:
    yield from _untried(contract)
    yield from _never_short(contract)
    yield from _alike(contract)
    yield from _unordered_needs(contract)
    flow = flow_of(contract)
    for handler in flow.handlers:
        if handler.keys.retries is None and flow.may_retry(handler) and set(handler.needs) & set(contract.fallible):
            yield (
                f"nothing checks what the durable {handler.agent} does once {' or '.join(handler.needs)} is back: "
                "say retries: true if it then finishes its input, and retries: false if it has given up"
            )
    if contract.exceptions:
        cases = [
            " and ".join([*(f"{name} down" for name in entry.down), *filter(None, [entry.signal])])
            for entry in contract.exceptions
        ]
        yield f"left out are scenarios with several signals, or with more down, beside an exception: {first_few(cases)}"


def _untried(contract: Contract) -> Iterator[str]:
    flow = flow_of(contract)
    if not flow.has_branches and not any(handler.keys.on_error for handler in flow.handlers):
        return
    parts = {part for handler in flow.handlers for part in (handler, *handler.products)}
    taken: set[Handler | Product] = set()
    for case in frontier(contract):
        taken |= _asserted_in(contract, case)
        if taken >= parts:
            return
    untried = []
    for handler in flow.handlers:
        if handler not in taken:
            untried.append(f"{handler.agent} on {handler.serves or ', '.join(handler.consumes)}")
            continue
        for product in handler.products:
            if product not in taken:
                branch = f"{handler.agent} to {product.subject}"
                untried.append(f"{branch} (otherwise)" if product.is_fallback else branch)
    if untried:
        yield f"untried, since no signal takes this branch: {first_few(untried)}"


def _asserted_in(contract: Contract, case: Case) -> set[Handler | Product]:
    outcome = predict(contract, case)[-1]
    return set() if outcome.exception else outcome.taken


def _never_short(contract: Contract) -> Iterator[str]:
    """A join that triggers too early has the right counts, as long as all of its inputs come."""
    if joins := [handler.agent for handler in flow_of(contract).handlers if handler.keys.after not in (None, 1)]:
        yield f"`after` is only counted, so a join that triggers before its last input may pass: {first_few(joins)}"


def _alike(contract: Contract) -> Iterator[str]:
    types: dict[tuple[str, str], set[str]] = defaultdict(set)
    for handler in flow_of(contract).handlers:
        for product in handler.products if handler.has_branches else ():
            types[handler.agent, product.subject].add(product.type)
    if alike := [" and ".join(sorted(names)) for names in types.values() if len(names) > 1]:
        yield f"on the bus only the total is checked of types that share a sender and a subject: {first_few(alike)}"


def _unordered_needs(contract: Contract) -> Iterator[str]:
    flow = flow_of(contract)
    if not flow.has_doubtful_needs:
        return
    for name in flow.needed:
        cases = [
            CaseBuilder(contract).take_down([name]).then(SendSignal(each)) for each in ("", *contract.opening_signals)
        ]
        reasons = (predict(contract, case.build())[-1].chance for case in cases)
        if name in contract.fallible and (reason := next(filter(None, reasons), "")):
            yield f"cases with {name} down have no scenario where the outcome is chance: {reason}"
