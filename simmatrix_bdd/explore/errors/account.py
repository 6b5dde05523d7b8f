"""Tells what an agent did after an error."""

from collections.abc import Iterator

from ...bus.nats.protocol import acks
from ...deployment import Deployment
from ...errors import FleetFailure, OutOfTime
from ...faults.asks import Asked
from ...faults.troubles.fail import Failing, failings
from ...history.output.text import printable
from ...masking import mask
from ...scenario.asks import LOST_ANSWERS, Ask
from ...scenario.case import agent_of
from .outcomes import may_give_up

_MOST_DEEDS, _LONGEST_LINE = 5, 160
_AGAIN = {"BEGIN": "began another transaction", "connection": "connected again"}
"""These may be for other work."""
Deed = tuple[float, str]
"""A time, and what was done then."""


def add_account(failure: FleetFailure, fleet: Deployment) -> None:
    for failing in failings(fleet):
        if failing.failed:
            failure.context += _account_of(failing, failing.failed)
            failure.advice.last_resorts[:0] = (
                _advice(failing, failing.failed.ask) if not isinstance(failure, OutOfTime) else ()
            )


def _advice(failing: Failing, ask: Ask) -> Iterator[str]:
    agent, contract = failing.trouble.agent, failing.fleet.contract
    has_moved_on = (ask.kind == "connection" or not failing.retry()) and failing.trouble.way not in LOST_ANSWERS
    if has_moved_on and ask.kind in ("call", "request", "connection") and not may_give_up(contract, agent, ask.service):
        yield f"If {agent} may do without {ask.service}, say so with:  gives_up_on: [{ask.service}]"


def _account_of(failing: Failing, failed: Asked) -> Iterator[str]:
    """It covers the time until the next signal."""
    fleet, trouble = failing.fleet, failing.trouble
    until = min((each.time for each in fleet.history.signals if each.time > failed.time), default=float("inf"))
    alike = [each for each in failing.afterwards() if each.time < until and _is_alike(each.ask, failed.ask)]
    repeats = [each for each in alike if each.ask.repeats(failed.ask)] or alike  # it may have a new id or time in it
    retry = repeats[0] if repeats and trouble.ask != "ack" else None
    deeds = [*_restarts(failing), *_redeliveries(failing)]  # in-process, all of this may have one time
    if retry:
        again = _AGAIN.get(failed.ask.action or failed.ask.kind, "tried again")
        deeds.append((retry.time, f"{again} after {retry.time - failed.time:.1f}s{_key_of(retry.ask, failed.ask)}"))
    deeds += _said(failing, failed)
    texts = [text for time, text in sorted(deeds, key=lambda deed: deed[0]) if failed.time <= time < until]
    texts = list(dict.fromkeys(texts))[:_MOST_DEEDS]
    if not retry and trouble.ask != "ack":
        texts.append("never tried again")
    effect = "had taken effect" if trouble.way in LOST_ANSWERS else "had no effect"
    listed = ", ".join(texts[:-1]) + (" and " if texts[1:] else "") + "".join(texts[-1:])
    yield f"That {trouble.ask} {effect}. Then {trouble.agent} {listed or 'did nothing that can be seen'}."
    if printed := fleet.output(failed.ask.instance)[failing.printed_before :].strip():
        yield printable(f"It printed: {mask(_telling_line(printed))[:_LONGEST_LINE]}")


def _is_alike(ask: Ask, failed: Ask) -> bool:
    return (ask.kind, ask.target) == (failed.kind, failed.target)


def _key_of(retry: Ask, failed: Ask) -> str:
    header, value = failed.key
    if failed.kind not in ("call", "publish") or not header:
        return ""
    if not value or not retry.key[1]:
        return f" with no {header}"
    return f" with the same {header}" if retry.key == failed.key else f" with a new {header}"


def _restarts(failing: Failing) -> Iterator[Deed]:
    for time, instance, status in failing.fleet.restarted:
        if agent_of(instance) == failing.trouble.agent:
            yield time, f"exited with status {status}, was started again"


def _redeliveries(failing: Failing) -> Iterator[Deed]:
    history, agent, seen = failing.fleet.history, failing.trouble.agent, set()
    for each in history.delivered:
        if agent_of(each.instance) == agent and acks.is_ack_subject(each.reply):
            if acks.message_in(each.reply) in seen:
                yield each.time, "got the message again"
            seen.add(acks.message_in(each.reply))


def _said(failing: Failing, failed: Asked) -> Iterator[Deed]:
    history, agent = failing.fleet.history, failing.trouble.agent
    for message in history.counted:
        if agent_of(message.instance) == agent and message.channel != failed.ask.action:
            yield message.time, f"published on {message.channel}"
    for message in history.published:
        if agent_of(message.instance) != agent or not acks.is_ack_subject(message.subject):
            continue
        if message.payload.startswith(acks.AGAIN):
            yield message.time, "handed the message back"
        elif message.payload.startswith(acks.GIVEN_UP):
            yield message.time, "gave the message up"
        elif acks.ends_delivery(message.payload):
            yield message.time, "acknowledged the message"
    for answer in history.answers.values():
        if answer.instance and agent_of(answer.instance) == agent:
            body = " ".join(mask(answer.body.decode(errors="replace")).split())[:_LONGEST_LINE]
            shown = printable(f" ({body})") if answer.status is None and body else ""
            yield answer.time, f"answered the signal with {answer.summary}{shown}"


def _telling_line(printed: str) -> str:
    """Of a traceback, the error."""
    lines = [line for line in printed.splitlines() if line and not line[0].isspace()]
    starts = [index for index, line in enumerate(lines[:-1]) if line.startswith("Traceback (")]
    return lines[starts[-1] + 1] if starts else lines[0]
