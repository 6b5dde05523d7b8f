"""Runs one drawn scenario, and judges it with the checks that its Then-steps would make."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from ...checks.answers import no_server_error
from ...checks.health import raised_exception
from ...checks.promises import BrokenPromise, promise_kept, reached_promises
from ...deployment.earlier import EarlierMissing
from ...deployment.unsettled import Unsettled
from ...errors import CannotTell, FleetFailure, LoadMayExplain, PointMissed
from ...faults.base import Fault
from ...faults.effects import Interruption
from ...faults.troubles.at_once import AtOnce
from ...faults.troubles.fail import Fail
from ...faults.troubles.idle import Idle
from ...faults.troubles.lasting_error import LastingError
from ...faults.troubles.preemption import Choice, Preemption, chooser_of
from ...fleet.advice import advise
from ...fleet.simfleet import SimFleet
from ...scenario import phrases
from ...scenario.case import Case
from ...scenario.events import Event, Targeted
from ..attempt import promises_due
from ..errors.account import add_account
from ..references import (
    FailsUndisturbed,
    Setup,
    forget_starved_runs,
    load_may_have_changed_a_run,
    reference,
    undisturbed,
)
from ..trial import EndStateDiffers, Leniency, NothingChanged, Trial
from ..upgrades.promises import keep_promise
from .chances import Chance, Chances
from .draw import MOST_TROUBLES, Draw
from .traits import Traits, traits_of

_PATIENCE = 20
"""Times bus.timeout."""
Look = Callable[[SimFleet, FleetFailure], None]


class Failure(NamedTuple):
    error: FleetFailure
    step: str
    """The Then-step that shows it."""


@dataclass
class Run:
    failures: list[Failure] = field(default_factory=list)
    """The most telling first."""
    no_verdict: str = ""
    obstacle: CannotTell | None = None
    """Why there is no verdict, if that lies with the fleet or the contract and not with the draw."""
    unsendable: dict[str, str] = field(default_factory=dict)
    """A signal that did not find what it needs in an accepted one, with the words for that."""
    better_ended_at: int = 0
    """The key of a move. What follows may hide a failure: it is a wait after a broken promise, or cannot be sent."""
    chances: list[Chance] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    traits: Traits = field(default_factory=Traits)
    reached: set[str] = field(default_factory=set)
    promised: dict[str, frozenset[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def has_passed(self) -> bool:
        return not self.failures and not self.no_verdict

    @property
    def symptoms(self) -> frozenset[str]:
        """Two failures that share one are taken for the same defect."""
        found = {self.obstacle.summary} if self.obstacle else set()
        for error, _ in self.failures:
            if isinstance(error, EndStateDiffers):
                found |= {f"{part} differ" for part in error.parts}
            else:
                found |= {symptom.partition(" is broken by ")[0] for symptom in error.symptoms}
        return frozenset(found)


def run_draw(setup: Setup, draw: Draw, *, is_hasty: bool = True, on_failure: Look = lambda *_: None) -> Run:
    def play(fleet: SimFleet, run: Run) -> None:
        chances = Chances(fleet, setup)
        for preemption in draw.schedule:
            fleet.apply(preemption)
        played = 0
        for group in draw.groups():
            if group[0].wait and draw.is_undisturbed and not run.better_ended_at and _has_broken_a_promise(fleet):
                run.better_ended_at = played
            chances.begin_move(group[0].key)
            try:
                for event in draw.events_of(setup.contract, group):
                    fleet.apply(event)
            except EarlierMissing as error:
                run.better_ended_at = played
                if draw.is_undisturbed and all(answer.accepted for answer in fleet.history.answers.values()):
                    run.unsendable = {group[0].name: str(error)}
                raise
            played = group[-1].key
        fleet.deployment.chain.remove(chances)
        if draw.is_undisturbed:
            chances.add_swaps(draw)
        run.chances, run.choices = chances.found, list(chooser_of(fleet.deployment).choices)

    return _run(setup, draw.arranged(setup.contract).build(), play, is_hasty, on_failure)


def _has_broken_a_promise(fleet: SimFleet) -> bool:
    if not (snapshot := fleet.player.snapshots.settled):
        return False
    try:
        for sentence in fleet.contract.promises.always:
            promise_kept(snapshot, sentence)
    except (BrokenPromise, CannotTell):
        return True
    return False


def run_case(setup: Setup, case: Case) -> Run:
    def play(fleet: SimFleet, run: Run) -> None:
        fleet.run()

    return _run(setup, case, play, True, lambda *_: None)


def _run(setup: Setup, case: Case, play: Callable[[SimFleet, Run], None], is_hasty: bool, on_failure: Look) -> Run:
    run, fleet = Run(), setup.fleet(case)
    fleet.deployment.chain.expects_asks |= any("errors" in setup.contract.claims_of(name) for name in case.instances)
    try:
        if case.involves_the_previous:
            _require_a_working_previous(setup, case)
        with fleet:
            try:
                with fleet.deployment.weighing():
                    play(fleet, run)
                    snapshot = fleet.snapshot
            except FleetFailure as error:
                run.failures.append(Failure(error, phrases.NO_EXCEPTION.write({})))
            except Unsettled:
                if _settles_later(fleet):
                    raise PointMissed("the fleet took longer than bus.timeout to settle") from None
                raise
            else:
                run.traits, run.reached = traits_of(fleet), reached_promises(snapshot)
                _judge(fleet, run, is_hasty)
                run.promised, run.notes = snapshot.promised, [*fleet.history.remarks, *fleet.history.doubts]
            if run.failures:
                add_account(run.failures[0].error, fleet.deployment)
                advise(run.failures[0].error, fleet.deployment)
                on_failure(fleet, run.failures[0].error)
    except CannotTell as error:
        run.no_verdict = "" if run.failures else str(error)
        troubles = list(filter(_is_a_trouble, case.timeline))
        if run.no_verdict and not isinstance(error, PointMissed | LoadMayExplain) and not _may_give_up(troubles):
            run.obstacle = error
    except FleetFailure as error:  # it did not start, which is none of this scenario's doing
        run.no_verdict = str(error)
    finally:
        forget_starved_runs()
    return run


def _require_a_working_previous(setup: Setup, case: Case) -> None:
    """The change may be the very mend for these values."""
    plain = [event for event in case.timeline if not event.changes_versions]
    if reference(setup, undisturbed(setup, case, plain)).state().left_to_the_successor:
        raise PointMissed("the previous version does not take these signals")


def _settles_later(fleet: SimFleet) -> bool:
    """As when the timers of several signals go off one by one. On real time, nobody would wait for that."""
    if fleet.backend != "in-process":
        return False
    try:
        fleet.apply(Idle(f"{_PATIENCE * fleet.contract.bus.timeout:.0f}s"))
        fleet.player.snapshot()
    except (Unsettled, FleetFailure):
        return False
    return True


def _judge(fleet: SimFleet, run: Run, is_hasty: bool) -> None:
    for step, check in _checks(fleet, is_hasty):
        try:
            with fleet.deployment.weighing():
                check()
        except FailsUndisturbed:
            raise PointMissed("the same signals fail undisturbed") from None
        except FleetFailure as error:
            run.failures.append(Failure(error, step))


def _checks(fleet: SimFleet, is_hasty: bool) -> Iterator[tuple[str, Callable[[], None]]]:
    """A comparison may end in no verdict, so it comes after all that needs none."""
    contract, timeline = fleet.contract, fleet.case.timeline
    troubles = [event for event in timeline if _is_a_trouble(event)]
    overlaps = any(isinstance(event, AtOnce) for event in timeline)
    is_refusing = any(answer and not answer.accepted for _, answer in fleet.snapshot.answers)
    if not troubles and not overlaps and not is_refusing:  # an agent may log why it refuses, or tries again
        yield phrases.NO_EXCEPTION.write({}), fleet.require_no_exception
    if not troubles:
        yield phrases.NO_SERVER_ERROR.write({}), partial(_no_server_error, fleet)
    due = promises_due(fleet)
    for sentence in due if not troubles else contract.promises.always:
        yield _promise_check(fleet, sentence)
    if (troubles or overlaps) and not _may_give_up(troubles) and (not overlaps or _claims_concurrency(fleet)):
        yield phrases.ENDS_UNDISTURBED.write({}), partial(_compare, fleet, is_hasty)
    for sentence in due if troubles else ():
        if sentence not in contract.promises.always:
            yield _promise_check(fleet, sentence)


def _promise_check(fleet: SimFleet, sentence: str) -> tuple[str, Callable[[], None]]:
    check = partial(keep_promise, fleet, sentence, Leniency(), spares_the_previous=True)
    return phrases.PROMISE.write({"text": sentence}), check


def _no_server_error(fleet: SimFleet) -> None:
    try:
        no_server_error(fleet.snapshot)
    except FleetFailure as failure:
        if logged := raised_exception(fleet.deployment.outputs_since_signal()):
            failure.details.append(str(logged))
        raise


def _is_a_trouble(event: Event) -> bool:
    return isinstance(event, Fault | Targeted) and not isinstance(event, Idle | AtOnce | Preemption)


def _may_give_up(troubles: list[Event]) -> bool:
    """While an error lasts, or when all of three tries are struck."""
    tries = Counter(event.agent for event in troubles if isinstance(event, Fail | Interruption))
    return any(isinstance(event, LastingError) for event in troubles) or MOST_TROUBLES in tries.values()


def _claims_concurrency(fleet: SimFleet) -> bool:
    """All that claim anything have to. A correlator would rightly combine signals that overlap."""
    claims = list(filter(None, map(fleet.contract.claims_of, fleet.contract.agents)))
    return bool(claims) and all("concurrency" in own for own in claims) and not fleet.contract.window


def _compare(fleet: SimFleet, is_hasty: bool) -> None:
    leniency = Leniency()
    with suppress(NothingChanged):
        Trial(fleet, leniency, is_hasty=is_hasty).judge()
    if leniency.unsteady and load_may_have_changed_a_run():
        raise PointMissed("undisturbed runs differed on a starved machine")
