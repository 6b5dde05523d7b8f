"""Finds the points of `errors`, by listing what the agents ask in an undisturbed run."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from ...contract import Contract
from ...contract.keys.claims import Claim
from ...deployment import Deployment
from ...faults.asks import AskLog
from ...faults.troubles.fail import Fail
from ...predict.oracle import is_left_to_chance
from ...scenario.asks import Ask, Way
from ...scenario.case import Case, agent_of
from ...scenario.events import SIGNAL, SendSignal
from ..journeys.events import Events
from ..points import Point, Points
from ..references import Setup, reference

_ALWAYS_TRIED = 4


class _Seen(NamedTuple):
    ask: Ask
    input: str
    """The channel of its instance's latest input."""
    depth: int


class ErrorPoints(Points):
    def of(self, claim: Claim) -> Iterator[Point]:
        for story in self._stories():
            arranged = self._arranged(*story)
            reference(self._setup, self._plain(arranged))  # raises if the fleet fails with no error
            own = [each for each in _asked(self._setup, arranged.build()) if self._may_fail(each.ask)]
            for k, (ask, _, depth) in self._chosen(own):
                for way in ask.ways:
                    trouble = Fail(self._agent, ask.kind, k, ask.target, way)
                    yield Point(self._arranged(trouble, *story), _words(ask, k, way), depth)

    def _stories(self) -> list[Events]:
        signals = (SIGNAL, *map(SendSignal, self._contract.opening_signals))
        return [(each,) for each in signals if not is_left_to_chance(self._contract, self._arranged(each).build())]

    def _may_fail(self, ask: Ask) -> bool:
        is_own = agent_of(ask.instance) == self._agent
        if is_own and not may_fail(self._contract, ask):
            self.left_out.add(f"nothing that is asked of {ask.service} was failed, since it has can_fail: false")
            return False
        return is_own

    def _chosen(self, own: list[_Seen]) -> Iterator[tuple[int, _Seen]]:
        """A poller or a long loop asks the same again and again. Then only what stands in a new place is tried."""
        counts, places = Counter[tuple[str, str]](), set()
        names = [(each.ask.kind, each.ask.target) for each in own]
        for index, (name, each) in enumerate(zip(names, own, strict=True)):
            counts[name] += 1
            place = each.input, *names[max(0, index - 1) : index + 2]
            if counts[name] <= _ALWAYS_TRIED or place not in places:
                yield counts[name], each
            else:
                self.left_out.add(f"of what an agent asks more than {_ALWAYS_TRIED} times, not every repeat was failed")
            places.add(place)


def may_fail(contract: Contract, ask: Ask) -> bool:
    """A store may have the name of an agent."""
    service = contract.stubs.get(ask.service) or contract.agents.get(ask.service)
    is_of_a_store = ask.kind not in ("call", "request") and ask.service in contract.stores
    return not service or service.can_fail or is_of_a_store


def with_its_signal_again(point: Point) -> Point:
    arranged = replace(point.arranged, timeline=[*point.arranged.timeline, point.arranged.timeline[-1]])
    return replace(point, arranged=arranged, words=f"{point.words}, and then another signal")


def _words(ask: Ask, k: int, way: Way) -> str:
    number = f" {k}" if k > 1 else ""
    return f'an error: its {ask.kind}{number} to "{ask.target}" {way}'


@lru_cache(maxsize=32)
def _asked(setup: Setup, case: Case) -> list[_Seen]:
    """By all agents, so that one run serves them all."""
    fleet = setup.fleet(case)
    fleet.deployment.chain.expects_asks = True
    with fleet:
        log = AskLog(fleet.deployment)
        for event in case.timeline:
            fleet.apply(event)
        return [_placed(fleet.deployment, time, ask) for time, ask in list(log.entries)]


def _placed(fleet: Deployment, time: float, ask: Ask) -> _Seen:
    inputs = [each for each in fleet.history.inputs.of(ask.instance) if each.time <= time]
    if not inputs:
        return _Seen(ask, "", 0)
    return _Seen(ask, inputs[-1].channel, len(fleet.history.causes_of(inputs[-1])))
