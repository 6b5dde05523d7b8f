"""One agent's findings as the keys of a contract."""

from typing import Any

from ...bus.nats.protocol import subjects
from ...bus.nats.protocol.subscription import Subscription
from ...contract.keys.signal import DIRECT, is_direct
from ..observe.experiments import Need
from ..writing import FALSE, Entry, inline, listed, mapping
from .expressions import condition, count_of
from .findings import FleetFindings
from .found import Found
from .rules import BySignal

_TRIGGERS = {
    "any": "one input was enough, and more added nothing",
    "all": "it acted only when every input came",
    "after": "it acted once, at that many inputs",
    "limit": "further inputs added nothing",
}
_RETRIES = {True: True, False: FALSE, None: None}
_BRANCH = "it differed between the signals"


def agent_entries(findings: FleetFindings, name: str) -> list[Entry]:
    if name in findings.bystanders:
        return [("bystander", True, "no signal led to it")]
    found = findings.handlers_of(name)
    entries: list[Entry]
    if len(found) == 1:
        entries = handler_entries(findings, found[0])
    elif found:
        entries = [
            ("handlers", [mapping(handler_entries(findings, each)) for each in found], "which input leads to what")
        ]
    else:
        needs = [need_name(findings, need) for need in findings.experiments.needs_without_input(name)]
        entries = [("needs", listed(needs), "it asked while it was answering")]
    consumed = [channel for handler in found if not handler.serves for channel in handler.rule.consumes]
    served = [channel for handler in found if handler.serves for channel in handler.rule.consumes]
    subscriptions = findings.survey.subscriptions[name]
    durable = durable_among(subscriptions, consumed)
    return [
        *entries,
        ("queue", has_queue(subscriptions, consumed or served), ""),
        ("durable", inline(durable) if isinstance(durable, list) else durable, "it reads through a JetStream consumer"),
    ]


def has_queue(subscriptions: list[Subscription], channels: list[str]) -> bool:
    shown = [s for s in subscriptions if any(subjects.covers(s.subject, c) for c in channels)]
    return bool(shown) and all(s.queue for s in shown)


def durable_among(subscriptions: list[Subscription], channels: list[str]) -> bool | list[str]:
    """The channels that are read through JetStream, unless that is all of them or none."""
    on_bus = [channel for channel in dict.fromkeys(channels) if not is_direct(channel)]
    durable = [c for c in on_bus if any(s.durable and subjects.covers(s.subject, c) for s in subscriptions)]
    return durable if 0 < len(durable) < len(on_bus) else bool(durable)


def handler_entries(findings: FleetFindings, found: Found) -> list[Entry]:
    contract, rule = findings.contract, found.rule
    reached = {signal for signal in found.reached if not findings.drops(found.agent, signal)}
    when = condition(contract, found.active, reached) if found.active and not found.is_idle else None
    produces = [_product(findings, found, channel, times, found.active) for channel, times in found.produces.items()]
    otherwise = [_product(findings, found, channel, times, set(times)) for channel, times in found.otherwise.items()]
    record, times = next(iter(found.stores.items()), (None, {}))
    stores = count_of(contract, {signal: times.get(signal, 0) for signal in found.active})
    why_stores = "it updates a row" if record and record.is_update else "the rows that it added"
    links = [inline(names) for names in findings.links] if found.window else []
    return [
        ("serves" if found.serves else "consumes", listed(consumed_by(findings, found)), ""),
        ("when", when, _BRANCH),
        ("needs", listed(need_name(findings, need) for need in found.needs), "it acted differently, or asked"),
        ("produces", listed(produces), _BRANCH if any(_is_guess(entry) for entry in produces) else ""),
        ("otherwise", listed(otherwise), "what it published with that down"),
        ("retries", _RETRIES[found.retries], "whether it acknowledged its input with that down"),
        ("on_error", listed(found.on_error), "what it published after a malformed message"),
        (
            "type",
            found.type != found.agent and found.type,
            "what its rows are called" if record and record.kind else "",
        ),
        ("stores", stores == 1 or stores, why_stores),
        ("trigger", rule.kind in ("any", "all") and rule.kind, _TRIGGERS.get(rule.kind, "")),
        (rule.kind, rule.numbers and count_of(contract, dict(rule.numbers)), _TRIGGERS.get(rule.kind, "")),
        ("window", found.window and f"{found.window:g}s", "it waited, then made one thing of its inputs"),
        ("links", links, "the pairs of inputs that made one entity"),
    ]


def consumed_by(findings: FleetFindings, found: Found) -> list[str]:
    """A subscription stands for its channels if the handler takes all of them."""
    channels = list(found.rule.consumes)
    every = {channel for handler in findings.handlers_of(found.agent) for channel in handler.rule.consumes}
    for pattern in dict.fromkeys(each.subject for each in findings.survey.subscriptions[found.agent]):
        under = {channel for channel in every if not is_direct(channel) and subjects.covers(pattern, channel)}
        if under and under.issubset(channels) and found.rule.kind != "all" and not found.serves:
            channels = list(dict.fromkeys(pattern if channel in under else channel for channel in channels))
    return [DIRECT if is_direct(channel) else channel for channel in channels]


def need_name(findings: FleetFindings, need: Need) -> str:
    serves_several = sum(other.name == need.name for other in findings.experiments.served()) > 1
    return need.subject if serves_several and need.subject else need.name


def _product(findings: FleetFindings, found: Found, channel: str, times: BySignal, among: set[str]) -> Any:
    counts = {signal: count for signal, count in times.items() if count}
    keys = {"subject": channel, "type": found.types.get(channel), "times": count_of(findings.contract, counts)}
    keys["when"] = condition(findings.contract, counts, among)
    written = {key: value for key, value in keys.items() if value not in (None, 1)}
    return inline(written) if len(written) > 1 else channel


def _is_guess(entry: Any) -> bool:
    return isinstance(entry, dict) and any(isinstance(entry.get(key), str) for key in ("when", "times"))
