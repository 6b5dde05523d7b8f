"""Words the end of a scenario's title: what is kept, what is lost, and what only waits for a repair."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from ...contract import Contract
from ...predict.expectations import real_records
from ...predict.flow import flow_of
from ...predict.oracle import Outcome, predict
from ...scenario.case import CaseBuilder
from ...scenario.events import Event, Reconnect, SendSignal, SetStub, Start, Stop
from .nouns import listed, type_noun

NOTHING_LOST = "nothing is lost"
Things = list[Counter[str]]
"""By their nouns: records, messages, calls and evidence. A title names the first of these that lacks anything."""
_LOSES, _DELAYS, _LACKS = "it loses", "it delays", "for now it lacks"
_REFUSED = "the signal is refused"
_FATES = {
    _LOSES: "what is missing is lost",
    _DELAYS: "what is missing comes later",
    _LACKS: "what is missing may come later",
}


class Ending(NamedTuple):
    wordings: tuple[str, ...] = ()
    """Each is true of the case. The first says most, and later ones are shorter or fit more cases."""
    losses: tuple[str, ...] = ()
    """Those of them that say what becomes of the missing work."""


def ending(contract: Contract, arranged: CaseBuilder) -> Ending:
    """Of the last signal that is sent before anything is repaired."""
    timeline = arranged.timeline
    repair = next((index for index, event in enumerate(timeline) if isinstance(event, Start | Reconnect)), None)
    events = timeline[:repair]
    repairs = _repairs(arranged) if repair is None else [timeline[repair]]
    outcomes = [Outcome(), *predict(contract, replace(arranged, timeline=[*events, *repairs]).build())]
    before, outcome, repaired = outcomes[len(events) - 1], outcomes[len(events)], outcomes[-1]
    if outcome.exception:
        return Ending(("an exception applies",))
    signal = events[-1]
    assert isinstance(signal, SendSignal)
    usual = _things(contract, predict(contract, CaseBuilder(contract).then(signal).build())[-1], Outcome())
    now = _things(contract, outcome, before)
    # A durable agent that has never run has no consumer, and whether it will read what came before is its own choice.
    has_never_run = any(contract.agents[name].durable for name in arranged.build().down)
    if has_never_run:
        repaired = _at_best(contract, arranged, signal)
    later = usual if repaired.chance or repaired.exception else _things(contract, repaired, before)
    waits = _LACKS if has_never_run or repaired.chance or repaired.exception else _DELAYS
    if outcome.accepted is False and not any(now):
        return Ending((f"{_REFUSED} and nothing is kept", _REFUSED, _keeps([])), (_REFUSED,))
    kept = list(now[0] if usual[0] or now[0] else now[1])
    if len(outcome.made) > 1:
        kept[0] = f"{len(outcome.made)} entities"
    if arranged == CaseBuilder(contract).then(signal):
        return Ending((_keeps(kept), _keeps(kept[:1]), "the fleet ends as listed" if signal.name else NOTHING_LOST))
    if all(one >= other for one, other in zip(now, usual, strict=True)):
        more = () if now == usual else (f"{NOTHING_LOST}, and more is kept than usual",)
        return Ending((*more, NOTHING_LOST, _keeps(kept[:1])), (*more, NOTHING_LOST))
    return _with_losses(kept[:1] if outcome.made else kept, usual, now, later, waits)


def _repairs(arranged: CaseBuilder) -> list[Event]:
    case = arranged.build()
    return [*map(Start, case.down), *(SetStub(name, "up") for name, _ in case.stubs)]


def _at_best(contract: Contract, arranged: CaseBuilder, signal: SendSignal) -> Outcome:
    """If those that are down had only been stopped."""
    case, stopped = arranged.build(), CaseBuilder(contract)
    for name, mode in case.stubs:
        stopped.set_stub(name, mode)
    return predict(contract, stopped.then(*map(Stop, case.down), signal, *_repairs(arranged)).build())[-1]


def _things(contract: Contract, outcome: Outcome, before: Outcome) -> Things:
    flow = flow_of(contract)

    def by_noun(counts: Counter[str]) -> Counter[str]:
        return Counter({type_noun(contract, name): counts[name] for name in flow.types if counts[name]})

    entities: Counter[str] = Counter()
    if flow.correlator:
        entities[type_noun(contract, flow.correlator.type, "the entity")] = outcome.entities - before.entities
    stored = real_records(contract, outcome) - real_records(contract, before)
    passed_on = outcome.published + outcome.delivered - before.published - before.delivered
    calls = Counter({f"the call to {stub}": count for stub, count in (outcome.calls - before.calls).items()})
    evidence = by_noun(sum((entity.evidence for entity in outcome.made), Counter[str]()))
    as_evidence = Counter({f"{noun} as evidence": count for noun, count in evidence.items()})
    return [+entities + by_noun(stored), by_noun(passed_on), calls, as_evidence]


def _keeps(kept: list[str]) -> str:
    return f"the fleet keeps {listed(kept) if kept else 'nothing'}"


def _with_losses(kept: list[str], usual: Things, now: Things, later: Things, waits: str) -> Ending:
    level = next(index for index, wanted in enumerate(usual) if wanted - now[index])
    wanted, there = usual[level], now[level]
    missing = {noun: f"part of {noun}" if there[noun] else noun for noun in wanted - there}
    delayed = [words for noun, words in missing.items() if later[level][noun] >= wanted[noun]]
    lost = [words for words in missing.values() if words not in delayed]
    clauses = {verb: f"{verb} {listed(words)}" for verb, words in ((waits, delayed), (_LOSES, lost)) if words}
    losses = "; ".join(clauses.values())
    fate = _FATES[next(iter(clauses))] if len(clauses) == 1 else "some of what is missing is lost"
    only_losses = [re.sub(r"\bit\b", "the fleet", losses, count=1)] if kept else []
    return Ending(
        (f"{_keeps(kept)}; {losses}", *only_losses, _keeps(kept), _keeps(kept[:1]), fate), (*only_losses, fate)
    )
