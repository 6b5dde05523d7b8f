"""Claims and promises for a reader: failures grouped by the agent that causes them, and the owner's tables."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..contract.keys.claims import CLAIMS
from ..plurals import counted
from .causes.wording import Cause, Check
from .values import ClaimRecord, RunValues

_FAILED = Check("", "failed")


class Standing(NamedTuple):
    """A cell of a table."""

    word: str
    detail: str = ""


def claim_causes(failed: Mapping[int, ClaimRecord], values: RunValues) -> Iterator[Cause]:
    """`failed` is by the index of the scenario."""
    groups: dict[tuple[str, str], list[int]] = {}
    for index, claim in failed.items():
        if "point" in claim:
            culprit = values.culprit(claim)
            groups.setdefault((culprit["agent"], culprit["claim"]), []).append(index)
    for (agent, name), indexes in groups.items():
        indexes.sort(key=lambda index: (failed[index]["agent"], failed[index]["claim"]) != (agent, name))
        others = [failed[index] for index in indexes if failed[index]["agent"] != agent]
        yield Cause(_FAILED, _cause_text(agent, name, others), indexes[:1])
    if untried := [index for index, claim in failed.items() if "point" not in claim]:
        yield Cause(
            _FAILED, f"{counted(len(untried), 'claim')} could not be tried: the fleet fails undisturbed", untried[:1]
        )


def blame(failed: ClaimRecord, values: RunValues) -> str:
    """For a report that lists each claim by itself: the agent to mend, where that is another than the claim's own."""
    culprit = values.culprit(failed)
    if culprit["agent"] == failed["agent"]:
        return ""
    return _cause_text(culprit["agent"], culprit["claim"], [failed])


def _cause_text(agent: str, name: str, others: list[ClaimRecord]) -> str:
    text = f"{agent} does not survive {name}"
    if not others:
        return text
    claims = ", ".join(f"{other['agent']} survives {other['claim']}" for other in others)
    return f"{text}. That also breaks {'these claims' if len(others) > 1 else 'this claim'}: {claims}"


def claims_table(fleet: Mapping[str, Any], values: RunValues) -> dict[str, list[Standing]]:
    """Each agent with a cell for each claim. Empty where nothing is claimed or tried."""
    claimed = {name: agent.get("survives", ()) for name, agent in fleet["agents"].items()}
    if not values.claims and not any(claimed.values()):
        return {}
    return {name: [_standing(name, claim, claim in own, values) for claim in CLAIMS] for name, own in claimed.items()}


def _standing(agent: str, claim: str, is_claimed: bool, values: RunValues) -> Standing:
    if (agent, claim) not in values.claims:
        return Standing("not run" if is_claimed else "not claimed")
    record, outcome = values.claims[agent, claim]
    if outcome == "passed" and not record["points"]:
        return Standing("held", "it is the same in both versions")
    if outcome == "passed":
        return Standing("held", f"at {counted(record['points'], 'point')}{_schedules(record)}")
    if outcome == "skipped":
        return Standing("not tried")
    if outcome != "failed" or "point" not in record:
        return Standing("no verdict")
    if (culprit := values.culprit(record)) is not record:
        return Standing("no verdict", f"until {culprit['agent']} is mended")
    return Standing("broken", f"by {record['point']}")


def promises_table(fleet: Mapping[str, Any], values: RunValues) -> dict[str, Standing]:
    table = {}
    for sentence in fleet.get("promises", ()):
        if values.broken[sentence]:
            table[sentence] = Standing("broken", f"in {counted(values.broken[sentence], 'scenario')}")
        elif empty := values.always_empty(sentence):
            table[sentence] = Standing("untried", f"{' and '.join(empty)} had no row wherever it was checked")
        elif values.kept[sentence]:
            table[sentence] = Standing("held", f"in {counted(values.kept[sentence], 'scenario')}")
        else:
            table[sentence] = Standing("not run")
    return table


def _schedules(record: ClaimRecord) -> str:
    if "schedules" not in record:
        return ""
    rest = "none is left to try" if record["exhaustive"] else "more are left to try"
    return f", and in {counted(record['schedules'], 'other order')} of events; {rest}"
