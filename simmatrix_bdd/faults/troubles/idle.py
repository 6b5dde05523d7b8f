"""Time that passes."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...contract import BackendName, Contract
from ...deployment import Deployment
from ...errors import Skip
from ...scenario.events import Event
from ...scenario.phrase import Phrase
from ..base import Trouble
from ..gate import open_gates

TOO_LONG = "cannot be tried on real time"


@dataclass(frozen=True)
class Idle(Trouble):
    """Time passes. On real brokers, a journey with a wait above `bus.timeout` is skipped."""

    kind, phrase = "idle", Phrase("the fleet is left alone for {duration:Duration}")
    excuses_dead_letters = False
    duration: str

    def begin(self, fleet: Deployment) -> None:
        """A timer may bring the input that a trouble is waiting for."""
        until = fleet.world.now() + self.waits_for
        while open_gates(fleet) and (left := until - fleet.world.now()) > 1e-9:
            if fleet.wait(lambda: any(gate.may_strike() for gate in open_gates(fleet)), left):
                next(gate for gate in open_gates(fleet) if gate.may_strike()).strike()
        fleet.leave_alone(until - fleet.world.now())
        if fleet.backend == "in-process" and self.waits_for > fleet.contract.bus.timeout:
            for store in fleet.contract.stores.values():
                if store.keys.server or store.keys.start or store.keys.read:
                    fleet.history.remarks.append(f"the clock of the store {store.name} is real, so it missed a wait")


def require_time_for(contract: Contract, backend: BackendName, timeline: Iterable[Event]) -> None:
    """Of a journey, whose waits were written with virtual time in mind."""
    for event in timeline:
        if backend != "in-process" and isinstance(event, Idle) and event.waits_for > contract.bus.timeout:
            raise Skip(f"a wait of {event.duration} {TOO_LONG}: it is above bus.timeout ({contract.bus.timeout:g}s)")
