"""Finds out which effects each input of an agent has, by handing it one input at a time."""

from dataclasses import dataclass, field
from functools import lru_cache

from ..deployment import Deployment
from ..errors import FleetFailure
from ..faults.effects import EffectLog, InputEffect
from ..faults.gate import Gate, GatedTrouble
from ..rule_chain import Input
from ..scenario.case import Case
from ..scenario.events import Stored
from ..scenario.phrase import Phrase
from .references import Setup

EffectsByInput = dict[tuple[str, int], list[InputEffect]]


@dataclass(frozen=True)
class OneByOne(GatedTrouble):
    """No step asks for this."""

    kind, phrase = "one-by-one", Phrase("{agent:Name} gets one input at a time")
    agent: str
    effects: EffectsByInput = field(default_factory=dict, compare=False)
    """Filled in by the run, for each input's subject and number."""

    def stored(self) -> Stored:
        return self.kind, self.agent, ""

    def begin(self, fleet: Deployment) -> None:
        Gate(fleet, self, self.agent)

    def holds(self, gate: Gate, coming: Input) -> bool:
        return True

    def await_moment(self, gate: Gate) -> bool:
        return True

    def strike(self, gate: Gate) -> None:
        held, log = gate.held, None
        while gate.wait_for(lambda: held):
            if log:
                gate.rest(unless=lambda: held[0].is_request)
                log.close()
            log = EffectLog(gate, held[0].instance)
            self.effects[held[0].subject, gate.number_of(held[0])] = log.effects
            gate.release(held[0])
        if log:
            log.close()


def effects_by_input(setup: Setup, case: Case) -> EffectsByInput:
    """The case has a `OneByOne`. Claims share its run in-process, where no load can have cut it short."""
    return _run_once(setup, case) if setup.backend == "in-process" else _run(setup, case)


def _run(setup: Setup, case: Case) -> EffectsByInput:
    with setup.fleet(case) as fleet:
        try:
            for event in case.timeline:
                fleet.apply(event)
        except FleetFailure as failure:
            fleet.explain(failure)
            raise FleetFailure(f"With one input at a time: {failure}") from None
    return next(event.effects for event in case.timeline if isinstance(event, OneByOne))


_run_once = lru_cache(maxsize=256)(_run)
