"""Asks the rule chain, before a query, a call or a file is opened, whether the thread is to be held up."""

from ....rule_chain import Step, StepKind
from ..scheduler.actors import current_actor
from .virtual_process import VirtualProcess


def take_step(process: VirtualProcess, kind: StepKind, place: str, *, writes: bool = True, detail: str = "") -> None:
    """`place` is what it touches, or empty where nobody could get in between."""
    chain, actor = process.case.chain, current_actor()
    if chain.takes_steps and actor and not process.is_over:
        places = frozenset([place] if place else ())
        step = Step(
            process.name, kind, process.scheduler.clock.now, places, writes, detail, process.actors.index(actor)
        )
        if seconds := chain.delay_before(step):
            actor.sleep(seconds)
