"""The chaos faults that have struck a fleet and have not been healed yet."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

from ..deployment import Deployment
from ..deployment.changes import note
from ..deployment.due import Mark
from ..errors import CannotTell
from ..faults.base import ChaosFault, Undo
from ..scenario import events

log = logging.getLogger("simmatrix.chaos")


class Struck(NamedTuple):
    fault: ChaosFault
    mark: Mark
    undo: Undo


class FaultsInForce:
    def __init__(self, deployment: Deployment) -> None:
        self.struck: list[Struck] = []
        self._deployment = deployment

    @property
    def longest_delay(self) -> float:
        return sum(each.fault.longest_delay(self._deployment.contract) for each in self.struck)

    def begin(self, fault: ChaosFault, mark: Mark) -> None:
        deployment, text = self._deployment, str(fault.sentence())
        deployment.state.named(fault.target)  # refuses an unknown one
        deployment.excuse_dead_letters()
        log.info("CHAOS %s", text)
        deployment.lasting_faults = self._lasting(fault)
        note(deployment, fault, text, begins_a_fault=True)
        try:
            self.struck.append(Struck(fault, mark, fault.begin(deployment) or Undo()))
        finally:
            deployment.lasting_faults = self._lasting()

    def _lasting(self, *further: ChaosFault) -> list[str]:
        return [fault.target for fault in (*(each.fault for each in self.struck), *further) if fault.lasts]

    def pauses_of(self, target: str) -> list[Struck]:
        named = set(self._deployment.state.named(target))
        pauses = [each for each in self.struck if each.undo.paused and named >= set(each.undo.paused)]
        if not pauses:
            raise CannotTell(f"cannot resume {target}: it is not paused, or was paused under another name")
        return pauses

    def lift(self, lifted: list[Struck], now: Mark) -> tuple[Mark, bool]:
        """Returns from when effects are due, which is the start of the first pause, and whether they are sure."""
        deployment = self._deployment
        pauses = [each.mark for each in lifted if deployment.paused.intersection(each.undo.paused)]
        mark = pauses[0] if pauses else now
        since = [action.event for action in deployment.history.actions if action.id > mark.id]
        for each in lifted[::-1]:
            self.struck.remove(each)
            deployment.lasting_faults = self._lasting()
            text = f"healed: {each.fault.sentence()}"
            log.info("CHAOS %s", text)
            note(deployment, events.Lift(each.fault.target), text)
            each.undo.action()
        return mark, not pauses or (len(since) == 2 and isinstance(since[1], events.SendSignal))


def repairs(deployment: Deployment) -> Iterator[events.Event]:
    """Reconnects every host, and brings back all but the agents and stubs that the case began without."""
    case, state = deployment.case, deployment.state
    for name, mode in state.stubs.items():
        if mode != "up" and name not in dict(case.stubs):
            yield events.SetStub(name, "up")
    for agent, hosts in case.instances.items():
        for instance, host in hosts.items():
            if host in state.cut:
                yield events.Reconnect(instance)
        if agent not in case.down and len(state.up(agent)) < len(hosts):
            yield events.Start(agent)
