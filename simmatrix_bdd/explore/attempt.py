"""Tries one point of a claim: runs it, judges it, and says how to repeat a failure."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..checks.promises import BrokenPromise
from ..contract.keys.claims import Claim
from ..errors import CannotTell, FleetFailure, PointMissed
from ..faults.effects import Interruption
from ..faults.troubles.crash import Crash
from ..faults.troubles.fail import Fail, failings
from ..faults.troubles.preemption import Choice, HeldUp, chooser_of
from ..fleet.advice import advise
from ..fleet.simfleet import SimFleet
from ..history.output.text import printable
from ..masking import mask
from ..scenario import phrases
from ..scenario.case import Case, CaseBuilder
from ..scenario.events import SIGNAL, Event, SendSignal, SendSignals
from ..scenario.gherkin import Step, step_lines
from .errors.account import add_account
from .errors.points import with_its_signal_again
from .points import Point
from .references import FailsUndisturbed, Setup, reference
from .schedules import USUAL_BUDGET
from .trial import EndStateDiffers, Leniency, NothingChanged, Trial
from .upgrades.promises import keep_promise

OnTrial = Callable[[SimFleet, bool], None]
_LONGEST_DETAIL = 100


@dataclass
class ClaimResult:
    agent: str
    claim: Claim
    tried: int = 0
    leniency: Leniency = field(default_factory=Leniency)
    notes: list[str] = field(default_factory=list)
    budget: int = USUAL_BUDGET
    """The most schedules that are tried beyond each point's plain one."""
    schedules: int = 0
    is_exhaustive: bool = False
    failed_before: Point | None = None
    """In an earlier run."""
    point: Point | None = None
    """Where it failed."""
    failure: FleetFailure | None = None
    advice: str = ""
    """Of `upgrades`. Where it held, that is right only if it holds for all agents in `among`."""
    among: Sequence[str] = ()


def try_point(setup: Setup, point: Point, result: ClaimResult, on_trial: OnTrial = lambda *_: None) -> list[Choice]:
    """Returns the choices that its run made."""
    fleet = setup.fleet(point.arranged.build())
    try:
        with fleet:
            try:
                fleet.run()
                _judge(fleet, result)
                if (
                    failings(fleet.deployment) and not fleet.is_a_journey
                ):  # it may have left a connection, a lock or a task broken
                    point = with_its_signal_again(point)
                    _judge_another_signal(fleet, point.arranged.timeline[-1], result)
            except FailsUndisturbed:
                raise
            except FleetFailure as failure:
                add_account(failure, fleet.deployment)
                on_trial(fleet, False)
                raise
            on_trial(fleet, True)
    except FailsUndisturbed:
        raise
    except FleetFailure as failure:
        if (
            point.arranged.counts
            and not point.arranged.previous
            and not isinstance(failure, EndStateDiffers | BrokenPromise)
        ):
            _rule_out_the_instances(setup, fleet.case)
        result.point, result.failure = point, failure
        _explain(failure, fleet, point, result)
        raise
    except (PointMissed, NothingChanged):
        raise
    except CannotTell as error:
        raise CannotTell(f"{result.agent}, at {point.words}: {error}") from None
    return chooser_of(fleet.deployment).choices


def _judge(fleet: SimFleet, result: ClaimResult) -> None:
    try:
        Trial(fleet, result.leniency).judge()
    except PointMissed:
        for sentence in fleet.contract.promises.always if fleet.is_a_journey else ():  # these need no comparison
            keep_promise(fleet, sentence, result.leniency)
        raise
    for sentence in promises_due(fleet):
        keep_promise(fleet, sentence, result.leniency)


def _judge_another_signal(fleet: SimFleet, signal: Event, result: ClaimResult) -> None:
    fleet.apply(signal)
    try:
        _judge(fleet, result)
    except PointMissed as reason:
        result.leniency.notes.add(f"the signal that followed an error was not compared: {reason.summary}")


def _rule_out_the_instances(setup: Setup, case: Case) -> None:
    """Raises FailsUndisturbed if so many instances fail without any trouble. The usual reference has only one."""
    signal = next((event for event in case.timeline if isinstance(event, SendSignal)), SIGNAL)
    reference(setup, replace(case, timeline=(signal,)))


def promises_due(fleet: SimFleet) -> list[str]:
    """A crash may lose a message, an error may be given up on, and a burst may use up what the fleet has to give."""
    may_lose = any(isinstance(event, Interruption | Fail | SendSignals) for event in fleet.case.timeline)
    is_short = set(fleet.case.down) - set(fleet.case.instances)
    return fleet.contract.promises.due(is_healthy=not may_lose and not is_short)


def _explain(failure: FleetFailure, fleet: SimFleet, point: Point, result: ClaimResult) -> None:
    """Puts the point above the failure, and below it what to do and how to repeat it."""
    where = f"({result.claim}, case {fleet.case.id}, {fleet.backend}, seed {fleet.seed})"
    failure.context.insert(0, f"{result.agent} does not survive {point.words}  {where}")
    failure.details += map(printable, _order_taken(chooser_of(fleet.deployment).choices))
    crashes = [event for event in fleet.case.timeline if isinstance(event, Crash)]
    if isinstance(failure, EndStateDiffers) and any((c.side, c.effect) == ("before", "publish") for c in crashes):
        failure.details.append(
            "That publish was lost on its way, as when a host dies. Only a flush or an answer says that it arrived."
        )
    advise(failure, fleet.deployment)
    failure.advice.steps = list(step_lines(_steps(point.arranged, failure)))


def _order_taken(choices: list[Choice]) -> Iterator[str]:
    """What an instance read before it was held up is what has gone stale."""
    reads: dict[str, str] = {}
    for choice in choices:
        step = choice.step
        detail = " ".join(mask(step.detail).split())[:_LONGEST_DETAIL]
        if choice.was_preempted:
            yield f"It takes this order: {choice.preemption.sentence()}{f' ({detail})' if detail else ''}."
            if isinstance(choice.preemption, HeldUp) and reads.get(step.instance):
                yield f"What it had read last may be out of date by then: {reads[step.instance]}"
        if step.kind == "query" and not step.writes:
            reads[step.instance] = detail


def arranging_steps(arranged: CaseBuilder) -> Iterator[Step]:
    for name, (each, _) in arranged.counts.items():
        yield Step("Given", phrases.INSTANCES.write({"agent": name, "n": each}))
    if arranged.down:
        yield Step("Given", phrases.SURVIVORS.write({"group": "agents", "agents": ", ".join(arranged.down)}))
    if set(arranged.previous) == set(arranged.contract.agents):
        yield Step("Given", phrases.ALL_PREVIOUS.write({}))
    else:
        yield from (Step("Given", phrases.PREVIOUS.write({"agent": name})) for name in arranged.previous)
    yield from (event.as_step() for event in arranged.timeline)


def _steps(arranged: CaseBuilder, failure: FleetFailure) -> Iterator[Step]:
    yield from arranging_steps(arranged)
    if isinstance(failure, BrokenPromise):
        yield Step("Then", phrases.PROMISE.write({"text": failure.sentence}))
    else:
        yield Step("Then", phrases.ENDS_UNDISTURBED.write({}))
