"""Troubles that wait for an input, and the gate at which each keeps inputs waiting until its moment has come.

Such a trouble's step stands before the signal. Any number may wait at once. While one of them waits for the fleet,
those whose moment comes strike too.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

from ..bus.nats.protocol import acks
from ..deployment import Deployment, due
from ..deployment.deployment import LONGEST_STEP, Condition, never
from ..deployment.redelivery import redeliver
from ..deployment.settling import Due, settle
from ..errors import PointMissed
from ..history.entries import Mark
from ..rule_chain import Input, Rule
from .base import Trouble

_REMINDER = 0.25
"""How often JetStream hears that a waiting message is in hand, so that it does not send it again."""


@dataclass(frozen=True)
class GatedTrouble(Trouble):
    strikes_at_once, is_marked_where_it_strikes = False, True
    hurries: ClassVar[bool] = False
    """Until it has struck, a signal does not wait for the fleet to settle after the one before."""
    needs_the_agent_alone: ClassVar[bool] = False
    """Inputs after its own wait until it is over, and so do other such troubles of that agent."""
    strikes_mid_input: ClassVar[bool] = False
    """It strikes while the agent works on the input, and not before that is handed over."""
    marks_itself: ClassVar[bool] = False
    """It first waits, and calls the gate's `mark` or `note_strike` when it does its harm."""

    def begin(self, fleet: Deployment) -> None:
        Gate(fleet, self, "")

    def holds(self, gate: "Gate", coming: Input) -> bool:
        return False

    def is_ready(self, gate: "Gate") -> bool:
        return False

    def await_moment(self, gate: "Gate") -> bool:
        """After each event. False if it has to wait for a further one."""
        return gate.wait_for(lambda: gate.is_over or gate.may_strike())

    def strike(self, gate: "Gate") -> None:
        """Afterwards, the gate lets through all that it still holds."""


class Gate(Rule):
    """The rule of one trouble. Inputs come in on any thread, and are dealt with whenever the harness looks."""

    def __init__(self, fleet: Deployment, trouble: GatedTrouble, agent: str) -> None:
        self.fleet, self.trouble, self.agent = fleet, trouble, agent
        self.instances = list(fleet.state.instances.get(agent, ()))
        self.held: list[Input] = []
        self.is_last_chance = False
        """The scenario has nothing ahead that could bring an input."""
        self.is_striking = self.is_over = False
        self.predicted = Due()
        """Of the latest event."""
        self.longest_wait: tuple[float, Input] | None = None
        """For how many seconds the trouble delayed an input, and which."""
        self.deliveries_before_strike = 0
        """How many the history had when the trouble began to strike."""
        self.marked: Mark | None = None
        self.advice = ""
        """For a failure after this trouble."""
        self.objection: Callable[[], str] = str
        """Says why such a failure may be the harness's own doing, if it may."""
        self.why_missed: Callable[[], str] = str
        """Says what happened instead, if its moment never came."""
        self._serials_before = fleet.chain.serials.copy()
        self._signals_before = len(fleet.history.signals)
        self._incoming: deque[Input] = deque()
        self._seen: dict[tuple[str, int], Input] = {}
        self._reminded = 0.0
        fleet.resources.append(self)
        # On its way in, an input is first reordered or copied, then waits for a restart, and last is interrupted.
        self.rank = 2 if trouble.strikes_mid_input else 1 if trouble.needs_the_agent_alone else 0
        fleet.chain.add(self)

    @property
    def signals(self) -> int:
        """How many have been sent since the trouble's step."""
        return len(self.fleet.history.signals) - self._signals_before

    def on_input(self, coming: Input) -> None:
        if coming.subject and not self.is_over:
            self._incoming.append(coming)
        else:
            coming.pass_on()

    def check(self) -> None:
        while self._incoming:
            coming = self._incoming.popleft()
            self._seen.setdefault((coming.subject, self.number_of(coming)), coming)
            if not self.is_over and self.trouble.holds(self, coming):
                self.held.append(coming)
            else:
                coming.pass_on()
        self._remind_jetstream()

    def _remind_jetstream(self) -> None:
        fleet, world = self.fleet, self.fleet.world
        is_needed = any(each.is_durable for each in fleet.chain.held)
        fleet.longest_step = _REMINDER / 2 if is_needed else LONGEST_STEP
        if world.now() > self._reminded + _REMINDER:
            self._reminded = world.now()
            for waiting in self.held:
                if waiting.is_durable:
                    world.acknowledge(waiting.seen.reply, acks.IN_PROGRESS)

    def activity(self) -> object:
        return sum(not each.is_request for each in self.held)

    def close(self) -> None:
        """Lets everything through, in its order."""
        self.check()
        while self.held:
            self.release(self.held[0])
        self.is_over = True
        self.fleet.chain.remove(self)
        self.check()

    def serial_of(self, subject: str, n: int) -> int:
        return self._serials_before[self.agent, subject] + n

    def number_of(self, coming: Input) -> int:
        return coming.serial - self._serials_before[self.agent, coming.subject]

    def find(self, subject: str, n: int) -> Input | None:
        """That input, once it has come."""
        return self._seen.get((subject, n))

    def release(self, waiting: Input, instance: str | None = None) -> None:
        self.held.remove(waiting)
        self.note_wait(self.fleet.world.now() - waiting.seen.time, waiting)
        waiting.hand_to(instance or waiting.instance)

    def note_wait(self, seconds: float, waiting: Input) -> None:
        if not self.longest_wait or seconds > self.longest_wait[0]:
            self.longest_wait = seconds, waiting

    def note_strike(self, instance: str = "") -> None:
        """A signal that is still waiting for its answer may now get another, or none."""
        self.fleet.history.strikes.append(self.fleet.world.now())
        self.mark(instance)

    def mark(self, instance: str = "") -> None:
        """Shows the trouble at this moment, unless it has been. An `instance` is struck in the midst of its work."""
        if not self.marked:
            self.marked = self.fleet.history.mark(instance or self.agent, "trouble", str(self.trouble.sentence()))

    def may_strike(self) -> bool:
        """Its moment has come, and no gate further on still keeps an earlier input from the agent."""
        rules = self.fleet.chain.rules
        further = [rule for rule in rules[rules.index(self) + 1 :] if isinstance(rule, Gate)]
        is_blocked = any(
            gate.agent == self.agent and gate.trouble.needs_the_agent_alone and gate.held for gate in further
        )
        return self.trouble.is_ready(self) and not is_blocked

    def strike(self) -> None:
        self.is_striking, self.deliveries_before_strike = True, len(self.fleet.history.delivered)
        if not self.trouble.marks_itself:
            self.mark()
        try:
            self.trouble.strike(self)
        except PointMissed as missed:
            if len(all_gates(self.fleet)) > 1 and not missed.details:
                missed.details.append(f"That is the step: {self.trouble.sentence()}")
            raise
        self.close()
        self.is_striking = False
        for gate in open_gates(self.fleet):  # the oracle knows nothing of what this has done
            gate.predicted = replace(gate.predicted, patience=due.PATIENCE_UNDER_FAULTS)

    def wait_for(self, condition: Condition) -> bool:
        """False if the fleet comes to rest first."""
        self.await_predicted(unless=condition)
        self.rest(unless=condition)
        return bool(condition())

    def await_predicted(self, unless: Condition = never) -> None:
        """Nothing is predicted while an input is kept waiting."""
        self._settle(self.predicted, unless=unless, is_in_vain=lambda: self.fleet.chain.held)

    def rest(self, unless: Condition = never, *, needs_are_met: bool = True) -> None:
        """Until the agents have done what they can with the inputs that have reached them."""
        debts = due.debts(self.fleet, needs_are_met=needs_are_met)
        self._settle(debts, unless=unless, is_in_vain=lambda: any(each.is_request for each in self.fleet.chain.held))
        self.await_calm(self.fleet.quiet, unless)

    def await_calm(self, seconds: float, unless: Condition = never) -> None:
        self._settle(calm=seconds, unless=unless)

    def idle(self, seconds: float) -> None:
        self.wait(never, seconds)

    def wait(self, condition: Condition, seconds: float) -> None:
        """Whenever the moment of another trouble comes meanwhile, that one strikes."""
        until = self.fleet.world.now() + seconds
        while self.fleet.wait(lambda: self._other_to_strike() or condition(), until - self.fleet.world.now()):
            if not (other := self._other_to_strike()):
                return
            other.strike()

    def finish_earlier_inputs(self, point: Input) -> None:
        if self.number_of(point) > 1 or self.fleet.history.inputs.of(point.instance):
            self.rest(unless=lambda: point.is_request)

    def _settle(
        self, *awaited: Due, calm: float | None = None, unless: Condition, is_in_vain: Condition = never
    ) -> None:
        """Whenever the moment of another trouble comes meanwhile, that one strikes first."""
        while True:
            settle(self.fleet, *awaited, calm=calm, unless=lambda: unless() or is_in_vain() or self._other_to_strike())
            if unless() or not (other := self._other_to_strike()):
                return
            other.strike()

    def _other_to_strike(self) -> "Gate | None":
        gates = open_gates(self.fleet)
        taken = {gate.agent for gate in gates if gate.is_striking and gate.trouble.needs_the_agent_alone}
        others = [gate for gate in gates if gate is not self and not gate.is_striking and gate.agent not in taken]
        return next((gate for gate in others if gate.may_strike()), None)

    def restart(self) -> None:
        """SIGTERM for all of the agent's instances, and a start."""
        self.note_strike()
        instances = self.fleet.state.up(self.agent)
        self.fleet.state.running -= set(instances)
        self.fleet.stop(instances)
        self.start_again(instances)

    def start_again(self, instances: list[str]) -> None:
        self.fleet.kill(instances)
        self.fleet.state.running |= set(instances)
        self.fleet.start(instances)
        redeliver(self.fleet, self.agent)


def all_gates(fleet: Deployment) -> list[Gate]:
    """In the order of their steps."""
    return [resource for resource in fleet.resources if isinstance(resource, Gate)]


def open_gates(fleet: Deployment) -> list[Gate]:
    """Those whose trouble is not over."""
    return [gate for gate in all_gates(fleet) if not gate.is_over]


def is_hurried(fleet: Deployment) -> bool:
    """Whether the next signal has to follow without waiting for the fleet to settle."""
    return any(gate.trouble.hurries for gate in open_gates(fleet))


def follow_event(fleet: Deployment, predicted: Due, *, is_last: bool) -> None:
    """Lets each trouble strike whose moment the latest event brings. After the last that could, none may be left."""
    for gate in open_gates(fleet):
        gate.predicted, gate.is_last_chance = predicted, is_last
    for gate in open_gates(fleet):
        if gate.trouble.hurries:
            _strike_at_its_moment(gate)
    if not is_hurried(fleet):
        while any(map(_strike_at_its_moment, open_gates(fleet))):
            pass  # each strike may have brought the moment of another
    if is_last and (missed := open_gates(fleet)):
        for gate in missed:
            gate.close()
        text = f"the signals never brought the fleet to this point: {missed[0].trouble.sentence()}"
        raise PointMissed(text, *filter(None, [missed[0].why_missed()]))


def require_no_gate(fleet: Deployment) -> None:
    """Before a verdict, or before a signal that another step sends itself, which no trouble would follow."""
    for gate in open_gates(fleet):
        raise PointMissed(f"this has not happened, since no step after it sends a signal: {gate.trouble.sentence()}")


def _strike_at_its_moment(gate: Gate) -> bool:
    if not gate.is_over and gate.trouble.await_moment(gate) and not gate.is_over:
        gate.strike()
    return gate.is_over
