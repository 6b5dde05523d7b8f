"""The frames of agent code: finding them, and unwinding those that swallow every exception."""

import sys
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any, NamedTuple


class Halt(SystemExit):
    """Unwinds an agent that must not go on. asyncio lets a SystemExit through its tasks and callbacks."""


class Position(NamedTuple):
    """The line is the one at which the frame was then."""

    frame: FrameType
    line: int
    caller: "Position | None" = None


def run_agent_code(action: Callable[[], object]) -> Any:
    """Marks where, on the stack, the harness ends."""
    return action()


def agent_frames(frame: FrameType | None = None) -> Iterator[FrameType]:
    """Innermost first. Each look at `f_code` would call the audit hook."""
    frame, own = frame or sys._getframe(1), globals()
    while frame and (frame.f_globals is not own or frame.f_code is not run_agent_code.__code__):
        yield frame
        frame = frame.f_back


def may_be_interrupted(frame: FrameType | None) -> bool:
    """Not in the midst of `force_out`, which an exception would leave half done."""
    frames = list(agent_frames(frame)) if frame else []
    return bool(frames) and all(each.f_globals is not globals() for each in frames)


def force_out(frames: Iterable[FrameType]) -> None:
    """Make each further line of these frames raise, on this thread, until its trace function is set back."""
    for frame in frames:
        if not frame.f_code.co_filename.startswith("<frozen importlib"):  # it has locks to give back
            frame.f_trace = _Tripwire(frame)
    sys.settrace(_leave_alone)


def _leave_alone(frame: FrameType, event: str, argument: object) -> None:
    pass


class _Tripwire:
    """Python drops a trace function that has raised, and stops tracing. This one then sets another in its place."""

    def __init__(self, frame: FrameType) -> None:
        self._frame = frame
        self._sprung = False

    def __call__(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            self._sprung = True
            del self  # or the traceback would keep it
            raise Halt(1)

    def __del__(self) -> None:
        if self._sprung:
            force_out([self._frame])
