"""Decides the verdict of a scenario that went red on a starved machine, and was run again."""

import sys

from ..report.results import Result, Starved, amend, said, went_wrong
from .workers.gauge import Strain

_LONGEST_MESSAGE = 2000


def was_starved(results: list[Result], strain: Strain) -> bool:
    return strain.is_starving or "held_up" in results[0]


def first_attempt(results: list[Result], strain: Strain) -> Starved:
    red = next(filter(went_wrong, results))
    return Starved(
        crowd=round(strain.crowd, 1),
        late=round(strain.late, 2),
        outcome=red["outcome"],
        message=said(red)[:_LONGEST_MESSAGE],
        time_limit=_is_only_a_time_limit(results),
        rerun=red["rerun"],
    )


def _is_only_a_time_limit(results: list[Result]) -> bool:
    scenario, *validators = results
    return "time_limit" in scenario and all(validator["outcome"] != "failed" for validator in validators)


def with_first_attempt(results: list[Result], first: Starved, strain: Strain) -> list[Result]:
    """`results` and `strain` are those of the second run."""
    scenario = results[0]
    scenario["starved"] = first
    if not any(map(went_wrong, results)):
        if not first["time_limit"]:
            scenario["message"], scenario["rerun"] = f"{first['message']}\nrerun: {first['rerun']}", first["rerun"]
            remark = "That was on a starved machine, and a second run did not fail. Load may have caused it, or "
            amend(scenario, f"{remark}brought out a race in the fleet, so there is no verdict.", "error")
        return results
    is_starved = was_starved(results, strain)
    remark = "It first went red on a starved machine. This is its second run, alone on a calm one."
    if is_starved:
        remark = f"It went red twice on a starved machine, the second time alone ({strain})."
    # Elsewhere the worker has seen how much time the agents lost, and has judged by that.
    is_unseen = scenario.get("backend") == "docker" or sys.platform != "linux"
    is_explained = is_starved and is_unseen and _is_only_a_time_limit(results)
    for result in filter(went_wrong, results):
        amend(result, remark, "error" if is_explained else result["outcome"])
    return results
