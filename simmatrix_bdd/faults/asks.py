"""Lists what the instances ask of stores, stubs, each other and JetStream, so that one of those things can fail."""

from typing import NamedTuple

from ..deployment import Deployment
from ..rule_chain import Rule
from ..scenario.asks import Ask, Way


class Asked(NamedTuple):
    time: float
    ask: Ask


class AskLog(Rule):
    def __init__(self, fleet: Deployment) -> None:
        self.fleet = fleet
        self.entries: list[Asked] = []
        fleet.chain.add(self)

    def fails(self, ask: Ask) -> Way | None:
        self.entries.append(Asked(self.fleet.world.now(), ask))
        return None
