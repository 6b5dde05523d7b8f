"""Explains a wrong count: which agent went wrong first, and what it wrote."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from ..contract.keys.signal import is_direct
from ..contract.problems import dotted
from ..errors import CannotTell, FleetFailure
from ..history.output.text import last_output
from ..history.output.tracebacks import tracebacks_in
from ..history.snapshot import Snapshot
from ..plurals import counted
from ..predict.flow import Handler, flow_of
from ..predict.oracle import Outcome
from ..scenario.case import agent_of
from .advice import UPDATE, as_value, change_of, change_of_produces, if_code_is_right
from .counts import unchecked_types
from .verdicts import check_counts


def diagnose(snapshot: Snapshot, expected: Outcome, outputs: Mapping[str, str], *, under_faults: bool) -> Iterator[str]:
    flow = flow_of(snapshot.contract)
    if expected.exception:
        yield f"These steps are an exception of the contract: {expected.exception.reason}"
        return
    try:
        records = snapshot.rows("records") if "records" in snapshot.tables else []
    except CannotTell:
        return
    stored = Counter(str(row["type"]) for row in records)
    sent = Counter(message.channel for message in snapshot.messages)
    astray = [handler for handler in flow.handlers if _is_astray(handler, snapshot, expected, sent, stored)]
    victims = {
        later for handler in astray for later in flow.downstream(handler) if handler not in flow.downstream(later)
    }
    suspects = [handler for handler in astray if handler not in victims]
    if not suspects and not under_faults:
        try:
            check_counts(snapshot, expected)
        except (FleetFailure, CannotTell):
            suspects = [flow.correlator] if flow.correlator else []
        else:
            yield "Messages, records and evidence are counted as the contract predicts."
    for handler in suspects[:4]:
        output = "".join(text for instance, text in outputs.items() if agent_of(instance) == handler.agent)
        yield f"{_account(handler, snapshot, stored)} {last_output(output)}"
        is_undisturbed = snapshot.is_whole and not any(tracebacks_in(output))
        changes = list(_changes(handler, snapshot, expected, stored) if is_undisturbed else _needs(handler, snapshot))
        if changes and not under_faults:
            yield f"{if_code_is_right(', and '.join(changes))} {UPDATE}"
    if flow.correlator:
        yield from _missed_window(flow.correlator, snapshot)


def _is_astray(
    handler: Handler, snapshot: Snapshot, expected: Outcome, sent: Counter[str], stored: Counter[str]
) -> bool:
    if any(sent[subject] != expected.subjects[subject] for subject in handler.produces):
        return True
    accepted = bool(snapshot.answer and snapshot.answer.accepted)
    if expected.accepted not in (None, accepted) and handler.takes(snapshot.signals[-1].channel):
        return True
    taken = Counter(call.exchange.stub for call in snapshot.calls)
    for name in handler.needs:
        is_counted = name in snapshot.contract.stubs and snapshot.contract.stubs[name].is_counted
        if is_counted and not 0 <= taken[name] - expected.calls[name] <= expected.possible_calls[name]:
            return True
    if not handler.has_effect:
        return snapshot.sink_deliveries()[handler.type] != expected.delivered[handler.type]
    is_checked = handler.stores and handler.type not in unchecked_types(snapshot)
    return is_checked and stored[handler.type] != expected.stored[handler.type]


def _account(handler: Handler, snapshot: Snapshot, stored: Counter[str]) -> str:
    name = handler.agent
    got = Counter(d.channel for d in snapshot.deliveries if agent_of(d.instance) == name and handler.hears(d.channel))
    sent = Counter(m.channel for m in snapshot.messages if agent_of(m.instance) == name)
    parts = [f"got {counted(got.total(), 'message')} on {', '.join(got or handler.consumes)}"]
    if handler.serves:
        parts = [f"serves {handler.serves}"]
    elif all(map(is_direct, handler.consumes)):
        parts = [f"got {counted(got.total(), 'signal')}"]
    if handler.produces:
        apart = [(subject,) for subject in handler.produces] if handler.has_branches else [handler.produces]
        counts = [f"{sum(sent[s] for s in some) or 'none'} on {', '.join(some)}" for some in apart]
        parts.append(f"published {', '.join(counts)}")
    if handler.stores:
        parts.append(f"stored {stored[handler.type] or 'none'}")
    return f"{name} {', '.join(parts[:-1])} and {parts[-1]}." if parts[1:] else f"{name} {parts[0]}."


def _changes(handler: Handler, snapshot: Snapshot, expected: Outcome, stored: Counter[str]) -> Iterator[str]:
    """What would make the contract say what the handler did. One signal does not show what a count should be."""
    if not (handler.serves or any(handler.hears(each.channel) for each in snapshot.deliveries)):
        return
    sent = Counter(message.channel for message in snapshot.messages)
    own = {message.channel for message in snapshot.messages if agent_of(message.instance) == handler.agent}
    wrong = [
        entry.subject for entry in handler.keys.produces if sent[entry.subject] != expected.subjects[entry.subject]
    ]
    if gone := [subject for subject in wrong if subject not in own]:
        yield change_of_produces(handler, gone) + (", or give it a when" if snapshot.contract.signals else "")
    if miscounted := [subject for subject in wrong if subject in own]:
        yield f"change the times or the when of {as_value(miscounted)} in {dotted((*handler.where, 'produces'))}"
    is_checked = handler.stores and handler.type not in unchecked_types(snapshot)
    if is_checked and stored[handler.type] != expected.stored[handler.type]:
        yield f"change {dotted((*handler.where, 'stores'))}"


def _needs(handler: Handler, snapshot: Snapshot) -> Iterator[str]:
    """A request that the contract gives only to another handler of the agent is no drift, until its server is down."""
    flow = flow_of(snapshot.contract)
    own = {d.id for d in snapshot.deliveries if agent_of(d.instance) == handler.agent and handler.hears(d.channel)}
    takers = [h for h in flow.handlers_of[handler.agent] if set(h.consumes) & set(handler.consumes)]
    asked = {request.subject for request in snapshot.requests if request.cause in own}
    unsaid = [subject for subject in sorted(asked) if not any(flow.may_send(h, subject) for h in takers)]
    servers = [s for s in flow.servers if s.serves and any(map(s.takes, unsaid))]
    if new := [str(s.serves) if flow.agents[s.agent].served[1:] else s.agent for s in servers]:
        yield change_of((*handler.where, "needs"), handler.keys.needs, new=new)


def _missed_window(correlator: Handler, snapshot: Snapshot) -> Iterator[str]:
    arrivals: dict[int | None, list[float]] = defaultdict(list)
    for delivery in snapshot.deliveries:
        if agent_of(delivery.instance) == correlator.agent and correlator.hears(delivery.channel) and delivery.signal:
            arrivals[delivery.signal].append(delivery.time)
    spread, window = max((max(times) - min(times) for times in arrivals.values()), default=0), snapshot.contract.window
    if spread > window:
        yield f"The inputs of {correlator.agent} were spread over {spread:.2f}s, wider than its window of {window:g}s."
