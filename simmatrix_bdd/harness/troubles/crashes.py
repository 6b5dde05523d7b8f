"""A crash between two effects, and the run that shows which effects there are."""

from collections import Counter
from typing import NamedTuple

from ...backends.base import Troubling
from ...history.traffic import Kind
from ...history.witness import EffectKind, Witness
from ...model import troubles
from ..deployment import Deployment
from .base import Plot
from .inlet import Input, PointMissed
from .inputs import InputPlot


class Deed(NamedTuple):
    """One effect of an input."""

    kind: EffectKind
    k: int
    """Among those of its kind."""
    subject: str


class _Tally(Witness):
    """Counts what one instance does from now on."""

    def __init__(self, deployment: Deployment, instance: str, crash: troubles.Crash | None = None) -> None:
        self.deeds: list[Deed] = []
        self.is_struck = False
        self._traffic, self._instance, self._crash = deployment.history.traffic, instance, crash
        self._counts: Counter[str] = Counter()
        self._deployment = deployment
        assert isinstance(deployment.world, Troubling)
        deployment.world.report_to(self)

    def allows(self, instance: str, kind: EffectKind, subject: str = "") -> bool:
        if instance != self._instance or (kind == "publish" and self._traffic.kind(subject) is Kind.IGNORED):
            return True
        self._counts[kind] += 1
        self.deeds.append(Deed(kind, self._counts[kind], self._traffic.channel(subject) if subject else ""))
        if self._crash and (kind, self._counts[kind]) == (self._crash.effect, self._crash.k):
            self._deployment.history.strikes.append(self._deployment.world.now())
            self.is_struck = True
            return self._crash.side == "after"
        return True

    def is_to_crash(self, instance: str) -> bool:
        return self._crash is not None and instance == self._instance

    def has_crashed(self, instance: str) -> bool:
        return self.is_struck and instance == self._instance


class CrashPlot(InputPlot[troubles.Crash]):
    """The instance has that input alone: earlier ones are done, and later ones wait."""

    holds_later_ones = True

    def strike(self, point: Input) -> bool:
        deployment, world, instance = self.deployment, self.deployment.world, point.instance
        assert isinstance(world, Troubling)
        if point.n > 1 or len(deployment.history.inputs.of(instance)) > 0:
            self.rest(unless=lambda: point.is_request)
        tally = _Tally(deployment, instance, self.trouble)
        deployment.supervised.add(instance)
        self.inlet.release(point)
        is_struck = (
            self.wait_for(lambda: tally.is_struck or world.exit_status(instance) is not None) and tally.is_struck
        )
        deployment.supervised.discard(instance)
        if not is_struck:
            world.report_to(Witness())
            deployment.wait(lambda: True)  # fails if it has exited by itself
            done = ", ".join(deed.kind for deed in tally.deeds) or "nothing that this backend sees"
            raise PointMissed(
                f"{self.agent} made no {self.trouble.effect} {self.trouble.k} for that input: it made {done}"
            )
        deployment.state.running.discard(instance)
        world.kill(instance)
        self.rest(needs_are_met=False)
        world.hang_up(instance)
        deployment.kill([instance])
        world.report_to(Witness())
        self.start_again([instance])
        return True


class OneByOnePlot(Plot):
    def __init__(self, deployment: Deployment, trouble: troubles.OneByOne) -> None:
        super().__init__(deployment, trouble.agent)
        self.deeds: dict[tuple[str, int], list[Deed]] = {}
        """By input."""

    def holds(self, coming: Input) -> bool:
        return True

    def play(self) -> bool:
        held = self.inlet.held
        while self.wait_for(lambda: held):
            if self.deeds:
                self.rest(unless=lambda: held[0].is_request)
            self.deeds[held[0].subject, held[0].n] = _Tally(self.deployment, held[0].instance).deeds
            self.inlet.release(held[0])
        assert isinstance(self.deployment.world, Troubling)
        self.deployment.world.report_to(Witness())
        return True
