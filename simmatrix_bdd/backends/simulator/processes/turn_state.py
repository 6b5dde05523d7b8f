"""Tracks which instance is running, and registers the patches that apply while one is."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from ....scenario.draws import Draws
from ..native.variables import NativeVariables
from ..scheduler.actors import current_actor
from ..scheduler.clock import Clock
from ..scheduler.frames import agent_frames
from .modules import OwnModules
from .virtual_process import VirtualProcess

SUBSTITUTES: list[tuple[Any, str, Any]] = []
"""An owner, the name of its attribute, and what that is while virtual time passes."""


class TurnState:
    """What the instances of a case share."""

    active: "TurnState | None" = None

    def __init__(self, clock: Clock, modules: OwnModules, draws: Draws, varying: set[str]) -> None:
        """`varying` names the variables that differ between instances or cases."""
        self.clock, self.modules, self.varying = clock, modules, varying
        self.draws = draws
        self.variables = NativeVariables()
        self.current: VirtualProcess | None = None
        self.hold_watchdog: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext

    def importing_library(self, innermost: FrameType | None = None) -> str | None:
        for frame in agent_frames(innermost or sys._getframe(1)):
            if frame.f_code.co_name == "<module>" and frame.f_globals.get("__spec__"):
                name: str = frame.f_globals["__name__"]
                return None if name == "__main__" or self.modules.owns(name) else name
        return None


def current_process() -> VirtualProcess | None:
    return TurnState.active.current if TurnState.active else None


def substitute(owner: Any, name: str, *also: tuple[Any, str]) -> Callable[[Callable[..., Any]], None]:
    """Stand in for `owner.name` during an instance's turn. A reference that is kept acts as the original later."""

    def register(function: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        def dispatch(*args: Any, **options: Any) -> Any:
            state = TurnState.active
            if state and state.current:
                return function(state, state.current, original, *args, **options)
            return original(*args, **options)

        # A built-in function that is kept in a class does not become a method, so neither may its substitute.
        stand_in = staticmethod(dispatch) if not hasattr(type(original), "__get__") else dispatch
        SUBSTITUTES.extend((place, key, stand_in) for place, key in ((owner, name), *also))

    return register


def waiting_substitute(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """The same for a function that may wait, which gets the actor in place of the state.

    A library is imported once for a run, and others must not see it half done. So meanwhile, waits are real ones.
    """

    def register(function: Callable[..., Any]) -> None:
        @substitute(owner, name)
        def _(state: TurnState, process: VirtualProcess, original: Any, /, *args: Any, **options: Any) -> Any:
            actor = current_actor()
            if actor is None or state.importing_library():
                return original(*args, **options)
            return function(actor, process, original, *args, **options)

    return register


@contextlib.contextmanager
def on_real_time() -> Iterator[None]:
    """Virtual time stands still, and nobody else gets a turn."""
    if actor := current_actor():
        actor.is_on_real_time = True
    try:
        yield
    finally:
        if actor:
            actor.is_on_real_time = False
