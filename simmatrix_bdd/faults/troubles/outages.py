"""A broker that is away for one agent. An instance that exits meanwhile is started again, as a supervisor would."""

from collections.abc import Callable

from ...backends.base import Troubling
from ...errors import OutOfTime
from ...fleet.deployment import Deployment
from ...fleet.readiness import unready
from ...fleet.settling import Condition, never
from ...history.output.text import last_output

_LONGEST_STEP = 10.0  # in-process, one wait has bus.timeout of real time
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.5, 30.0


def let_pass(deployment: Deployment, seconds: float, unless: Condition = never) -> bool:
    """True if the condition ended the wait."""
    until = deployment.world.now() + seconds
    while (left := until - deployment.world.now()) > 1e-9:
        if deployment.wait(unless, min(left, _LONGEST_STEP)):
            return True
    return bool(unless())


def undergo_outage(deployment: Deployment, instances: list[str], seconds: float, *, are_running: bool) -> None:
    world, contract = deployment.world, deployment.contract
    assert isinstance(world, Troubling)
    deployment.supervised |= set(instances)
    for instance in instances:
        world.set_broker_away(instance, True)
        if not are_running:
            deployment.launch(instance)
    until = world.now() + seconds
    _supervise(deployment, instances, lambda: until - world.now(), never)
    for instance in instances:
        world.set_broker_away(instance, False)

    def unready_ones() -> list[str]:
        return [i for i in instances if world.exit_status(i) is not None or unready(contract, world, i)]

    # A client that doubles its pauses may by now pause for as long as the outage was.
    patience = contract.bus.timeout + 2 * seconds
    deadline = deployment.time_limit(patience)
    _supervise(deployment, instances, deadline.left, lambda: not unready_ones())
    for instance in unready_ones():
        raise OutOfTime(
            f"{instance} was not ready within {patience:g}s (bus.timeout and twice the outage) after its broker came "
            f"back. Awaited: {unready(contract, world, instance)}. {last_output(deployment.output(instance))}",
            deadline.was_cut_short,
        )
    deployment.supervised -= set(instances)
    deployment.await_ready()


def _supervise(deployment: Deployment, instances: list[str], left: Callable[[], float], unless: Condition) -> None:
    world, backoff = deployment.world, _FIRST_BACKOFF

    def ended() -> list[str]:
        return [instance for instance in instances if world.exit_status(instance) is not None]

    while left() > 1e-9 and not unless():
        let_pass(deployment, left(), lambda: unless() or ended())
        if ended():
            let_pass(deployment, min(backoff, left()))
            backoff = min(2 * backoff, _LONGEST_BACKOFF)
            for instance in ended() if left() > 1e-9 else ():
                deployment.launch(instance)
