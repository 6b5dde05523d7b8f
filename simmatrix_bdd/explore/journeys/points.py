"""Finds the points at which a claim is tried along a journey. They are of the same kinds as for single signals."""

from collections.abc import Iterator
from dataclasses import replace

from ...contract.keys.claims import Claim
from ...faults.troubles.outage import BrokerOutage
from ...fleet.observe import observations_of
from ..errors.points import ErrorPoints
from ..points import Point, Points, outage_of
from ..references import Setup
from .events import Events, Pair, pairs_in


class JourneyPoints(Points):
    def __init__(self, setup: Setup, agent: str, title: str) -> None:
        super().__init__(setup, agent)
        self._title, self._events = title, self._journey(title)

    def gives_it_work(self) -> bool:
        """Or may, if it cannot be run. The agent has to get an input, and to be seen at work."""
        if not self._events:
            return True
        observed = observations_of(self._contract, self._setup.backend, for_a_journey=True)
        is_seen = observed is not None and self._agent not in observed.habits.sinks
        return is_seen and bool(self._inputs(self._arranged(*self._events)))

    def of(self, claim: Claim) -> Iterator[Point]:
        for point in super().of(claim) if self._events else ():
            yield replace(point, words=f'{point.words}, along "{self._title}"')

    def _stories(self) -> list[Events]:
        return [self._events]

    def _pairs(self) -> list[Pair]:
        return list(pairs_in(self._events))

    def _gaps(self) -> list[tuple[Events, Events]]:
        """Also before a wait, since a timer has to outlive the restart."""
        return [(self._events[:index], self._events[index:]) for index in range(1, len(self._events))]

    def _bursts(self) -> Iterator[Point]:
        return iter(())

    def _outages(self) -> Iterator[Point]:
        length = outage_of(self._setup)
        for before, after in self._gaps():
            arranged = self._arranged(*before, BrokerOutage(self._agent, length), *after)
            yield Point(arranged, f"a broker that is away for {length}")


class JourneyErrorPoints(JourneyPoints, ErrorPoints):
    pass
