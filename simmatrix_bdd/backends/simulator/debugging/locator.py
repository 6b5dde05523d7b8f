"""Tells the history at which line an instance is, and stops there where a developer has asked for that."""

from collections.abc import Mapping

from ....history.entries import MarkKind, Place
from ....rule_chain import RuleChain
from ....scenario.case import agent_of
from ..processes.turn_state import TurnState
from ..processes.virtual_process import VirtualProcess
from ..scheduler.frames import Position
from .debugger import stop_at
from .positions import position_of


class Locator:
    def __init__(self, state: TurnState, chain: RuleChain, instances: Mapping[str, VirtualProcess]) -> None:
        self.stops_at_troubles = False
        self._state, self._chain, self._instances = state, chain, instances
        self._struck: set[str] = set()
        """The agents that a trouble has struck between two of their lines, and that have had no effect since."""

    def __call__(self, instance: str, kind: MarkKind) -> Place | None:
        """Only in a run that is compared with another. A trouble that strikes between two inputs names the agent."""
        process = self._instances.get(instance)
        if kind == "trouble" and not process:
            self._struck.add(instance)
        if not process or process.is_over or kind == "life" or not (self._chain.takes_steps or self.stops_at_troubles):
            return None
        if not (position := position_of(process, self._state.modules)):
            return None
        if self.stops_at_troubles and kind == "trouble":
            stop_at(self._state, process, position, f"The trouble strikes {instance} here")
        elif self.stops_at_troubles and self._struck & {"", agent_of(instance)}:
            self._struck -= {"", agent_of(instance)}
            stop_at(self._state, process, position, f"This {kind} is the first effect of {instance} after the trouble")
        return _place(position)


def _place(position: Position) -> Place:
    return Place(position.frame.f_code.co_filename, position.line, position.caller and _place(position.caller))
