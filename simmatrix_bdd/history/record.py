"""The history of one case. Backends and the deployment record; everything else only reads."""

import itertools
from collections.abc import Callable

from ..bus.nats.protocol import words
from ..predict.flow import Flow
from ..scenario.case import agent_of
from .causes import Inputs, SentMessages
from .entries import (
    HARNESS,
    Action,
    Answer,
    Call,
    Delivery,
    Effect,
    Exchange,
    Injection,
    Mark,
    MarkKind,
    Message,
    Place,
    Rest,
    SeenMessage,
)
from .observed_flow import ObservedFlow
from .traffic import Kind, Traffic


def nowhere(instance: str, mark: int) -> None:
    return None


class History:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.actions: list[Action] = []
        self.signals: list[Message] = []
        self.foreign: list[Message] = []
        """The harness's other messages."""
        self.published: list[Message] = []
        """All that reached a broker from an instance, in order, on any subject."""
        self.counted: list[Message] = []
        """Those of them that are on the flow's subjects."""
        self.requests: list[Message] = []
        """Those of them that ask an agent that serves."""
        self.dead_letters: list[Message] = []
        """Those of them that are on a subject of their sender's `on_error`."""
        self.excused: set[str] = set()
        """The agents that have had a reason to send one. Whoever gives that reason adds them."""
        self.intercepted: list[Message] = []
        """What instances published into a fault. What the fault let through is among `published`."""
        self.delivered: list[Delivery] = []
        """All that brokers handed to instances. A JetStream delivery stands under its original subject."""
        self.calls: list[Call] = []
        """All that instances asked of stubs."""
        self.answers: dict[int, Answer] = {}
        """By the id of the signal."""
        self.outputs: dict[tuple[str, str], None] = {}
        """Each agent with each channel or stray subject that it has published on, but no plumbing or ignored one."""
        self.rests: list[Rest] = []
        self.marks: list[Mark] = []
        self.now: Callable[[], float] = float
        """The world's clock, while that is open."""
        self.locate: Callable[[str, int], Place | None] = nowhere
        """The line at which an instance is, where the backend can tell."""
        self.doubts: list[str] = []
        """What the backend could not do faithfully. A failure may be due to that, and so is no verdict."""
        self.remarks: list[str] = []
        """What no check is about, and the fleet's owner would want to know."""
        self.strikes: list[float] = []
        """When the troubles that waited for an input struck."""
        self.timers: dict[int, float] = {}
        """In-process: the lengths in seconds of those that the agents' own code set, each with when it first did."""
        self.turns_in_waits = 0
        """In-process: how often something was due while the fleet was left alone."""
        self.signal_names: dict[int, str] = {}
        """By the id of the signal. The usual one's is empty."""
        self.traffic = Traffic(flow)
        self.inputs = Inputs(flow, self.traffic)
        self._inboxes: dict[str, int] = {}
        """The signals that were sent as requests, by their inbox."""
        self._sent = SentMessages()
        self._effects: dict[int | None, Effect] = {}
        self._ids = itertools.count(1)

    def new_id(self) -> int:
        """Safe on any thread."""
        return next(self._ids)

    def mark(self, instance: str, kind: MarkKind, text: str = "") -> Mark:
        """Safe on any thread."""
        number = self.new_id()
        mark = Mark(number, self.now(), instance, kind, text, None if kind == "life" else self.locate(instance, number))
        if mark.place or kind in ("commit", "trouble", "life"):
            self.marks.append(mark)
        return mark

    def cause_of(self, effect: Effect) -> Effect | None:
        return self._effects.get(effect.cause)

    def causes_of(self, effect: Effect) -> list[Effect]:
        """All that led to it, the nearest first."""
        causes = [effect]
        while cause := self.cause_of(causes[-1]):
            causes.append(cause)
        return causes[1:]

    def record_signal(
        self, time: float, subject: str, payload: bytes, name: str = "", reply: str = "", headers: bytes = b""
    ) -> Message:
        number = self.new_id()
        self.signals.append(
            self._inject(SeenMessage(time, HARNESS, subject, payload, reply, headers), number, "signal")
        )
        if reply:
            self._inboxes[reply] = number
        self.signal_names[number] = name
        self.inputs.add_signal(self.signals[-1], name)
        return self.signals[-1]

    def record_foreign(self, time: float, subject: str, payload: bytes) -> Message:
        self.foreign.append(self._inject(SeenMessage(time, HARNESS, subject, payload), self.new_id(), "foreign"))
        return self.foreign[-1]

    def record_published(self, seen: SeenMessage, handling: int | None = None) -> Message:
        """`handling` is the id of the delivery that the instance was working on, if the backend knows."""
        return self._on_the_bus(self._from_instance(seen, self.new_id(), handling))

    def record_intercepted(self, seen: SeenMessage, number: int, handling: int | None = None) -> None:
        """`number`, from `new_id`, is known to the fault before this is recorded."""
        self.intercepted.append(self._from_instance(seen, number, handling))

    def record_passed_on(self, seen: SeenMessage, intercepted: int, injected: Injection | None) -> Message:
        return self._on_the_bus(self._message(seen, self.new_id(), self._effects[intercepted], injected))

    def record_delivery(self, seen: SeenMessage, message: int | None = None) -> Delivery:
        """`message` is the id of what was delivered, if the backend knows."""
        cause = self._effects.get(message) or self._find_message(seen)
        signal, disturbed = self._lineage(seen, cause)
        channel = cause.channel if cause and cause.subject == seen.subject else self.traffic.channel(seen.subject)
        delivery = Delivery(
            *_fields(seen),
            id=self.new_id(),
            channel=channel,
            cause=cause.id if cause else None,
            signal=signal,
            disturbed=disturbed,
        )
        self._effects[delivery.id] = delivery
        self.delivered.append(delivery)
        is_in_the_flow = agent_of(seen.instance) not in self.flow.bystanders and not self.is_periodic(seen)
        if is_in_the_flow and self.traffic.kind(seen.subject) in (Kind.FLOW, Kind.REQUEST):
            self.inputs.add(delivery)
        return delivery

    def record_call(self, seen: SeenMessage, exchange: Exchange) -> None:
        cause = self.inputs.answer(seen, None)
        latest = self.signals[-1].id if self.signals else None
        self.calls.append(
            Call(
                *_fields(seen),
                id=self.new_id(),
                channel=seen.subject,
                cause=cause.id if cause else None,
                signal=cause.signal if cause else latest,
                disturbed=bool(cause and cause.disturbed),
                exchange=exchange,
            )
        )

    def taken_calls(self) -> list[Call]:
        """What agents call while they start is no effect of a signal."""
        first = self.signals[0].id if self.signals else None
        taken = [call for call in self.calls if call.exchange.is_taken and first and call.id > first]
        taken = [call for call in taken if not self.flow.ignores_call(call.exchange.stub, call.exchange.line)]
        return [call for call in taken if agent_of(call.instance) not in self.flow.bystanders]

    def is_periodic(self, message: SeenMessage) -> bool:
        """Of one on a subject that is counted. Only an observed flow tells messages on one subject apart."""
        return isinstance(self.flow, ObservedFlow) and self.flow.is_periodic(message, self.signals)

    def unexcused_dead_letters(self) -> list[Message]:
        return [letter for letter in self.dead_letters if agent_of(letter.instance) not in self.excused]

    def _inject(self, seen: SeenMessage, number: int, injected: Injection) -> Message:
        is_signal = injected == "signal"
        message = self._effects[number] = Message(
            *_fields(seen),
            id=number,
            channel=self.traffic.channel(seen.subject),
            cause=self.actions[-1].id if self.actions else None,
            signal=number if is_signal else None,
            disturbed=not is_signal,
            injected=injected,
        )
        self._sent.add(message)
        return message

    def _from_instance(self, seen: SeenMessage, number: int, handling: int | None) -> Message:
        self.traffic.learn(seen)
        if self.traffic.kind(seen.subject) is Kind.IGNORED:
            return self._message(seen, number, None)
        known = self._effects.get(handling)
        return self._message(seen, number, self.inputs.answer(seen, known if isinstance(known, Delivery) else None))

    def _message(
        self, seen: SeenMessage, number: int, cause: Effect | None, injected: Injection | None = None
    ) -> Message:
        signal, disturbed = self._lineage(seen, cause)
        message = self._effects[number] = Message(
            *_fields(seen),
            id=number,
            channel=self.traffic.channel(seen.subject, agent_of(seen.instance)),
            cause=cause.id if cause else None,
            signal=signal,
            disturbed=disturbed or injected is not None,
            injected=injected,
        )
        return message

    def _lineage(self, seen: SeenMessage, cause: Effect | None) -> tuple[int | None, bool]:
        """Its signal, and whether it is disturbed. A message of the flow with no known cause goes by order."""
        if cause:
            return cause.signal, cause.disturbed
        of_the_flow = self.signals and self.traffic.kind(seen.subject) is Kind.FLOW
        return self.signals[-1].id if of_the_flow else None, False

    def _on_the_bus(self, message: Message) -> Message:
        self.published.append(message)
        self._sent.add(message)
        name = agent_of(message.instance)
        kind = self.traffic.kind_from(name, message.subject)
        if name in self.flow.bystanders or self.is_periodic(message):
            return message
        if kind is Kind.FLOW and self.flow.is_dead_letter(name, message.channel):
            self.dead_letters.append(message)
            return message
        if kind is Kind.FLOW:
            self.counted.append(message)
        if kind is Kind.REQUEST:
            self.requests.append(message)
        if kind not in (Kind.PLUMBING, Kind.IGNORED):
            self.outputs[name, message.channel] = None
        if message.subject in self._inboxes:
            self.answers.setdefault(self._inboxes[message.subject], _as_answer(message))
        return message

    def _find_message(self, seen: SeenMessage) -> Message | None:
        name = agent_of(seen.instance)
        taker = name if name in self.flow.agents and self.flow.agents[name].queue else seen.instance
        return self._sent.find(seen, taker, since=self.actions[-1].time if self.actions else 0.0)


def _as_answer(reply: Message) -> Answer:
    """The services API of NATS says in headers that a reply is an error."""
    if (error := words.service_error(reply.headers)) is not None:
        code = int(error) if error else None
        return Answer(reply.time, False, f"a reply with the service error {code}", reply.instance, code, reply.payload)
    return Answer(reply.time, True, "a reply", reply.instance, None, reply.payload)


def _fields(seen: SeenMessage) -> tuple[float, str, str, bytes, str, bytes]:
    return seen.time, seen.instance, seen.subject, seen.payload, seen.reply, seen.headers
