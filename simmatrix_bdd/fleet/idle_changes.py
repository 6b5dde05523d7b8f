"""Spares the correlator's window after stopping, killing or starting an agent that has nothing to do.

Such a change sets nothing to work, so the correlator has no window open, and some events may follow at once. Before any
other, and before a check, the window is waited out after all.
"""

from collections.abc import Callable

from ..deployment import Deployment
from ..deployment.changes import carry_out
from ..deployment.settling import Calm, settle, usual_calm
from ..scenario.case import agent_of
from ..scenario.events import Event, Kill, SendSignal, Start, Stop
from .snapshots import Snapshots


class IdleChanges:
    def __init__(self, deployment: Deployment, snapshots: Snapshots) -> None:
        self._deployment, self._snapshots = deployment, snapshots
        self._owed_to: Event | None = None
        """The latest event, if the window was not waited out after it."""

    def carry_out(self, event: Event) -> bool:
        """Returns whether the fleet stayed idle, and so needs no further wait."""
        deployment, has_stirred = self._deployment, self._stirred_from_now()
        predicted = carry_out(deployment, event)
        if predicted.has_effects or not self._may_be_idle(event):
            return False
        settle(deployment, calm=deployment.contract.bus.quiet)
        if has_stirred():
            return False
        self._owed_to = event
        self._snapshots.take()
        return True

    def _may_be_idle(self, event: Event) -> bool:
        deployment, contract = self._deployment, self._deployment.contract
        if not isinstance(event, Stop | Kill | Start):
            return False
        if not contract.window or deployment.history.excused or deployment.oracle.total.exception:
            return False
        # A correlator that starts may open windows for what it had stored.
        agents = [contract.agents[agent_of(instance)] for instance in deployment.state.named(event.target)]
        return not isinstance(event, Start) or not any(keys.window for agent in agents for keys in agent.all_handlers)

    def before(self, event: Event) -> None:
        """An agent that has just started may have set a timer, and a signal could keep that from doing its harm."""
        is_harmless_signal = isinstance(event, SendSignal) and not isinstance(self._owed_to, Start)
        if not is_harmless_signal and not isinstance(event, Start):
            self.sit_out_window()
        self._owed_to = None

    def sit_out_window(self) -> None:
        if self._owed_to:
            self._owed_to = None
            deployment, has_stirred = self._deployment, self._stirred_from_now()
            settle(deployment, calm=deployment.contract.window)
            if has_stirred():
                settle(deployment, calm=usual_calm(deployment))
            self._snapshots.retake()

    def _stirred_from_now(self) -> Callable[[], bool]:
        """Says whether anything of the flow has been published, delivered, called or stored since."""
        history, calm = self._deployment.history, Calm(self._deployment, 0)
        delivered = len(history.delivered)

        def has_stirred() -> bool:
            has_input = any(each.channel in history.flow.listeners for each in history.delivered[delivered:])
            return has_input or calm.is_broken()

        return has_stirred
