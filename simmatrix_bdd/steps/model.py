"""What the scripted model replies, and what it must have been asked."""

import json
from collections.abc import Callable
from typing import Any

from ..contract.keys.llm import Reply, ToolCall
from ..contract.keys.values import seconds
from ..errors import CannotTell
from ..fleet.simfleet import SimFleet
from ..stubs.llm import ScriptedModel, checks
from .running.declare import side_step, then
from .running.session import Session

Change = Callable[[SimFleet], None]


def _model_of(fleet: SimFleet) -> ScriptedModel:
    if fleet.deployment.model:
        return fleet.deployment.model
    raise CannotTell("this step needs an llm section in the contract; `llm: {}` is enough")


def _reply(session: Session, key: str, **fields: Any) -> Change:
    return lambda fleet: _model_of(fleet).script.add(session.aliases.get(key, key), Reply.model_construct(**fields))


def _settled(session: Session) -> ScriptedModel:
    model = _model_of(session.fleet)
    session.snapshot  # noqa: B018 (refuses a check before the first signal)
    return model


@side_step('the model replies to "{key:Quoted}" with "{text:Text}"')
def replies(session: Session, key: str, text: str) -> Change:
    """Replaces what the route has left. Further steps for that key add to it, until it is next asked."""
    return _reply(session, key, text=text)


@side_step('the model replies to "{key:Quoted}" with "{text:Text}" after {duration:Duration}')
def replies_late(session: Session, key: str, text: str, duration: str) -> Change:
    """The request is in flight for that long."""
    return _reply(session, key, text=text, delay=seconds(duration))


@side_step('the model replies to "{key:Quoted}" by calling "{name:Quoted}" with {text:Text}')
def calls_tool(session: Session, key: str, name: str, text: str) -> Change:
    """A tool call. Its arguments are a JSON object."""
    try:
        call = ToolCall(name=name, arguments=json.loads(text))
    except ValueError:
        raise CannotTell(f'the arguments are {text}; wanted a JSON object, such as {{"id": 7}}') from None
    return _reply(session, key, tool_call=(call,))


@side_step('the model repeats its last reply to "{key:Quoted}"')
def repeats(session: Session, key: str) -> Change:
    """That reply answers every further request too."""
    return lambda fleet: _model_of(fleet).script.repeat_last(session.aliases.get(key, key))


@side_step('the model fails for "{key:Quoted}" with status {n:Count}')
def fails(session: Session, key: str, n: int) -> Change:
    """Once, if another reply is scripted after it; otherwise for every request, so for a client's retries too."""
    if not 400 <= n <= 599:
        raise CannotTell(f"the status is {n}; wanted an HTTP error, from 400 to 599")
    return _reply(session, key, error=n, repeat=True)


@side_step('the model times out for "{key:Quoted}"')
def times_out(session: Session, key: str) -> Change:
    """It says nothing until the client hangs up. Repeats as a failure does."""
    return _reply(session, key, timeout=True, repeat=True)


@side_step('the model answers nonsense for "{key:Quoted}"')
def answers_nonsense(session: Session, key: str) -> Change:
    """Status 200, and a body that is not JSON. Repeats as a failure does."""
    return _reply(session, key, nonsense=True, repeat=True)


@then('the model got {n:Count} {:Requests} for "{key:Quoted}"')
def request_count(session: Session, n: int, key: str) -> None:
    """Over the whole scenario, retries included."""
    checks.request_count(_settled(session), session.aliases.get(key, key), n)


@then('a request for "{key:Quoted}" contained "{text:Text}"')
def some_request(session: Session, key: str, text: str) -> None:
    """Anywhere in its body: prompts, tools and their results."""
    checks.some_contains(_settled(session), session.aliases.get(key, key), text)


@then('no request for "{key:Quoted}" contained "{text:Text}"')
def no_request(session: Session, key: str, text: str) -> None:
    """Fails if there was no request at all."""
    checks.none_contains(_settled(session), session.aliases.get(key, key), text)


@then('request {n:Count} for "{key:Quoted}" contained "{text:Text}"')
def nth_request(session: Session, n: int, key: str, text: str) -> None:
    """Counted from 1, in order of arrival."""
    checks.nth_contains(_settled(session), session.aliases.get(key, key), n, text)


@then("the model had a peak of {n:Count} {:Requests} in flight")
def peak(session: Session, n: int) -> None:
    """Over all routes. Only replies with a delay or a timeout take long enough to overlap."""
    checks.peak_in_flight(_settled(session), n, or_fewer=False)


@then("the model had at most {n:Count} {:Requests} in flight")
def peak_at_most(session: Session, n: int) -> None:
    """The same, as a limit. Fails if there was no request at all."""
    checks.peak_in_flight(_settled(session), n, or_fewer=True)
