"""Switches between the previous version and the new one, and what goes with them."""

from collections import deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from typing import ClassVar

from ...deployment import Deployment
from ...deployment.redelivery import redeliver
from ...deployment.versions import MIGRATE
from ...errors import CannotTell, PointMissed
from ...rule_chain import Input, Rule
from ...scenario.case import agent_of, known_agent
from ...scenario.phrase import Phrase
from ..at_input import AtInput
from ..base import Trouble
from ..gate import Gate
from .restart import RestartAfter


@dataclass(frozen=True)
class Migrate(Trouble):
    """The new `setup` runs on each SQL store while the agents go on. The first upgrade does that by itself."""

    kind, phrase = MIGRATE, Phrase("the stores are migrated")
    changes_versions = True

    def begin(self, fleet: Deployment) -> None:
        fleet.versions.migrate(fleet.world.stores)


@dataclass(frozen=True)
class Upgrade(Trouble):
    """SIGTERM for the agent's instances, or for one instance, and a start of the new version."""

    kind, phrase = "upgrade", Phrase("{agent:Name} is upgraded")
    changes_versions = True
    is_back: ClassVar[bool] = False
    agent: str

    def begin(self, fleet: Deployment) -> None:
        _switch(fleet, self.agent, is_back=self.is_back)


class RollBack(Upgrade):
    """The same, to the previous version. The stores stay as they are."""

    kind, phrase = "rollback", Phrase("{agent:Name} is rolled back")
    is_back = True


class UpgradeBefore(AtInput):
    """Once it has done its earlier inputs. That input and later ones wait, if the new version reads them too."""

    kind = "upgrade-before"
    phrase = Phrase('{agent:Name} is upgraded before its input {n:Count} on "{subject:Quoted}"')
    changes_versions = needs_the_agent_alone = marks_itself = True
    is_back: ClassVar[bool] = False

    def strike_at(self, gate: Gate, point: Input) -> None:
        gate.rest()
        gate.note_strike()
        _switch_at(gate, is_back=self.is_back)


class RollBackBefore(UpgradeBefore):
    """The same, to the previous version."""

    kind = "rollback-before"
    phrase = Phrase('{agent:Name} is rolled back before its input {n:Count} on "{subject:Quoted}"')
    is_back = True


class UpgradeAfter(RestartAfter):
    """SIGTERM right after that effect, so that the new version finds work half done, such as a row in an outbox."""

    kind = "upgrade-after"
    phrase = Phrase(
        '{agent:Name} is upgraded after {effect:Effect} {k:Count} for its input {n:Count} on "{subject:Quoted}"'
    )
    changes_versions = True
    is_back: ClassVar[bool] = False

    def start_again(self, gate: Gate, instance: str) -> None:
        gate.advice = ""
        _switch_at(gate, is_back=self.is_back, stopped=[instance])

    def as_a_restart(self) -> RestartAfter:
        return RestartAfter(self.agent, self.n, self.subject, self.effect, self.k)


class RollBackAfter(UpgradeAfter):
    """The same, to the previous version."""

    kind = "rollback-after"
    phrase = Phrase(
        '{agent:Name} is rolled back after {effect:Effect} {k:Count} for its input {n:Count} on "{subject:Quoted}"'
    )
    is_back = True


SWITCHES = Upgrade, UpgradeBefore, UpgradeAfter
"""With their subclasses."""


def _switch_at(gate: Gate, *, is_back: bool, stopped: Collection[str] = ()) -> None:
    waiting = list(gate.held)
    _switch(gate.fleet, gate.agent, is_back=is_back, stopped=stopped)
    for each in waiting:
        with suppress(PointMissed):  # it came by a subject or a consumer that this version does not have
            gate.release(each)


def _switch(fleet: Deployment, target: str, *, is_back: bool, stopped: Collection[str] = ()) -> None:
    """The instances that were `stopped` for it have had their SIGTERM."""
    state, versions = fleet.state, fleet.versions
    if fleet.case.previous is None:
        raise CannotTell("this case began without versions; say which agents run the previous one")
    instances = [each for each in state.named(target) if (each in versions.old) != is_back]
    if not instances:
        advice = "" if is_back else f"; first say: Given {target} runs the previous version"
        raise CannotTell(f"{target} runs the {'previous' if is_back else 'new'} version already{advice}")
    versions.migrate(fleet.world.stores)
    running = [each for each in instances if each in state.running]
    meant_to_run = [each for each in instances if each in (*running, *stopped) or versions.is_absent(each)]
    state.running -= set(running)
    fleet.stop(running)
    fleet.kill([*running, *stopped])
    versions.old ^= set(instances)
    starting = [each for each in meant_to_run if not versions.is_absent(each)]
    state.running |= set(starting)
    fleet.start(starting)
    redeliver(fleet, agent_of(instances[0]))


@dataclass(frozen=True)
class InTurn(Trouble):
    """The first instance gets the next input, the second the one after, and so on. They have to share a queue."""

    kind, phrase = "in-turn", Phrase("the instances of {agent:Name} take its inputs in turn")
    strikes_at_once = False
    agent: str

    def begin(self, fleet: Deployment) -> None:
        instances = fleet.state.up(known_agent(fleet.contract, self.agent))
        if len(instances) < 2 or not fleet.history.flow.agents[self.agent].queue:
            raise CannotTell(f"{self.agent} needs queue: true, and two instances that run")
        dealer = _Dealer(instances, is_immediate=fleet.backend == "in-process")
        fleet.resources.append(dealer)
        fleet.chain.add(dealer)


class _Dealer(Rule):
    """On real brokers, only the harness's own thread can hand an input to another instance."""

    rank = -1

    def __init__(self, instances: list[str], *, is_immediate: bool) -> None:
        self.instances, self._is_immediate = instances, is_immediate
        self._takers = cycle(instances)
        self._incoming: deque[Input] = deque()

    def on_input(self, coming: Input) -> None:
        if not coming.subject:
            coming.pass_on()
            return
        self._incoming.append(coming)
        if self._is_immediate:
            self.check()

    def check(self) -> None:
        while self._incoming:
            coming = self._incoming.popleft()
            try:
                coming.hand_to(next(self._takers))
            except PointMissed:  # they do not share this one
                coming.pass_on()

    def activity(self) -> object:
        return None

    def close(self) -> None:
        self._incoming.clear()
