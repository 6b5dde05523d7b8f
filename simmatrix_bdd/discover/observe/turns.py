"""Plays one signal with one delivery let through at a time, so that every effect has a known cause."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ...bus.nats.protocol import acks
from ...deployment.changes import carry_out
from ...history.entries import Call, Delivery, Message, SeenMessage
from ...rule_chain import Input, Rule
from ...scenario.case import agent_of
from ...scenario.events import SendSignal
from .observer import Observer
from .tables import Change, changes

_BRIEF = 0.05  # seconds; how long a request or a reply is held, for the last writes of its sender to show


@dataclass(eq=False)
class Turn:
    """What an agent did about one delivery. A correlator gets all of its own in one turn."""

    agent: str
    inputs: list[Delivery]
    sent: list[Message] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    took: float = 0.0
    parent: "Turn | None" = None
    """The turn in which its input was sent."""
    is_request: bool = False
    """It answered another agent."""
    is_acknowledged: bool = False
    """It told JetStream not to deliver its input again."""

    @property
    def size(self) -> int:
        return len(self.sent) + len(self.calls) + len(self.changes)

    def lineage(self) -> list["Turn"]:
        return [self, *(self.parent.lineage() if self.parent else ())]


class Pace(NamedTuple):
    calm: Callable[[Turn], float]
    """How much silence ends a turn."""
    end: Callable[[], float]
    """How much ends the run."""
    awaits_ack: Callable[[Turn], bool]
    """Whether the turn lasts at least until the agent has answered JetStream."""


class Stepper(Rule):
    """Holds every delivery, and lets the next one through when the turn before it has ended."""

    def __init__(self, observer: Observer, withholds: Callable[[str, str], bool], correlator: str | None) -> None:
        """`withholds` says of an agent and a subject that such a delivery is never made."""
        self.turns: list[Turn] = []
        self.uncaused: list[Message | Call] = []
        """From agents that had been handed nothing."""
        self._observer, self._history = observer, observer.history
        self._withholds, self._correlator = withholds, correlator
        self._held: deque[Input] = deque()
        self._asking: dict[str, Turn | None] = {}
        """By inbox: the turn that waits for a reply there."""
        self._answered: set[str] = set()
        self._latest: dict[str, Turn] = {}
        self._active: Turn | None = None
        self._rows = observer.rows()
        self._messages, self._calls = len(self._history.published), len(self._history.calls)

    def play(self, signal: str, pace: Pace) -> None:
        observer, first = self._observer, len(self._history.delivered)
        observer.fleet.deployment.chain.add(self)
        carry_out(observer.fleet.deployment, SendSignal(signal))
        sent = self._history.signals[-1]
        self._answered.add(sent.reply)  # the harness is in no hurry
        if direct := [d for d in self._history.delivered[first:] if d.cause == sent.id]:
            self._begin(direct)
        else:
            observer.fleet.wait(lambda: self._held, pace.end())
        while True:
            self._finish_turn(pace)
            self._drop_needless_redeliveries()
            if not self._held:
                observer.fleet.wait(lambda: self._held or not observer.fleet.deployment.signals.is_answer_due(None))
                observer.rest(pace.end, unless=lambda: self._held)
                self.collect()
                self._drop_needless_redeliveries()
            if not self._held:
                return
            self._let_through(self._next())

    def on_input(self, coming: Input) -> None:
        seen, subject = coming.seen, coming.seen.subject
        if subject in self._asking and self._is_asker(seen):
            self._held.append(coming)
        elif not self._observer.is_of_the_flow(subject):
            self._answered.add(subject)
            coming.pass_on()
        elif not self._withholds(agent_of(seen.instance), subject):
            self._held.append(coming)

    def _drop_needless_redeliveries(self) -> None:
        """JetStream sends again what was held for longer than its `ack_wait`. The latest stands for all."""
        ended = {acks.message_in(turn.inputs[0].reply) for turn in self.turns if turn.is_acknowledged}
        for held in [each for each in list(self._held) if each.is_durable][::-1]:
            if (number := acks.message_in(held.seen.reply)) in ended:
                self._held.remove(held)
            ended.add(number)

    def _await_ack(self, pace: Pace) -> None:
        """Of a message's first delivery. It is given up once JetStream has lost patience too."""
        turn = self._active
        if not turn or not acks.is_ack_subject(turn.inputs[0].reply) or not pace.awaits_ack(turn):
            return
        number = acks.message_in(turn.inputs[0].reply)

        def is_over() -> bool:
            replies = [d.reply for d in self._observer.durable_deliveries()] + [h.seen.reply for h in list(self._held)]
            is_repeated = [acks.message_in(each) for each in replies if acks.is_ack_subject(each)].count(number) > 1
            return is_repeated or number in self._observer.answered() or bool(self._urgent())

        self._observer.fleet.wait(is_over)

    def _is_asker(self, seen: SeenMessage) -> bool:
        asking = self._asking[seen.subject]
        return asking is not None and asking.agent == agent_of(seen.instance)

    def _urgent(self) -> list[Input]:
        """Requests and replies, for which somebody waits. What went into a stream has had its reply."""
        return [
            held
            for held in list(self._held)
            if held.seen.subject in self._asking or (held.is_request and held.seen.reply not in self._answered)
        ]

    def _finish_turn(self, pace: Pace) -> None:
        def calm() -> float:
            self.collect()
            return pace.calm(self._active) if self._active else _BRIEF

        self._await_ack(pace)
        while True:
            changed = self._observer.rest(calm, unless=self._urgent)
            if not self._urgent():
                break
            self._observer.idle(_BRIEF)
            if self._urgent():
                break
        self.collect()
        if self._active:
            self._active.took = changed - self._active.inputs[0].time

    def _next(self) -> list[Input]:
        held = list(self._held)
        others = [each for each in held if agent_of(each.seen.instance) != self._correlator]
        return self._urgent()[:1] or others[:1] or held

    def _let_through(self, chosen: list[Input]) -> None:
        history, first, seen = self._history, len(self._history.delivered), chosen[0].seen
        is_reply = seen.subject in self._asking
        if not is_reply and chosen[0] in self._urgent():
            sender = next((turn for turn in self.turns for m in turn.sent if m.reply == seen.reply), None)
            self._asking[seen.reply] = sender
        for held in chosen:
            self._held.remove(held)
            held.pass_on()
        if is_reply:
            self._resume(self._asking[seen.subject])
            return
        wanted = {(held.seen.instance, held.seen.subject) for held in chosen}

        def arrived() -> list[Delivery]:
            return [d for d in history.delivered[first:] if (d.instance, d.subject) in wanted]

        if self._observer.fleet.wait(lambda: len(arrived()) >= len(chosen)):
            self._begin(arrived())

    def _begin(self, inputs: list[Delivery]) -> None:
        parent = next((turn for turn in self.turns for m in turn.sent if m.id == inputs[0].cause), None)
        self.turns.append(Turn(agent_of(inputs[0].instance), inputs, parent=parent))
        self._resume(self.turns[-1])

    def _resume(self, turn: Turn | None) -> None:
        assert turn
        self._active = self._latest[turn.agent] = turn

    def collect(self) -> None:
        """Messages and calls go to the latest turn of their sender, and rows to the one agent that is at work."""
        history = self._history
        for message in self._observer.sent(self._messages):
            if turn := self._latest.get(agent_of(message.instance)):
                turn.sent.append(message)
            else:
                self.uncaused.append(message)
        replies = {(message.instance, message.subject) for message in history.published[self._messages :]}
        acknowledged = {m.subject for m in history.published[self._messages :] if acks.ends_delivery(m.payload)}
        for turn in self.turns:
            asked = turn.inputs[0]
            turn.is_acknowledged |= acks.is_ack_subject(asked.reply) and asked.reply in acknowledged
            turn.is_request |= asked.reply in self._asking and (asked.instance, asked.reply) in replies
        for call in history.calls[self._calls :]:
            if turn := self._latest.get(agent_of(call.instance)):
                turn.calls.append(call)
            else:
                self.uncaused.append(call)
        self._messages, self._calls = len(history.published), len(history.calls)
        if self._active:
            before, self._rows = self._rows, self._observer.rows()
            self._active.changes += changes(before, self._rows)
