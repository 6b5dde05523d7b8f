"""Troubles, and what the fleet survives."""

import json
import sys
from contextlib import suppress

from ..contract.keys.claims import Claim
from ..errors import Circumstances, FleetFailure, LoadMayExplain
from ..explore.attempt import ClaimResult, try_point
from ..explore.claims import try_claim
from ..explore.errors.account import add_account
from ..explore.points import Point
from ..explore.references import Setup, load_may_have_changed_a_run
from ..explore.schedules import USUAL_BUDGET
from ..explore.trial import EndStateDiffers, Leniency, Trial
from ..faults.catalog import TROUBLES
from ..fleet.simfleet import SimFleet
from ..masking import mask
from ..report.results import arranged_as, stored_point
from ..report.values import FIRST_POINTS, POINTS, ClaimRecord
from ..scenario import phrases
from ..scenario.events import Event, SendSignals
from .running.caveats import logged_tracebacks, notes_on, reached_in
from .running.declare import declare_fault, happens, then
from .running.session import Session

for _trouble in TROUBLES.values():
    declare_fault(_trouble, __name__)


@happens(phrases.SIGNALS)
def signals(n: int) -> Event:
    """Each as soon as the one before is through."""
    return SendSignals(n)


@then(phrases.ENDS_UNDISTURBED)
def ends_undisturbed(session: Session) -> None:
    """Runs the same signals in a second fleet, with no trouble, fault, stop or cut, and compares the end states.

    Where versions meet, [each row may be of either](claims.md#upgrades).
    """
    leniency = Leniency()
    with session.fleet.deployment.weighing():
        try:
            Trial(session.fleet, leniency).judge()
        except EndStateDiffers as failure:
            add_account(failure, session.fleet.deployment)
            raise
    _refuse_excuses_made_by_load(leniency)
    _keep(session, leniency)


@then(phrases.SURVIVES)
def survives(session: Session, agent: str, claim: Claim) -> None:
    """`duplicates`, `reordering`, `concurrency`, `restarts`, `crashes`, `outages`, `errors` or `upgrades`."""
    session.require_unarranged()
    budget = int(session.context.config.userdata.get("schedules", USUAL_BUDGET))
    record, result = session.record, ClaimResult(agent, claim, budget=budget)

    def on_trial(fleet: SimFleet, has_passed: bool) -> None:
        session.note(*notes_on(fleet))
        record.values.add_promises(fleet.player.snapshots.promised)
        record.values.reached |= reached_in(fleet) if has_passed else set()
        if not has_passed:
            session.keep_evidence(fleet)
            if isinstance(failure := sys.exception(), FleetFailure):
                fleet.deployment.weigh(failure)
        elif claim not in ("outages", "errors"):  # agents rightly log what we refuse them
            record.tracebacks = record.tracebacks or logged_tracebacks(fleet)

    setup = Setup(session.contract, session.backend, session.seed, session.restore)
    try:
        if point := _failed_point(session, POINTS, agent, claim):
            try_point(setup, point, result, on_trial)
        else:
            with suppress(Exception):  # the record may be outdated or damaged, and only the order is at stake
                result.failed_before = _failed_point(session, FIRST_POINTS, agent, claim)
            try_claim(setup, result, on_trial)
        _refuse_excuses_made_by_load(result.leniency)
    except FleetFailure:
        record.tracebacks = []
        session.failed_case = result.point.arranged.build() if result.point else None
        raise
    finally:
        session.note(*result.notes)
        session.note_broken_promise(result.failure)
        record.values.claim = _recorded(result)
        _keep(session, result.leniency)


def _failed_point(session: Session, key: str, agent: str, claim: Claim) -> Point | None:
    failed: list[ClaimRecord] = json.loads(session.context.config.userdata.get(key, "[]"))
    for each in failed:
        if (each["agent"], each["claim"]) == (agent, claim):
            return Point(arranged_as(session.contract, each["arranged"]), each["point"])
    return None


def _refuse_excuses_made_by_load(leniency: Leniency) -> None:
    """What differs between undisturbed runs is not compared. If load made it differ, that could hide a defect."""
    if leniency.unsteady and load_may_have_changed_a_run():
        error = LoadMayExplain(f"Undisturbed runs differed in {', '.join(sorted(leniency.unsteady))}.")
        error.circumstances = Circumstances(is_time_limit=False, was_held_up=True, warm=())
        raise error


def _recorded(result: ClaimResult) -> ClaimRecord:
    record = ClaimRecord(agent=result.agent, claim=result.claim, points=result.tried)
    if result.schedules:
        record["schedules"], record["exhaustive"] = result.schedules, result.is_exhaustive
    if result.advice:
        record["advice"], record["among"] = result.advice, list(result.among)
    if result.point:
        record["point"], record["depth"] = result.point.words, result.point.depth
        record["arranged"], record["case"] = stored_point(result.point.arranged), result.point.arranged.build().id
    if isinstance(result.failure, EndStateDiffers):
        record["differing"] = list(map(mask, result.failure.parts))
        record["passed_on"] = result.failure.is_passed_on
    return record


def _keep(session: Session, leniency: Leniency) -> None:
    session.record.values.unsteady |= leniency.unsteady
    session.record.values.lists |= leniency.lists
    session.note(*sorted(leniency.notes))
