"""pdb inside an instance. Importing this registers the substitute by which `breakpoint()` gets there.

Nothing else runs while the prompt is open, so virtual time stands still. The watchdog is held.
"""

import contextlib
import os
import pdb
import sys
from bdb import BdbQuit
from collections.abc import Iterator
from functools import cache
from types import FrameType
from typing import Any, TextIO

from ...base import TERMINAL
from ..processes.turn_state import TurnState, substitute
from ..processes.virtual_process import VirtualProcess
from ..scheduler.frames import Position

_STDIN, _STDOUT = sys.__stdin__, sys.__stdout__
_GIVEN = os.environ.get(TERMINAL)
_HARNESS = ["simmatrix_bdd.*", "contextlib"]


@substitute(pdb, "set_trace")
def _set_trace(state: TurnState, process: VirtualProcess, original: Any, *, header: str = "", **_: object) -> None:
    frame = sys._getframe(2)
    stop_at(state, process, Position(frame, frame.f_lineno), header or f"{process.name} is at a breakpoint")


def stop_at(state: TurnState, process: VirtualProcess, position: Position, reason: str) -> None:
    frame = position.frame
    if _GIVEN == "" or not _STDIN:
        where = f"{process.name} is at a breakpoint, in {frame.f_code.co_filename}:{position.line}"
        process.case.give_up(f"{where}, and this run has no prompt. Use behave, or `simmatrix run --case ID`")
        return
    with _at_the_prompt(state):
        debugger = process.debugger = process.debugger or _Debugger(state, process)
    debugger.begin(position, reason)


class _Debugger(pdb.Pdb):
    """One for each instance, so that its breakpoints last."""

    def __init__(self, state: TurnState, process: VirtualProcess) -> None:
        super().__init__(skip=_HARNESS, nosigint=True, readrc=False)
        self._state, self._process = state, process
        self._position: Position | None = None
        self._goes_on = True

    def begin(self, position: Position, reason: str) -> None:
        """At once, since a crash may follow. A command such as `next` then traces the frame."""
        sys.settrace(None)
        self.reset()
        self._position, frame = position, position.frame
        self.botframe = frame
        while self.botframe.f_back:
            self.botframe = self.botframe.f_back
        self.intro = f"{reason}. The fleet's clock stands still."
        self.interaction(frame, None)
        self.intro = self._position = None
        if not self._goes_on or self.breaks:
            for each in (frame, frame.f_back):
                if each:
                    each.f_trace = self.trace_dispatch
            self.follow()

    def follow(self) -> None:
        """Whenever its instance gets a turn."""
        if not self._goes_on or self.breaks:
            sys.settrace(self.trace_dispatch)

    def get_stack(self, frame: FrameType | None, traceback: Any) -> tuple[list[tuple[FrameType, int]], int]:
        """Without the harness. A publish leaves after its line has run, and is shown at that line."""
        stack = super().get_stack(frame, traceback)[0]
        first = max((n for n, (each, _) in enumerate(stack) if each.f_code.co_name == "run_agent_code"), default=-1)
        stack = [(each, line) for each, line in stack[first + 1 :] if not _is_ours(each)] or stack
        if self._position:
            stack[-1] = self._position[:2]
        return stack, len(stack) - 1

    def interaction(self, frame: FrameType | None, traceback: Any) -> None:
        self._goes_on = False
        with contextlib.suppress(BdbQuit), _at_the_prompt(self._state):
            if self.intro:
                self.message(self.intro)
                self.intro = None
            super().interaction(frame, traceback)

    def set_continue(self) -> None:
        self._goes_on = True
        super().set_continue()

    def do_quit(self, arg: str) -> bool:
        """An exception in the agent's code would pass for a defect."""
        self._process.case.give_up(f"the debugger was left in {self._process.name}, so there is no verdict")
        self.clear_all_breaks()
        self.set_continue()
        return True

    do_q = do_exit = do_EOF = do_quit


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("simmatrix_bdd.")


@contextlib.contextmanager
def _at_the_prompt(state: TurnState) -> Iterator[None]:
    """What is typed there runs in no instance, so it has no effect that the case counts."""
    process, streams = state.current, (sys.stdin, sys.stdout, sys.stderr)
    state.current = None
    try:
        with state.hold_watchdog(), _without_pytests_capture():
            sys.stdin, sys.stdout, sys.stderr = _STDIN, _terminal(), _terminal()
            yield
            sys.stdout.flush()
    finally:
        state.current = process
        sys.stdin, sys.stdout, sys.stderr = streams


@cache
def _terminal() -> TextIO:
    """A worker's own stdout is a log."""
    assert _STDOUT
    return os.fdopen(int(_GIVEN), "w", buffering=1, closefd=False) if _GIVEN else _STDOUT


@contextlib.contextmanager
def _without_pytests_capture() -> Iterator[None]:
    debugging = sys.modules.get("_pytest.debugging")
    plugins = debugging and debugging.pytestPDB._pluginmanager
    capture = plugins and plugins.getplugin("capturemanager")
    if capture:
        capture.suspend(in_=True)
    try:
        yield
    finally:
        if capture:
            capture.resume()
