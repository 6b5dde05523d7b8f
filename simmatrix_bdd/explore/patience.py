"""Waits for what a troubled run still lacks. A retry or a redelivery may yet bring it."""

from collections.abc import Callable, Iterator, Sequence

from ..checks.end_states.compare import Difference
from ..deployment import Deployment
from ..deployment.settling import settle, usual_calm
from ..faults.recovery import patience_after_an_error
from .capture import end_state

_LOOK_AGAIN = 0.5


def late_changes(
    deployment: Deployment, differences: Callable[[], Sequence[Difference]], *, had_errors: bool
) -> Iterator[None]:
    """Yields whenever the end state has changed, and the wait then starts anew."""
    world, timeout = deployment.world, deployment.contract.bus.timeout
    patience = patience_after_an_error(deployment) if had_errors else timeout
    state, since = end_state(deployment), world.now()
    last = since + patience * deployment.signals_at_once

    def may_be_mended(difference: Difference) -> bool:
        """After an error, a retry may also change a row, or undo one."""
        return difference.lacks_rows or (had_errors and difference.part.kind == "table")

    while world.now() < min(since + patience, last) and any(map(may_be_mended, differences())):
        virtual_step = max(timeout, world.now() - since) / 3
        deployment.idle(virtual_step if deployment.backend == "in-process" else _LOOK_AGAIN)
        if (now := end_state(deployment)).changes != state.changes:
            settle(deployment, calm=usual_calm(deployment))
            state, since = now, world.now()
            yield
