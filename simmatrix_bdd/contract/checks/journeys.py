"""Checks of `earlier`, `may_refuse`, `vary` and `journeys`."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import permutations
from typing import Any

from .. import placeholders
from ..fields import place_of
from ..keys.fleet import Contract
from ..keys.journeys import Wait
from ..keys.signal import USUAL, Signal, earlier_parts, signal_name
from ..problems import Problem, Where, did_you_mean
from .edges import signal_places


def check_earlier(contract: Contract, where: Where, text: str) -> Iterator[Problem]:
    """Of one template that uses the placeholder."""
    known = [USUAL, *contract.signals]
    parts = {path[1:3] for path in placeholders.paths_in([text]) if path[0] == "earlier"}
    if where[0] == "signal":
        yield Problem(where, 'the usual signal comes first, so it cannot use "earlier"; wanted it under signals')
        return
    for part in sorted(parts or {()}):
        dashed = [name for name in known if part and name.startswith((f"{part[0]}-", f"{part[0]}."))]
        if part and part[0] not in known and dashed:
            yield Problem(where, f"a name with '-' or '.' goes in brackets: earlier['{dashed[0]}']")
        elif part and part[0] not in known:
            yield Problem(where, f'unknown signal "{part[0]}"; {did_you_mean(part[0], known)}', missing=part[0])
        elif part[1:] not in (("answer",), ("payload",)):
            yield Problem(where, "wanted earlier.NAME.answer or earlier.NAME.payload")
        elif part[1] == "answer" and not contract.signal_named(signal_name(part[0]) or None).is_answered:
            yield Problem(where, f'"{part[0]}" is only published, so it has no answer; wanted its payload')


def check_journeys(contract: Contract) -> Iterator[Problem]:
    for where, own, whole in signal_places(contract):
        yield from _varied_fields(contract, where, own, whole)
        if own.may_refuse and not whole.is_answered:
            message = "a signal that is only published has no answer; wanted request, http or command"
            yield Problem((*where, "may_refuse"), message)
    if USUAL in contract.signals and (contract.journeys or any(contract.earlier_of.values())):
        yield Problem(("signals", USUAL), f'"{USUAL}" is the usual signal in journeys and earlier; wanted another name')
    try:
        TopologicalSorter({name: earlier for name, earlier in contract.earlier_of.items() if name}).prepare()
    except CycleError as error:
        ring = error.args[1]
        yield Problem(("signals", ring[0]), f"each can only follow the one before, so none is first: {', '.join(ring)}")
    for title in contract.journeys:
        yield from _journey(contract, title)


def _journey(contract: Contract, title: str) -> Iterator[Problem]:
    sent: list[str] = []
    known = [USUAL, *contract.signals]
    for index, entry in enumerate(contract.journeys[title]):
        where = ("journeys", title, index)
        if isinstance(entry, Wait):
            continue
        sent.append(signal_name(entry))
        if entry not in known:
            yield Problem(where, f'unknown signal "{entry}"; {did_you_mean(entry, known)}', missing=entry)
        elif lacking := [name or USUAL for name in contract.earlier_of[sent[-1]] if name not in sent[:-1]]:
            yield Problem(where, f'"{entry}" uses earlier.{lacking[0]}; wanted {lacking[0]} before it')
    if not sent:
        yield Problem(("journeys", title), "it only waits; wanted a signal in it")


def _varied_fields(contract: Contract, where: Where, own: Signal, whole: Signal) -> Iterator[Problem]:
    payload = None if whole.payload_file else _shape_of(contract, whole)
    for path in own.vary:
        place = (*where, "vary", path)
        if not path.isprintable() or ": " in path or path != path.strip() or path.startswith('"""'):
            yield Problem(place, "wanted a name that fits before the colon on a line of a step")
        elif not place_of(payload, path):
            hint = did_you_mean(path, _paths(payload)) if payload else "it has no fields"
            yield Problem(place, f'the payload has no field "{path}"; {hint}', missing="payload")
    for outer, inner in permutations(own.vary, 2):
        if inner.startswith(f"{outer}.") and place_of(payload, outer):
            yield Problem((*where, "vary", inner), f'"{outer}" varies as a whole; wanted one of the two')


def _shape_of(contract: Contract, signal: Signal) -> Any:
    """A payload that is an earlier one again has the fields of that one."""
    sources = [part[0] for part in sorted(earlier_parts(signal)) if part[1:] == ("payload",)]
    if isinstance(signal.payload, str) and sources and sources[0] in (USUAL, *contract.signals):
        return contract.signal_named(signal_name(sources[0]) or None).payload
    return signal.payload


def _paths(payload: Any) -> list[str]:
    members = payload.items() if isinstance(payload, dict) else ()
    return [path for key, value in members for path in (key, *(f"{key}.{inner}" for inner in _paths(value)))]
