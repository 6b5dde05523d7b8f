"""The checks on what the model was asked. One that has no request to look at never passes."""

import json

from ...contract import did_you_mean
from ...errors import CannotTell, FleetFailure
from ...masking import mask
from .model import ScriptedModel
from .request import ModelRequest


def requests_for(model: ScriptedModel, key: str) -> list[ModelRequest]:
    """What the route of that key took. A key that is no route's selects as it would if it were the only one."""
    model.check()
    if key in model.script.routes:
        return [request for request in model.requests if request.route == key]
    if matching := [request for request in model.requests if request.matches(key)]:
        return matching
    raise CannotTell(
        f'"{key}" is no route of the model, and matches no request; {did_you_mean(key, model.script.routes)}'
    )


def request_count(model: ScriptedModel, key: str, wanted: int) -> None:
    if len(requests := requests_for(model, key)) != wanted:
        raise FleetFailure(f'requests for "{key}": expected {wanted}, found {len(requests)}{_listing(requests)}')


def some_contains(model: ScriptedModel, key: str, text: str) -> None:
    requests = _to_search(model, key, text)
    if not any(request.contains(text) for request in requests):
        raise FleetFailure(f'No request for "{key}" contained "{text}".{_listing(requests)}')


def none_contains(model: ScriptedModel, key: str, text: str) -> None:
    if offending := [request for request in _to_search(model, key, text) if request.contains(text)]:
        raise FleetFailure(f'A request for "{key}" contained "{text}".{_listing(offending)}')


def nth_contains(model: ScriptedModel, key: str, number: int, text: str) -> None:
    if number < 1:
        raise CannotTell("requests are counted from 1")
    requests = _to_search(model, key, text)
    if number > len(requests):
        raise FleetFailure(f'There is no request {number} for "{key}": it got {len(requests)}.{_listing(requests)}')
    if not requests[number - 1].contains(text):
        raise FleetFailure(f'Request {number} for "{key}" did not contain "{text}".{_listing([requests[number - 1]])}')


def peak_in_flight(model: ScriptedModel, wanted: int, *, or_fewer: bool) -> None:
    model.check()
    if not model.requests:
        raise FleetFailure("The model got no request, so there is nothing to look at.")
    if model.peak > wanted or (model.peak < wanted and not or_fewer):
        expected = f"at most {wanted}" if or_fewer else wanted
        raise FleetFailure(
            f"requests in flight at once: expected {expected}, found {model.peak}{_listing(model.requests)}"
        )


def _to_search(model: ScriptedModel, key: str, text: str) -> list[ModelRequest]:
    if not text:
        raise CannotTell("every request contains the empty text; name some words")
    if not (requests := requests_for(model, key)):
        raise FleetFailure(f'The model got no request for "{key}", so there is nothing to look at.')
    return requests


def _listing(requests: list[ModelRequest]) -> str:
    lines = []
    for request in requests[:6]:
        ended = "still in flight" if request.ended is None else f"{request.ended:.3f}s"
        said = json.dumps(request.body["messages"], ensure_ascii=False)
        said = mask(said)
        said = f"...{said[-400:]}" if len(said) > 400 else said
        lines.append(f"\n  {request.began:.3f}s to {ended}  {request.model}  {said}")
    if len(requests) > 6:
        lines.append(f"\n  and {len(requests) - 6} more")
    return "".join(lines)
