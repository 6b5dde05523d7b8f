"""Checks that the handlers form a graph whose outcomes can be predicted."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import combinations

from ..bus.nats.protocol import subjects
from ..contract.keys.fleet import Contract
from ..contract.keys.signal import DIRECT, is_direct
from ..contract.problems import Problem, did_you_mean
from .branch_checks import check_branches
from .flow import Handler, flow_of, reaches
from .handler import Product


def check_inputs(contract: Contract) -> Iterator[Problem]:
    """Checks that only make sense when no part of the graph was cut out for another mistake."""
    flow = flow_of(contract)
    for handler in flow.handlers:
        yield from _inputs(contract, handler)
    for kind in contract.types:
        if kind not in flow.types:
            yield Problem(("types", kind), f'no handler has the type "{kind}"; {did_you_mean(kind, flow.types)}')
    for name, signal in contract.all_signals.items():
        subject = None if contract.earlier_of[name or ""] else signal.subject
        is_served = signal.request and subjects.any_covers(flow.served, signal.channel)
        if (
            subject
            and not flow.listeners[subject]
            and not is_served
            and (not name or subject != contract.signal.subject)
        ):
            heard = [pattern for handler in flow.handlers for pattern in handler.consumes]
            where = ("signals", name, "subject") if name else ("signal", "subject")
            yield Problem(where, f'no agent consumes "{subject}"; {did_you_mean(subject, heard)}')
        elif subject and not signal.request and any(h.serves and h.takes(subject) for h in flow.handlers):
            yield Problem(
                ("signals", name) if name else ("signal",), f'an agent serves "{subject}"; wanted request: true'
            )
    for join in flow.joins_of_sources:
        if later := sorted(h.agent for h in flow.downstream(join) if h.window or h.remembers):
            message = f"its inputs share no source, so its output has no one origin, which {later[0]} would need"
            yield Problem((*join.where, _remembering_key(join)), message)
    yield from check_branches(contract)
    if not (contract.signal.is_answered or contract.stubs or any(handler.has_effect for handler in flow.handlers)):
        yield Problem(("agents",), "there is nothing to assert; wanted a handler with produces, stores or a window")


def _inputs(contract: Contract, handler: Handler) -> Iterator[Problem]:
    flow = flow_of(contract)
    for index, pattern in enumerate(handler.consumes):
        where = (*handler.where, "consumes", index)
        if is_direct(pattern):
            continue
        if partly := [s for s in flow.subjects if subjects.overlap(pattern, s) and not reaches(s, pattern)]:
            message = f'"{pattern}" takes only some of "{partly[0]}", so what it gets cannot be predicted'
            yield Problem(where, f"{message}; wanted a pattern that takes all of it, or each subject by name")
        elif any(reaches(subject, pattern) for subject in flow.subjects):
            continue
        elif pattern == DIRECT:
            yield Problem(where, f'no signal goes to {handler.agent}; wanted one with "agent: {handler.agent}"')
        else:
            others = [subject for subject in flow.subjects if subject not in handler.produces]
            yield Problem(where, f'nothing produces "{pattern}"; {did_you_mean(pattern, others)}')


def check_graph(contract: Contract) -> Iterator[Problem]:
    yield from _cycles(contract)
    yield from _correlator(contract)
    for handler in flow_of(contract).handlers:
        yield from _subjects(contract, handler)


def _cycles(contract: Contract) -> Iterator[Problem]:
    flow = flow_of(contract)
    unlimited = [handler for handler in flow.handlers if handler.keys.limit is None]
    try:
        TopologicalSorter({handler: flow.followers(handler) for handler in unlimited}).prepare()
    except CycleError as error:
        ring = error.args[1][::-1]
        path = " -> ".join(handler.agent for handler in ring)
        message = f"a cycle between handlers: {path}; wanted a flow that ends, or a limit on one of them"
        yield Problem((*ring[0].where, "produces" if ring[0].keys.produces else "needs"), message)


def _correlator(contract: Contract) -> Iterator[Problem]:
    flow = flow_of(contract)
    first = flow.correlator
    if first is None:
        return
    for other in flow.handlers:
        if other.window and other is not first:
            yield Problem((*other.where, "window"), f"a second correlator; {first.agent} is one, and one is the most")
    agent, where = contract.agents[first.agent], ("agents", first.agent)
    if agent.instances != (1,):
        yield Problem((*where, "instances"), f"got {list(agent.instances)}, wanted [1]: the correlator runs once")
    if agent.stand_in:
        yield Problem((*where, "stand_in"), "the correlator cannot be a stand-in: its decisions are what is tested")
    downstream = flow.downstream(first)
    for handler in flow.handlers:
        if handler.remembers and (handler is first or handler in downstream):
            key = _remembering_key(handler)
            wanted = f'got "{handler.trigger}", wanted each' if key == "trigger" else f"wanted no {key}"
            message = f"{wanted}: in and after the correlator, messages have no one origin"
            yield Problem((*handler.where, key), message)


def _remembering_key(handler: Handler) -> str:
    return "trigger" if handler.trigger != "each" else "after" if handler.keys.after else "limit"


def _subjects(contract: Contract, handler: Handler) -> Iterator[Problem]:
    where = (*handler.where, "consumes")
    for one, other in combinations(handler.consumes, 2):
        if subjects.overlap(one, other) and not is_direct(one + other):
            yield Problem(where, f'"{one}" and "{other}" overlap, so one message would count twice; wanted one of them')
    for index, pattern in enumerate(handler.consumes):
        if handler.trigger == "all" and subjects.has_wildcard(pattern) and pattern not in flow_of(contract).subjects:
            yield Problem((*where, index), f'the wildcard "{pattern}" under trigger all; wanted each subject by name')
    yield from _outputs(contract, handler)


def _outputs(contract: Contract, handler: Handler) -> Iterator[Problem]:
    for index, product in enumerate(handler.products):
        subject, earlier = product.subject, handler.products[:index]
        if any(_meaning(other) == _meaning(product) for other in earlier):
            yield Problem(product.where, f'"{subject}" is listed twice; wanted each subject once, or "times: 2"')
        elif twins := [o.subject for o in earlier if o.subject != subject and subjects.overlap(subject, o.subject)]:
            yield Problem(
                product.where, f'"{subject}" and "{twins[0]}" overlap, so their messages cannot be told apart'
            )
    places = [(product.where, product.subject) for product in handler.products]
    places += [((*handler.where, "on_error", index), subject) for index, subject in enumerate(handler.keys.on_error)]
    servers = [other for other in flow_of(contract).handlers if other.serves]
    for where, subject in places:
        if subjects.any_covers(contract.bus.ignore, subject):
            yield Problem(where, f'"{subject}" falls under bus.ignore and would never be counted; narrow bus.ignore')
        elif asked := [server.agent for server in servers if subjects.overlap(subject, str(server.serves))]:
            yield Problem(where, f'{asked[0]} serves "{subject}"; wanted "needs: {asked[0]}" for a request')


def _meaning(product: Product) -> tuple[object, ...]:
    return product.subject, product.type, product.fuses_as, product.branch
