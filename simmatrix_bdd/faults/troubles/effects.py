"""The effects that an agent has for one input, and the run that shows which there are."""

from collections import Counter
from typing import NamedTuple

from ...backends.base import Troubling
from ...fleet.deployment import Deployment
from ...history.traffic import Kind
from ...history.witness import EffectKind, Witness
from ...scenario import troubles
from .base import Plot
from .inlet import Input, PointMissed


class Deed(NamedTuple):
    """One effect of an input."""

    kind: EffectKind
    k: int
    """Among those of its kind."""
    subject: str

    @property
    def tells_others(self) -> bool:
        return self.kind in ("publish", "call")


class EffectLog(Witness):
    """Lists what one instance does from now on. A trouble strikes at the effect that is `awaited`."""

    def __init__(self, deployment: Deployment, instance: str, awaited: tuple[str, int] | None = None) -> None:
        self.deeds: list[Deed] = []
        self.counts: Counter[str] = Counter()
        self.is_struck = False
        self.deployment, self.instance, self._awaited = deployment, instance, awaited
        self._report_to(self)

    def close(self) -> None:
        self._report_to(Witness())

    def _report_to(self, witness: Witness) -> None:
        assert isinstance(self.deployment.world, Troubling)
        self.deployment.world.report_to(witness)

    def allows(self, instance: str, kind: EffectKind, subject: str = "") -> bool:
        traffic = self.deployment.history.traffic
        if instance != self.instance or (kind == "publish" and traffic.kind(subject) is Kind.IGNORED):
            return True
        self.counts[kind] += 1
        self.deeds.append(Deed(kind, self.counts[kind], traffic.channel(subject) if subject else ""))
        return self.strike() if (kind, self.counts[kind]) == self._awaited else True

    def strike(self) -> bool:
        """Whether the effect still takes place."""
        self.deployment.history.strikes.append(self.deployment.world.now())
        self.is_struck = True
        return True

    def await_strike(self, plot: Plot) -> None:
        """The instance may end meanwhile, if that is the trouble's doing."""
        deployment, instance = self.deployment, self.instance
        deployment.supervised.add(instance)
        plot.wait_for(lambda: self.is_struck or deployment.world.exit_status(instance) is not None)
        deployment.supervised.discard(instance)
        if not self.is_struck:
            self.close()
            deployment.wait(lambda: True)  # fails if it has exited by itself
            assert self._awaited
            kind, k = self._awaited
            done = ", ".join(deed.kind for deed in self.deeds) or "nothing that this backend sees"
            raise PointMissed(f"{plot.agent} made no {kind} {k} for that input: it made {done}")


class OneByOnePlot(Plot):
    def __init__(self, deployment: Deployment, trouble: troubles.OneByOne) -> None:
        super().__init__(deployment, trouble.agent)
        self.deeds: dict[tuple[str, int], list[Deed]] = {}
        """By input."""

    def holds(self, coming: Input) -> bool:
        return True

    def play(self) -> bool:
        held, log = self.inlet.held, None
        while self.wait_for(lambda: held):
            if self.deeds:
                self.rest(unless=lambda: held[0].is_request)
            log = EffectLog(self.deployment, held[0].instance)
            self.deeds[held[0].subject, held[0].n] = log.deeds
            self.inlet.release(held[0])
        if log:
            log.close()
        return True
