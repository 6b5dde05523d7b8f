"""The steps before which the chooser or a trouble may hold a thread up."""

from ....history.choices import HOLD_UP, Move
from ....scenario.troubles import StepKind
from ..scheduler.actors import current_actor
from .virtual_process import VirtualProcess


def turn_to_a_store(process: VirtualProcess) -> None:
    actor = current_actor()
    if actor and not process.is_over and (seconds := process.case.witness.stall_before_query(process.name)):
        actor.sleep(seconds)


def take_step(process: VirtualProcess, kind: StepKind, place: str, *, writes: bool = True, detail: str = "") -> None:
    """`place` is what it touches, or empty where nobody could get in between."""
    chooser, actor = process.case.chooser, current_actor()
    if kind in ("query", "commit"):
        turn_to_a_store(process)
    if chooser.is_on and actor and not process.is_over:
        places = frozenset([place] if place else ())
        step = Move(process.scheduler.clock.now, places, writes, detail, process.actors.index(actor))
        if chooser.departs(process.name, kind, step):
            actor.sleep(HOLD_UP)
