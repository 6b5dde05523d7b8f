"""The checks on what came back for the latest signal, and on what the stubs were asked."""

import json
from collections import Counter
from typing import Any

from ..contract.keys.signal import USUAL, is_direct
from ..errors import CannotTell, FleetFailure
from ..history.entries import Answer, Call
from ..history.snapshot import Snapshot
from ..masking import mask
from ..scenario.case import known_stub
from .counts import Mismatch, as_cell

_SHOWN = 400
_SERVER_ERROR = 500


def _text(body: bytes) -> str:
    return body.decode(errors="replace")


def _told(answer: Answer) -> str:
    body = _text(answer.body).strip()
    shown = body if len(body) <= _SHOWN else f"{body[: _SHOWN // 2]} ... {body[-_SHOWN // 2 :]}"
    who = f"From {answer.instance} came" if answer.instance else "There was"
    return f"{who} {answer.summary}" + (f": {shown}" if shown else ".")


def _require_answerable(snapshot: Snapshot) -> None:
    signal = snapshot.signals[-1]
    if not signal.reply and not is_direct(signal.channel):
        raise CannotTell(
            "the latest signal was only published, so it has no answer; that needs request, http or command"
        )


def _answer(snapshot: Snapshot) -> Answer:
    _require_answerable(snapshot)
    if not snapshot.answer or not snapshot.answer.instance:
        raise FleetFailure(f"The signal got no answer. {_told(snapshot.answer) if snapshot.answer else ''}".strip())
    return snapshot.answer


def signal_accepted(snapshot: Snapshot, accepted: bool) -> None:
    """Silence refuses a request on the bus. A caller that is kept waiting is neither accepted nor refused."""
    _require_answerable(snapshot)
    answer, wanted = snapshot.answer, "accepted" if accepted else "refused"
    if answer:
        found = "accepted" if answer.accepted else "refused"
    else:
        found = "refused" if snapshot.signals[-1].reply else "unanswered"
    if found != wanted:
        raise Mismatch("signal", {"answer": wanted}, {"answer": found}, _told(answer) if answer else "No answer came.")


def right_answers(snapshot: Snapshot) -> None:
    if not snapshot.answers:
        raise CannotTell("the signals were only published, so none has an answer")
    for name, answer in snapshot.answers:
        may_refuse = snapshot.contract.signal_named(name or None).may_refuse
        if not answer or not (answer.accepted or answer.status in may_refuse):
            hint = (
                f"If that is right, say so with:  may_refuse: [{answer.status}]"
                if is_refusal(answer) and answer
                else ""
            )
            raise _wrong_answer(name, answer, "was not accepted", *filter(None, [hint]))


def no_server_error(snapshot: Snapshot) -> None:
    """Silence refuses a request on the bus, and a command's exit status does not say whose fault it is."""
    for name, answer in snapshot.answers:
        signal = snapshot.contract.signal_named(name or None)
        if answer and answer.instance:
            is_error = not answer.accepted and (answer.status or 0) >= _SERVER_ERROR
            if is_error and answer.status not in signal.may_refuse:
                raise _wrong_answer(name, answer, "ended in a server error")
        elif signal.http:
            raise _wrong_answer(name, answer, "got no answer")


def is_refusal(answer: Answer | None) -> bool:
    """The fleet has turned the signal away, and has not failed at it."""
    return answer is not None and not answer.accepted and answer.status is not None and answer.status < _SERVER_ERROR


def _wrong_answer(name: str, answer: Answer | None, what: str, *details: str) -> FleetFailure:
    return FleetFailure(
        f'The signal "{name or USUAL}" {what}.', _told(answer) if answer else "No answer came.", *details
    )


def answer_status(snapshot: Snapshot, status: int) -> None:
    if (answer := _answer(snapshot)).status != status:
        found = "none" if answer.status is None else str(answer.status)
        raise Mismatch("answer", {"status": str(status)}, {"status": found}, _told(answer))


def answer_contains(snapshot: Snapshot, text: str) -> None:
    if not _contains((answer := _answer(snapshot)).body, text):
        raise FleetFailure(f'The answer does not contain "{text}". {_told(answer)}')


def answer_field(snapshot: Snapshot, path: str, value: str) -> None:
    answer = _answer(snapshot)
    try:
        found = json.loads(answer.body)
        for key in path.split("."):
            found = found[int(key)] if isinstance(found, list) else found[key]
    except (ValueError, LookupError, TypeError):
        raise FleetFailure(f'The answer is no JSON with a field "{path}". {_told(answer)}') from None
    if (cell := _as_json_cell(found)) != value:
        raise Mismatch("answer", {path: f'"{value}"'}, {path: f'"{cell}"'}, _told(answer))


def _as_json_cell(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else as_cell(value)


def _contains(body: bytes, text: str) -> bool:
    """JSON may escape what is not ASCII."""
    if not text:
        raise CannotTell("everything contains the empty text, so this checks nothing")
    return text in _text(body) or json.dumps(text)[1:-1] in _text(body)


def _calls_of(snapshot: Snapshot, stub: str) -> list[Call]:
    if not snapshot.contract.stubs[known_stub(snapshot.contract, stub)].is_counted:
        raise CannotTell(f'every route of {stub} says "counted: false", so it takes no call')
    return [call for call in snapshot.calls if call.exchange.stub == stub]


def stub_calls(snapshot: Snapshot, stub: str, count: int, or_fewer: bool) -> None:
    calls = _calls_of(snapshot, stub)
    if len(calls) > count or (len(calls) < count and not or_fewer):
        made = Counter(f"{call.instance} called {call.exchange.line}" for call in calls)
        hint = "\n".join(f"{text} {n} times." if n > 1 else f"{text}." for text, n in made.most_common(6))
        raise Mismatch("calls, at most" if or_fewer else "calls", {stub: count}, {stub: len(calls)}, hint)


def call_contains(snapshot: Snapshot, stub: str, text: str) -> None:
    calls = _calls_of(snapshot, stub)
    if not any(_contains(call.headers + call.payload, text) for call in calls):
        shown = [f"  {call.exchange.line} {mask(_text(call.payload))[:_SHOWN]}" for call in calls[:6]]
        raise FleetFailure("\n".join([f'None of the {len(calls)} calls that {stub} took contains "{text}".', *shown]))
