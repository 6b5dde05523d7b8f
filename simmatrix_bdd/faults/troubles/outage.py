"""A broker that is away for one agent. An instance that exits meanwhile is started again, as a supervisor would."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from ...deployment import Deployment
from ...deployment.changes import carry_out
from ...deployment.deployment import Condition, never
from ...errors import CannotTell, Harm
from ...scenario.events import Start, Stored
from ...scenario.phrase import Phrase, Sentence
from ..base import Fault, Trouble

_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.5, 30.0
_REMEDY = (
    "Let the client reconnect without end, as with max_reconnect_attempts=-1, and have the loop that reads go on "
    "after an error. Or exit once the connection is closed, so that a supervisor starts the agent again."
)


@dataclass(frozen=True)
class BrokerOutage(Trouble):
    """Its connections break, and new ones are refused. An instance that exits is started again."""

    kind, phrase = "outage", Phrase("the broker of {agent:Name} is away for {duration:Duration}")
    agent: str
    duration: str

    def remedy(self, harm: Harm) -> str:
        return _REMEDY

    def begin(self, fleet: Deployment) -> None:
        if not (instances := fleet.state.up(self.agent)):
            raise CannotTell(f"{self.agent} is not running")
        _undergo(fleet, self.waits_for, instances, are_running=True)


@dataclass(frozen=True)
class StartInOutage(Start, Fault):
    """It has to be down. Waits until it is ready, once the broker is back."""

    kind = "start-in-outage"
    phrase = Phrase("{agent:Name} is started while its broker is away for {duration:Duration}")
    duration: str

    def remedy(self, harm: Harm) -> str:
        return _REMEDY

    def begin(self, fleet: Deployment) -> None:
        carry_out(fleet, Start(self.target), start=partial(_undergo, fleet, self.waits_for, are_running=False))

    @classmethod
    def of_step(cls, **arguments: Any) -> Self:
        return cls(arguments["agent"], arguments["duration"])

    def sentence(self) -> Sentence:
        return Sentence.of(self.phrase, agent=self.target, duration=self.duration)

    def stored(self) -> Stored:
        return self.kind, self.target, self.duration

    @classmethod
    def from_stored(cls, target: str, detail: str) -> Self:
        return cls(target, detail)


def _undergo(fleet: Deployment, seconds: float, instances: list[str], *, are_running: bool) -> None:
    world, contract = fleet.world, fleet.contract
    fleet.supervised |= set(instances)
    for instance in instances:
        world.set_broker_away(instance, True)
        if not are_running:
            fleet.launch(instance)
    until = world.now() + seconds
    _supervise(fleet, instances, lambda: until - world.now(), never)
    for instance in instances:
        world.set_broker_away(instance, False)

    def unready_ones() -> list[str]:
        return [i for i in instances if world.exit_status(i) is not None or fleet.awaited(i)]

    # A client that doubles its pauses may by now pause for as long as the outage was.
    patience = contract.bus.timeout + 2 * seconds
    deadline = fleet.time_limit(patience)
    _supervise(fleet, instances, deadline.left, lambda: not unready_ones())
    if late := unready_ones():
        limit = f"{patience:g}s (bus.timeout and twice the outage) after its broker came back"
        raise fleet.not_ready(late, limit, deadline)
    fleet.supervised -= set(instances)
    fleet.await_ready()


def _supervise(fleet: Deployment, instances: list[str], left: Callable[[], float], unless: Condition) -> None:
    backoff = _FIRST_BACKOFF

    def ended() -> list[str]:
        return [instance for instance in instances if fleet.world.exit_status(instance) is not None]

    while left() > 1e-9 and not unless():
        fleet.wait(lambda: unless() or ended(), left())
        if ended():
            fleet.idle(min(backoff, left()))
            backoff = min(2 * backoff, _LONGEST_BACKOFF)
            for instance in ended() if left() > 1e-9 else ():
                fleet.launch(instance)
