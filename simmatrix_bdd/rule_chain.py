"""The one way to disturb a fleet: an ordered chain of rules at the edge of each instance.

Every backend shows the chain what is about to cross an edge: an input on its way in, a message on its way out, an
effect such as a commit, what it asks of a store or a service, and in the simulator each step before which a real thread
could be held up. A rule overrides the hooks for what it matches. It may pass that on, hold, drop, copy, alter or fail
it, or crash the instance.

On real brokers the hooks are called on other threads than the one that plays the scenario.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol

from .bus.nats.protocol import acks, words
from .bus.nats.protocol.wire import Publish
from .errors import PointMissed
from .history.entries import Injection, SeenMessage
from .history.input_names import numbered_subject
from .history.record import History
from .history.traffic import Kind
from .scenario.asks import Ask, Way
from .scenario.case import agent_of

EffectKind = Literal["commit", "publish", "ack", "call"]
StepKind = Literal["query", "commit", "publish", "call", "file", "bucket", "share"]


class Step(NamedTuple):
    """Something that a thread of an instance is about to do, or a message that it is about to get from its queue."""

    instance: str
    kind: StepKind
    time: float
    places: frozenset[str] = frozenset()
    """What it touches: stores, streams, and whoever gets the message or the call."""
    writes: bool = True
    detail: str = ""
    thread: int = 0


class Arrival(NamedTuple):
    """A delivery as a backend offers it. It is in the history only once it has reached an instance."""

    seen: SeenMessage
    let_through: Callable[[], None]
    """Safe on any thread."""
    hand_to: Callable[[str, bool], bool]
    """Takes any instance of the agent, and whether this is a second copy. False if that instance is not listening."""


@dataclass(frozen=True, eq=False)
class Input:
    """An arrival on its way along the chain."""

    arrival: Arrival
    subject: str
    """As a step names it. Empty for what is no input of the flow, such as a reply or a heartbeat."""
    serial: int
    """Among those that came for its agent on that subject. No rule changes it, and a copy has that of its original."""
    later_rules: "tuple[Rule, ...]"
    taker: str | None = None
    """The instance that a rule has chosen for it."""
    is_copy: bool = False

    @property
    def seen(self) -> SeenMessage:
        return self.arrival.seen

    @property
    def instance(self) -> str:
        return self.taker or self.seen.instance

    @property
    def is_durable(self) -> bool:
        return acks.is_ack_subject(self.seen.reply)

    @property
    def is_request(self) -> bool:
        """Somebody waits for its answer, and not for long."""
        return words.awaits_an_answer(self.seen.reply)

    def pass_on(self) -> None:
        """To the next rule, and after the last to the instance."""
        if self.later_rules:
            self.later_rules[0].on_input(replace(self, later_rules=self.later_rules[1:]))
        elif self.taker is None:
            self.arrival.let_through()
        elif not self.arrival.hand_to(self.taker, self.is_copy):
            raise PointMissed(f"{self.taker} has no subscription to which {self.subject} could be handed")

    def hand_to(self, instance: str, *, as_copy: bool = False) -> None:
        """Pass it on for that instance, which may have been restarted since it came."""
        replace(self, taker=instance, is_copy=self.is_copy or as_copy).pass_on()


class Connection(Protocol):
    """One connection of an instance, at its broker's end or at a proxy."""

    def pass_on(self, message: Publish, intercepted: int, injected: Injection | None) -> None:
        """Give the broker a message in place of the one with that id, also after the connection has ended.

        The agent may have flushed it, and a delay on the way is no loss.
        """

    def later(self, seconds: float, action: Callable[[], None]) -> None: ...


@dataclass
class _Interception:
    """The end of the chain for one message. All that comes out, but that message once, is marked as the harness's."""

    connection: Connection
    original: Publish
    id: int
    has_sent: bool = False

    def send(self, message: Publish) -> None:
        injected: Injection | None = None
        if message != self.original:
            injected = "altered"
        elif self.has_sent:
            injected = "copy"
        self.has_sent = True
        self.connection.pass_on(message, self.id, injected)


@dataclass(frozen=True)
class Outgoing:
    """A message that an instance has published, on its way along the chain to the broker."""

    instance: str
    message: Publish
    later_rules: "tuple[Rule, ...]"
    _end: _Interception

    def pass_on(self, payload: bytes | None = None) -> None:
        """To the next rule, and after the last to the broker. A `payload` takes the place of its own."""
        message = self.message if payload is None else replace(self.message, payload=payload)
        if self.later_rules:
            self.later_rules[0].on_message(replace(self, message=message, later_rules=self.later_rules[1:]))
        else:
            self._end.send(message)

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        self._end.connection.later(seconds, action)


class Rule:
    """Lets everything pass, until a subclass overrides a hook."""

    instances: Collection[str] | None = None
    """Those at whose edge it stands. `None` for all."""
    rank = 0
    """The chain is ordered by this, and then by when the rules were added."""
    held: Sequence[Input] = ()
    """The inputs that it keeps waiting."""

    def on_input(self, coming: Input) -> None:
        coming.pass_on()

    def on_message(self, outgoing: Outgoing) -> None:
        outgoing.pass_on()

    def allows(self, instance: str, kind: EffectKind, subject: str) -> bool:
        """Before each effect. One that is not allowed does not take place."""
        return True

    def fails(self, ask: Ask) -> Way | None:
        """Before each thing that an instance asks of another: in which of its ways it fails, if at all."""
        return None

    def after_effect(self, instance: str) -> None:
        """Right after a call, and in the simulator after each effect, before the instance takes another step."""

    def delay_before(self, step: Step) -> float:
        """In the simulator: for how many seconds the step is held up."""
        return 0.0

    def diverts(self, step: Step) -> bool:
        """In the simulator: whether another member of the queue group gets this message."""
        return False


class RuleChain:
    """The rules of one case. They hold over reconnects and restarts, until they are removed."""

    def __init__(self, history: History) -> None:
        self.rules: tuple[Rule, ...] = ()
        self.takes_inputs = self.takes_steps = self.takes_asks = False
        """A backend need not show what no rule has a hook for."""
        self.expects_asks = False
        """The case will add a rule that takes them. Only then do calls between agents pass through a relay."""
        self.crashed: set[str] = set()
        """Nothing that these instances do has any effect. Their brokers have not noticed, and go on sending to them."""
        self.about_to_crash: set[str] = set()
        """At one of their next effects."""
        self.kept_waiting: set[Ask] = set()
        """The calls that are never answered, for as long as their connections stay open."""
        self.serials: Counter[tuple[str, str]] = Counter()
        """By agent and subject: the serial of the latest input."""
        self.history = history

    @property
    def held(self) -> list[Input]:
        return [waiting for rule in self.rules for waiting in rule.held]

    def add(self, rule: Rule) -> None:
        self._use(tuple(sorted([*self.rules, rule], key=lambda each: each.rank)))

    def remove(self, rule: Rule) -> None:
        self._use(tuple(other for other in self.rules if other is not rule))

    def _use(self, rules: tuple[Rule, ...]) -> None:
        self.rules = rules
        self.takes_inputs = any(type(rule).on_input is not Rule.on_input for rule in rules)
        self.takes_steps = any(type(rule).delay_before is not Rule.delay_before for rule in rules)
        self.takes_asks = any(type(rule).fails is not Rule.fails for rule in rules)

    def _at(self, instance: str) -> tuple[Rule, ...]:
        if not self.rules:
            return ()
        return tuple([rule for rule in self.rules if rule.instances is None or instance in rule.instances])

    def deliver(self, arrival: Arrival) -> None:
        instance, serial = arrival.seen.instance, 0
        if subject := numbered_subject(self.history, arrival.seen):
            self.serials[agent_of(instance), subject] += 1
            serial = self.serials[agent_of(instance), subject]
        Input(arrival, subject, serial, self._at(instance)).pass_on()

    def takes_messages_of(self, instance: str) -> bool:
        return any(type(rule).on_message is not Rule.on_message for rule in self._at(instance))

    def publish(self, instance: str, message: Publish, connection: Connection, intercepted: int) -> None:
        """`intercepted` is the message's id in the history. Talk with the broker itself, such as an ack, is spared."""
        rules = () if words.is_for_the_server(message.subject) else self._at(instance)
        Outgoing(instance, message, rules, _Interception(connection, message, intercepted)).pass_on()

    def allows(self, instance: str, kind: EffectKind, subject: str = "", written: str = "") -> bool:
        """A commit with no subject has been made. `written` says what it wrote, such as `INSERT orders`."""
        if instance in self.crashed:
            return False
        if kind == "commit" and not subject:
            self.history.mark(instance, kind, written)
        elif self.takes_steps and self.history.traffic.kind(subject) is not Kind.IGNORED:
            self.history.mark(instance, "publish" if kind == "commit" else kind)
        return all(rule.allows(instance, kind, subject) for rule in self._at(instance))

    def fails(self, ask: Ask) -> Way | None:
        """Every rule sees it, so that each counts alike."""
        ways = [rule.fails(ask) for rule in self._at(ask.instance)]
        return next(filter(None, ways), None)

    def after_effect(self, instance: str) -> None:
        for rule in self._at(instance):
            rule.after_effect(instance)

    def delay_before(self, step: Step) -> float:
        return sum(rule.delay_before(step) for rule in self._at(step.instance))

    def diverts(self, step: Step) -> bool:
        """A rule that takes inputs deals them to whom it likes, so then there is nothing to choose."""
        return not self.takes_inputs and any(rule.diverts(step) for rule in self._at(step.instance))
