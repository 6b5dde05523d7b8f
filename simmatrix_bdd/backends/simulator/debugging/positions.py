"""Finds the innermost frame of an instance's own code, for what it is doing right now."""

import asyncio
import sys
from itertools import islice, takewhile
from types import FrameType
from typing import Any

from ..causes.work import Task
from ..processes.modules import OwnModules
from ..processes.virtual_process import VirtualProcess
from ..scheduler.actors import current_actor
from ..scheduler.frames import Position, agent_frames

_MOST_FRAMES = 3
_EVENT_LOOP = ("asyncio.events", "asyncio.base_events")
"""What lies below these frames only started the loop."""


def position_of(process: VirtualProcess, modules: OwnModules) -> Position | None:
    """A library may do the work on a thread, a greenlet or a task of its own, which the agent's handler awaits."""
    if process.publishing_at:
        return process.publishing_at
    actor = current_actor()
    if actor and actor.owner is process:
        frame: FrameType | None = sys._getframe(1)
    else:
        frame = process.latest.waiting_frame() if process.latest else None
    return (frame and on_the_stack(frame, modules)) or _in_the_latest_handler(process, modules)


def on_the_stack(innermost: FrameType, modules: OwnModules) -> Position | None:
    frames = takewhile(lambda frame: frame.f_globals.get("__name__") not in _EVENT_LOOP, agent_frames(innermost))
    return _position(list(islice((frame for frame in frames if _is_own(frame, modules)), _MOST_FRAMES)))


def _position(frames: list[FrameType]) -> Position | None:
    """They are innermost first."""
    return Position(frames[0], frames[0].f_lineno, _position(frames[1:])) if frames else None


def _is_own(frame: FrameType, modules: OwnModules) -> bool:
    """`python -m uvicorn` has a library's module as its main one."""
    spec = frame.f_globals.get("__spec__")
    if frame.f_globals.get("__name__") == "__main__":
        return spec is None or (modules.owns(spec.name) and "site-packages" not in str(spec.origin))
    return spec is not None and modules.owns(spec.name)


def _in_the_latest_handler(process: VirtualProcess, modules: OwnModules) -> Position | None:
    """Of the tasks that are in the agent's own code, the one with the latest input. Of several, none is sure."""
    tasks = [task for loop in process.loops for task in asyncio.all_tasks(loop) if isinstance(task, Task)]
    found = [(task.delivery, _own_frames(task.get_coro(), modules)) for task in tasks]
    latest = max((delivery for delivery, frames in found if frames), default=0)
    handlers = [frames for delivery, frames in found if frames and delivery == latest]
    return _position(handlers[0][::-1][:_MOST_FRAMES]) if len(handlers) == 1 else None


def _own_frames(coroutine: Any, modules: OwnModules) -> list[FrameType]:
    """Of it and of all that it awaits, outermost first."""
    frames = []
    while frame := getattr(coroutine, "cr_frame", None) or getattr(coroutine, "gi_frame", None):
        frames.append(frame)
        coroutine = getattr(coroutine, "cr_await", None) or getattr(coroutine, "gi_yieldfrom", None)
    return [frame for frame in frames if _is_own(frame, modules)]
