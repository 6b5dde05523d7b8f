"""Tells the history at which line an instance is, and stops there where a developer has asked for that."""

from collections.abc import Mapping

from ....history.entries import Place
from ....rule_chain import RuleChain
from ..processes.turn_state import TurnState
from ..processes.virtual_process import VirtualProcess
from ..scheduler.frames import Position
from .debugger import stop_at
from .positions import position_of


class Locator:
    def __init__(self, state: TurnState, chain: RuleChain, instances: Mapping[str, VirtualProcess]) -> None:
        self.stops: dict[int, str] = {}
        """The ids of marks, each with what to say at the prompt."""
        self._state, self._chain, self._instances = state, chain, instances

    def __call__(self, instance: str, mark: int) -> Place | None:
        """Only in a run that is compared with another, since it takes time."""
        process = self._instances.get(instance)
        if not process or process.is_over or not self._chain.takes_steps:
            return None
        if not (position := position_of(process, self._state.modules)):
            return None
        if mark in self.stops:
            stop_at(self._state, process, position, self.stops[mark])
        return _place(position, mark)


def _place(position: Position, mark: int) -> Place:
    caller = position.caller and _place(position.caller, mark)
    return Place(position.frame.f_code.co_filename, position.line, mark, caller)
