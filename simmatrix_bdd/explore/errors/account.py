"""Tells what an agent did after an error."""

from collections.abc import Iterator

from ...bus.nats.protocol import acks
from ...deployment import Deployment
from ...faults.asks import Asked
from ...faults.troubles.fail import Failing, failings
from ...history.output.text import printable
from ...masking import mask
from ...scenario.asks import LOST_ANSWERS, Ask
from ...scenario.case import agent_of
from .outcomes import may_give_up

_MOST_DEEDS, _LONGEST_LINE = 5, 160
Deed = tuple[float, str]
"""A time, and what was done then."""


def account_of_errors(fleet: Deployment) -> list[str]:
    """Lines for a failure."""
    return [line for failing in failings(fleet) for line in _account_of(failing)]


def _account_of(failing: Failing) -> Iterator[str]:
    """It covers the time until the next signal."""
    if not (failed := failing.failed):
        return
    fleet, trouble = failing.fleet, failing.trouble
    until = min((each.time for each in fleet.history.signals if each.time > failed.time), default=float("inf"))
    alike = [each for each in failing.afterwards() if each.time < until and _is_alike(each.ask, failed.ask)]
    retry = next((each for each in alike if each.ask.repeats(failed.ask)), None)
    deeds = [*_on_the_bus(failing, failed), *_otherwise(failing, failed)]
    if retry := retry or _retry_with_other_bytes(failed, alike):
        deeds.append((retry.time, f"tried again after {retry.time - failed.time:.1f}s{_key_of(retry.ask, failed.ask)}"))
    texts = [text for time, text in sorted(deeds, key=lambda deed: deed[0]) if failed.time <= time < until]
    texts = list(dict.fromkeys(texts))[:_MOST_DEEDS]
    if not retry and trouble.ask != "ack":
        texts.append("never tried again")
    effect = "had taken effect" if trouble.way in LOST_ANSWERS else "had no effect"
    listed = ", ".join(texts[:-1]) + (" and " if texts[1:] else "") + "".join(texts[-1:])
    yield f"That {trouble.ask} {effect}. Then {trouble.agent} {listed or 'did nothing that can be seen'}."
    if printed := fleet.output(failed.ask.instance)[failing.printed_before :].strip():
        yield printable(f"It printed: {mask(_telling_line(printed))[:_LONGEST_LINE]}")
    service = failed.ask.service
    could_do_without = trouble.ask in ("call", "request", "connection") and not retry
    if could_do_without and not may_give_up(fleet.contract, trouble.agent, service):
        yield f"If {trouble.agent} may do without {service}, say so with:  gives_up_on: [{service}]"


def _is_alike(ask: Ask, failed: Ask) -> bool:
    return (ask.kind, ask.target) == (failed.kind, failed.target)


def _retry_with_other_bytes(failed: Asked, alike: list[Asked]) -> Asked | None:
    """It may have a new id or time in it. An ack is that of another message."""
    return alike[0] if alike and failed.ask.kind != "ack" else None


def _key_of(retry: Ask, failed: Ask) -> str:
    header, value = failed.key
    if failed.kind not in ("call", "publish") or not header:
        return ""
    if not value or not retry.key[1]:
        return f" with no {header}"
    return f" with the same {header}" if retry.key == failed.key else f" with a new {header}"


def _on_the_bus(failing: Failing, failed: Asked) -> Iterator[Deed]:
    history, agent, seen = failing.fleet.history, failing.trouble.agent, set()
    for each in history.delivered:
        if agent_of(each.instance) == agent and acks.is_ack_subject(each.reply):
            if acks.message_in(each.reply) in seen:
                yield each.time, "got the message again"
            seen.add(acks.message_in(each.reply))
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


def _otherwise(failing: Failing, failed: Asked) -> Iterator[Deed]:
    fleet, agent = failing.fleet, failing.trouble.agent
    for time, instance, status in fleet.restarted:
        if agent_of(instance) == agent:
            yield time, f"exited with status {status}, was started again"
    for answer in fleet.history.answers.values():
        if answer.instance and agent_of(answer.instance) == agent:
            yield answer.time, f"answered the signal with {answer.summary}"


def _telling_line(printed: str) -> str:
    """Of a traceback, the error."""
    lines = [line for line in printed.splitlines() if line and not line[0].isspace()]
    starts = [index for index, line in enumerate(lines[:-1]) if line.startswith("Traceback (")]
    return lines[starts[-1] + 1] if starts else lines[0]
