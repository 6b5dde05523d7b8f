"""Tries `upgrades` on one agent. What concerns the whole fleet is tried once, with the first agent that has changed."""

from collections.abc import Iterator
from contextlib import suppress

from ...checks.end_states.compare import changes_something, compare_two
from ...checks.end_states.rules import Rules
from ...errors import CannotTell, FleetFailure, PointMissed, Skip
from ...fleet.observe import observations_of_both_versions
from ...history.end_state import ANSWERS
from ...plurals import first_few
from ...scenario.case import require_previous
from ..attempt import ClaimResult, OnTrial
from ..references import FailsUndisturbed, Setup
from .advice import advice_for
from .orders import switches_of, whole_orders
from .points import UpgradePoints
from .trials import MIGRATION, claiming, try_points, try_task


def try_upgrades(setup: Setup, result: ClaimResult, on_trial: OnTrial) -> None:
    agent, contract = result.agent, setup.contract
    require_previous(contract)
    changed, result.among = setup.releases.changed, claiming(setup)
    leader = next((name for name in (*changed, *result.among) if name in result.among), agent)
    migrates = bool(setup.releases.templates.changed) and agent in (leader, *set(contract.agents) - set(result.among))
    result.notes += _limits(setup)
    if agent not in changed and not migrates:
        result.notes.append(f"{agent} is the same in both versions, so it has no upgrade to try")
        result.advice = _verdict(setup)
        return
    observations_of_both_versions(contract, setup.backend)
    try:
        _require_a_working_previous(setup, agent)
        _try_switches(setup, result, on_trial, migrates=migrates)
        if agent == leader and set(changed) <= set(result.among):
            _try_whole_rollouts(setup, result, on_trial)
    except FailsUndisturbed:
        raise
    except PointMissed as reason:
        raise CannotTell(f"There is no verdict: {reason}") from None
    except FleetFailure as failure:
        with suppress(CannotTell):  # the failure stands without
            result.advice = result.advice or advice_for(setup)
        failure.context[1:1] = filter(None, [result.advice])
        raise
    if not result.tried:
        raise Skip(f"upgrades could not be tried on {agent}: {result.notes[-1] if result.notes else 'it has no point'}")
    result.advice = _verdict(setup)


def _require_a_working_previous(setup: Setup, agent: str) -> None:
    """One that does nothing would make it right to do nothing."""
    finder, rules, exceptions = UpgradePoints(setup, agent), Rules.of(setup.contract), []
    for signal in finder.all_signals:
        new = finder.reference_for((signal,))
        old = new.of_the_previous()
        does_less = any(each.lacks_rows for each in compare_two(old.state(), new.state(), rules))
        if does_less and old.exception and not new.exception:
            exceptions.append(old.exception)
        elif changes_something(old.state(), rules.hiding((ANSWERS, ""))):
            return
    if exceptions:
        raise CannotTell(
            "There is no verdict: the previous version fails on every signal, even by itself.", exceptions[0]
        )


def _try_switches(setup: Setup, result: ClaimResult, on_trial: OnTrial, *, migrates: bool) -> None:
    changed = setup.releases.changed
    switches = switches_of(result.agent, changed, setup.contract.previous.order) if result.agent in changed else []
    if migrates:
        try_task(setup, MIGRATION, result, on_trial)
    for switch in [*switches, *(each.undone() for each in switches)]:
        try_task(setup, switch, result, on_trial)


def _try_whole_rollouts(setup: Setup, result: ClaimResult, on_trial: OnTrial) -> None:
    changed, finder = setup.releases.changed, UpgradePoints(setup, result.agent)
    order = whole_orders(changed, setup.contract.previous.order)[0]
    has_more_to_show = len(changed) > 1 or (changed and setup.releases.templates.migrated_in_a_case)
    for is_back in (False, True) if has_more_to_show else ():
        try:
            try_points(setup, finder.of_rollout(order, is_back=is_back), result, on_trial)
        except FailsUndisturbed:
            raise
        except FleetFailure:
            if advice_for(setup):  # one agent's own switch is unsafe, and its row says so
                result.point = result.failure = None
                return
            result.advice = (
                "The fleet cannot be rolled back once the new version has published or stored anything."
                if is_back
                else "No order is safe: the new version cannot go on from what the previous one has left."
            )
            raise


def _verdict(setup: Setup) -> str:
    """If the claim holds for all that make it."""
    changed = setup.releases.changed
    if not changed and not setup.releases.templates.changed:
        return "Nothing to upgrade: every agent and store is the same in both versions."
    order = [name for name in setup.contract.previous.order if name in changed]
    text = f"Safe in the order {', '.join(order)}, and back in reverse." if len(order) > 1 else "Safe in any order."
    untried = [name for name in changed if name not in claiming(setup)]
    return f"Not tried on {first_few(untried)}, for want of the claim. For the rest: {text}" if untried else text


def _limits(setup: Setup) -> Iterator[str]:
    releases = setup.releases
    templates = releases.templates
    if releases.previous.absent:
        yield f"the previous version has no {first_few(sorted(releases.previous.absent))}: an upgrade starts it"
    for name in templates.changed.keys() - set(templates.migrated_in_a_case):
        yield f"the store {name} was not migrated with rows in it: that takes a setup that can reach it, and one schema"
