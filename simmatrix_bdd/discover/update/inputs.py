"""Brings what an agent consumes, serves and needs into line with what was seen."""

from collections.abc import Iterator

from ...bus.nats.protocol import subjects
from ...contract import Contract
from ...contract.keys.signal import DIRECT
from ..infer.agent_keys import consumed_by, need_name
from ..infer.findings import FleetFindings
from ..infer.found import Found
from ..observe.experiments import Need
from .written import WrittenHandler, items_of, put_items, takes


def update_inputs(findings: FleetFindings, name: str, written: list[WrittenHandler], found: list[Found]) -> None:
    """An input that no written handler fits is left to a new one."""
    stale = list(dict.fromkeys(_stale_entries(findings, name, written)))
    for each in found:
        if not (new := [c for c in each.rule.consumes if not _is_taken(c, written, stale)]):
            continue
        spelled = [e for e in consumed_by(findings, each) if any(takes(e, channel) for channel in new)]
        own = [handler for handler in written if handler.is_server == each.serves]
        if entry := _replaced_entry(own, stale, each):
            takers = [handler for handler in own if entry in handler.inputs]
        else:
            takers = [h for h in own if h.shares_input(each) and _likeness(h, each) and not h.is_server]
        for handler in takers:
            kept = [e for e in handler.inputs if not any(subjects.covers(wider, e) for wider in spelled)]
            place = kept.index(entry) if entry in kept else len(kept)
            _set_inputs(handler, [*kept[:place], *spelled, *(e for e in kept[place:] if e != entry)])
    for handler in written:
        _set_inputs(handler, [entry for entry in handler.inputs if entry not in stale])


def _set_inputs(handler: WrittenHandler, entries: list[str]) -> None:
    put_items(handler.keys, "serves" if handler.is_server else "consumes", entries)


def _is_taken(channel: str, written: list[WrittenHandler], stale: list[str]) -> bool:
    entries = [entry for handler in written for entry in handler.inputs if entry not in stale]
    return any(takes(entry, channel) or subjects.overlap(entry, channel) for entry in entries)


def _stale_entries(findings: FleetFindings, name: str, written: list[WrittenHandler]) -> Iterator[str]:
    """Those to which it does not subscribe, or not to all that is sent there."""
    survey = findings.survey
    patterns = [each.subject for each in survey.subscriptions[name]]
    sent = {subject for each in survey.rounds.values() for subject in each.subjects}
    for handler in written:
        for entry in handler.inputs:
            missed = [s for s in sent if subjects.covers(entry, s) and not subjects.any_covers(patterns, s)]
            is_heard = any(subjects.overlap(pattern, entry) for pattern in patterns)
            if entry != DIRECT and (not is_heard or (missed and not handler.is_server)):
                yield entry


def _replaced_entry(written: list[WrittenHandler], stale: list[str], found: Found) -> str | None:
    """The stale entry whose handler did most nearly what this one does."""
    candidates = [(_likeness(h, found), entry) for h in written for entry in h.inputs if entry in stale]
    likeness, entry = max(candidates, key=lambda candidate: candidate[0], default=(0, None))
    return entry if likeness or not found.is_idle else None


def _likeness(written: WrittenHandler, found: Found) -> int:
    handler = written.handler
    if found.is_idle:
        return int(not handler.has_effect and not handler.needs)
    shared = [any(subjects.overlap(channel, own) for own in handler.produces) for channel in found.produces]
    shared += [record.kind == handler.type for record in found.stores]
    return sum([*shared, *(need.name in handler.needs for need in found.needs), bool(handler.window)])


def update_needs(
    findings: FleetFindings, contract: Contract, written: list[WrittenHandler], found: list[Found]
) -> None:
    """A need on which no written handler's work depends is left to a new one."""
    for handler in written:
        seen = [need for turn in handler.all_turns() for need in findings.experiments.needs(turn)]
        kept: list[str] = []
        for entry in items_of(handler.keys, "needs"):
            if asked := [need for need in seen if is_named(need, entry)]:
                is_clear = entry != asked[0].name or all(need_name(findings, need) == entry for need in asked)
                kept += [entry] if is_clear else dict.fromkeys(need_name(findings, need) for need in asked)
            elif not handler.acting() or contract.is_called_at_its_port(entry):  # such a call cannot be seen
                kept.append(entry)
        put_items(handler.keys, "needs", kept)
    channels = {channel for each in found for channel in each.rule.consumes}
    for each in found:
        if not (new := unwritten_needs(written, each)):
            continue
        alike = [h for h in written if h.is_triggered_like(each, channels)]
        if not each.serves:
            has_work = each.produces or each.stores or each.window
            alike = [h for h in alike if h.acting() == each.active and bool(has_work) == h.handler.has_effect]
        for handler in sorted(alike, key=lambda handler: -_likeness(handler, each))[:1]:
            handler.has_new_need = not each.serves
            names = [need_name(findings, need) for need in new]
            put_items(handler.keys, "needs", [*items_of(handler.keys, "needs"), *names])
            if each.retries is not None:
                handler.keys["retries"] = each.retries
    for handler in written:
        if not items_of(handler.keys, "needs"):
            handler.keys.pop("otherwise", None)
            handler.keys.pop("retries", None)


def is_named(need: Need, entry: str) -> bool:
    return entry == need.name or bool(need.subject and subjects.overlap(entry, need.subject))


def has_need(handler: WrittenHandler, need: Need) -> bool:
    return any(is_named(need, entry) for entry in items_of(handler.keys, "needs"))


def unwritten_needs(written: list[WrittenHandler], found: Found) -> list[Need]:
    own = [handler for handler in written if handler.shares_input(found)]
    return [need for need in found.needs if not any(has_need(handler, need) for handler in own)]
