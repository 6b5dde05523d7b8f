"""The fleet is never degraded for long.

It is degraded from a signal that gets less than the case's healthy output, or from the stop, kill, cut or fault just
before that signal, until the next signal that gets all of it. How long the harness keeps up a trouble, and how long it
waits for calm, is not the fleet's doing. So what counts is the time that the fleet takes to come back.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...contract.keys.values import seconds
from ...errors import FleetFailure, Skip
from ...history.entries import Message
from ...predict.flow import flow_of, require_flow
from ...predict.oracle import predict
from ...scenario.case import agent_of
from ...scenario.events import Cut, Kill, SendSignal, SetStub, Stop
from .view import View

Span = tuple[float, float]


class Outage:
    def __init__(self, max: str = "30s") -> None:
        self.most = seconds(max)

    def check(self, view: View) -> str:
        require_flow(view.contract, "telling when the fleet is degraded")
        excused = [*_troubles_kept_up(view), *((rest.began, rest.ended) for rest in view.rests)]
        troubles = [
            each.time
            for each in view.events
            if each.begins_a_fault or isinstance(each.event, Stop | Kill | Cut | SetStub)
        ]
        longest, last_whole, since = 0.0, 0.0, None
        for signal, is_whole in _signals(view):
            if is_whole:
                longest = max(longest, 0 if since is None else _length((since, signal.time), excused))
                last_whole, since = signal.time, None
            elif since is None:
                since = min(time for time in (*troubles, signal.time) if time >= last_whole)
        if since is not None:  # it never came back, so all of that time counts, but for our last look at it
            watches = [(rest.began, rest.ended) for rest in view.rests if rest.is_watch]
            longest = max(longest, _length((since, view.ended), watches))
        unhealed = ", and it was still degraded at the end" if since is not None else ""
        if longest > self.most:
            raise FleetFailure(f"the fleet was degraded for {longest:.3f}s, more than {self.most:g}s{unhealed}")
        return f"degraded for {longest:.3f}s at the longest{unhealed}"


def _signals(view: View) -> Iterator[tuple[Message, bool]]:
    """Each signal, and whether it got all of the healthy output."""
    sent = [SendSignal(action.event.name) for action in view.events if isinstance(action.event, SendSignal)]
    healthy = {event: predict(view.contract, replace(view.case, timeline=(event,)))[0].subjects for event in set(sent)}
    if not any(healthy.values()):
        raise Skip("even without trouble, no signal would lead to a message")
    listeners = flow_of(view.contract).listeners
    for event, (signal, messages) in zip(sent, view.rounds(), strict=False):
        missing = healthy[event] - Counter(message.channel for message in messages)
        # Of an agent that publishes nothing, what counts is that its inputs reach it.
        silent = {
            h.agent for subject in (signal.channel, *healthy[event]) for h in listeners[subject] if not h.produces
        }
        reached = {agent_of(delivery.instance) for delivery in view.deliveries if delivery.signal == signal.id}
        yield signal, not missing and silent - set(view.case.down) <= reached


def _troubles_kept_up(view: View) -> Iterator[Span]:
    ends = [*(action.time for action in view.events[1:]), view.ended]
    is_striking = False
    for action, end in zip(view.events, ends, strict=False):
        is_striking = action.begins_a_fault or (is_striking and isinstance(action.event, SendSignal))
        if action.under_faults or action.incomplete or is_striking:
            yield action.time, end


def _length(span: Span, without: Iterable[Span]) -> float:
    position, end = span
    length = 0.0
    for gap_start, gap_end in sorted(without):
        length += max(0.0, min(gap_start, end) - position)
        position = max(position, gap_end)
    return length + max(0.0, end - position)


VALIDATOR = Outage
