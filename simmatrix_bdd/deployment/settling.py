"""The one way to wait for a fleet: until what is due has come, and then until nothing changes any more.

It knows nothing of the scenario. A prediction only says what is due, and giving up on that is no failure: the checks
say what is missing.
"""

from collections.abc import Callable
from dataclasses import dataclass

from ..checks.drift import stray_outputs
from ..errors import OutOfTime
from ..history.entries import Rest
from ..history.tables import Table
from .deployment import Condition, Deployment, never
from .unsettled import kept_moving

_LONGEST_WATCH = 1.0


@dataclass(frozen=True)
class Due:
    """Something that should come about. The bus wakes the harness, but the stores have to be polled."""

    on_bus: Callable[[], bool] = lambda: True
    in_stores: Callable[[], bool] = lambda: True
    patience: float | None = None
    """For how many seconds it is awaited, if not for bus.timeout."""

    def has_come(self) -> bool:
        return self.on_bus() and self.in_stores()


class Calm:
    """So many seconds without activity. A subclass may have its own idea of what that is."""

    def __init__(self, deployment: Deployment, seconds: float) -> None:
        self.deployment, self.seconds = deployment, seconds
        self.since = deployment.world.now()
        """When the fleet was last seen at work."""
        self._seen = self.activity()

    def activity(self) -> object:
        """Changes whenever the fleet is at work."""
        deployment = self.deployment
        history = deployment.history
        if deployment.observed:  # the stubs' own count has the periodic calls too
            others = [resource.activity() for resource in deployment.resources if resource is not deployment.stubs]
            sent = len(history.counted), len(history.requests), len(history.taken_calls())
            return sent, others, deployment.compared_contents()
        tables = {name: table for name, table in deployment.read().items() if isinstance(table, Table)}
        return len(history.counted), [resource.activity() for resource in deployment.resources], tables

    def interval(self) -> float:
        """Seconds until the next look."""
        return self.deployment.world.tick

    def is_broken(self) -> bool:
        """Whether there has been activity since the last look. The calm then begins anew."""
        before, self._seen = self._seen, self.activity()
        if self._seen != before:
            self.since = self.deployment.world.now()
        return self._seen != before


def usual_calm(deployment: Deployment) -> float:
    return deployment.contract.window + deployment.quiet


def settle(deployment: Deployment, *due: Due, calm: float | Calm | None = None, unless: Condition = never) -> bool:
    """Waits for each thing that is `due`, and then for `calm`. Returns False if one of those things never came.

    The condition `unless` ends the wait early. It raises if the fleet is never calm.
    """
    came = [_await_due(deployment, each, unless) for each in due]
    if calm is not None:
        _await_calm(calm if isinstance(calm, Calm) else Calm(deployment, calm), unless)
    return all(came)


def watch(deployment: Deployment) -> None:
    """Goes on while a timer or a redelivery may still bring something about, for `bus.watch` at the most."""
    world, calm = deployment.world, Calm(deployment, usual_calm(deployment))
    began = world.now()
    until = began + deployment.contract.bus.watch
    has_waited = False
    while (left := until - world.now()) > 1e-9 and world.expects_work(until):
        # In-process, one wait has bus.timeout of real time, which a fast poller would use up in a long one.
        deployment.wait(lambda: not world.expects_work(until), min(left, _LONGEST_WATCH))
        has_waited = True
    world.advance(0)  # a real broker can show an acknowledgement before what came with it is in the history
    if has_waited or calm.is_broken():
        settle(deployment, calm=calm.seconds)
    deployment.history.rests.append(Rest(began, world.now(), is_watch=True))


def _await_due(deployment: Deployment, due: Due, unless: Condition) -> bool:
    world, history, bus = deployment.world, deployment.history, deployment.contract.bus
    began, deadline = world.now(), deployment.time_limit(min(bus.timeout, due.patience or bus.timeout))

    def is_pointless() -> bool:
        """Drift fails the case, whatever else comes."""
        has_drifted = not deployment.observed and any(stray_outputs(history))
        return bool(unless() or has_drifted or history.unexcused_dead_letters())

    deployment.wait_until(lambda: due.on_bus() or is_pointless(), deadline)
    while not due.in_stores() and not is_pointless() and (left := deadline.left()):
        deployment.wait(unless, min(left, world.tick, bus.quiet))
    if deadline.left():
        return True
    deployment.blame.gave_up = True
    history.rests.append(Rest(began, world.now(), is_watch=False))
    return False


def _await_calm(calm: Calm, unless: Condition) -> None:
    deployment = calm.deployment
    history, timeout = deployment.history, deployment.contract.bus.timeout
    deadline = deployment.time_limit(timeout * deployment.signals_at_once + calm.seconds)
    quiet = deployment.quiet_time(calm.seconds)
    while left := quiet.left():
        if deployment.wait(unless, min(left, calm.interval())):
            return
        if not calm.is_broken():
            continue
        if not deadline.left() and deployment.observed:
            raise kept_moving(deployment, calm.since - calm.seconds)
        if not deadline.left():
            busy = ", ".join({m.channel: None for m in history.counted if m.time > calm.since - calm.seconds})
            raise OutOfTime(
                f"The fleet did not settle within bus.timeout ({timeout:g}s). "
                f"Still changing: {busy or 'what the queries return, or calls of stubs'}",
                symptom="the fleet did not settle",
                was_cut_short=deadline.was_cut_short,
            )
        quiet = deployment.quiet_time(calm.seconds - (deployment.world.now() - calm.since))
    history.rests.append(Rest(calm.since, deployment.world.now(), is_watch=False))
