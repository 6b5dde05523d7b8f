"""What a run found out about values: its promises, and what each agent survives."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from ..plurals import first_few

POINTS = "failed-points"
"""The key of behave's user data by which a run has single points of claims played again."""
FIRST_POINTS = "first-points"
"""The one by which it has them tried before the others."""
_MOST_NAMED = 12
_WEIGHTS = {"skipped": 0, "passed": 1, "error": 2, "failed": 3}
"""Of a claim that several scenarios try, the weightiest outcome counts."""


class StoredPoint(TypedDict):
    down: list[str]
    instances: dict[str, int]
    timeline: list[list[str]]
    previous: NotRequired[list[str]]


class ClaimRecord(TypedDict):
    agent: str
    claim: str
    points: int
    """That held."""
    schedules: NotRequired[int]
    """Beyond each point's plain one."""
    exhaustive: NotRequired[bool]
    point: NotRequired[str]
    """That did not."""
    arranged: NotRequired[StoredPoint]
    """Its case."""
    case: NotRequired[str]
    """The id of that case."""
    depth: NotRequired[int]
    differing: NotRequired[list[str]]
    passed_on: NotRequired[bool]
    advice: NotRequired[str]
    """Of `upgrades`, for the whole fleet. That of a row which held is right only if the rows of all in `among` did."""
    among: NotRequired[list[str]]


class StoredValues(TypedDict, total=False):
    """Under `values` in a line of results.jsonl."""

    kept: dict[str, list[str]]
    broken: str
    reached: list[str]
    claim: ClaimRecord
    unsteady: list[str]
    lists: list[str]


@dataclass
class ScenarioValues:
    kept: dict[str, frozenset[str]] = field(default_factory=dict)
    """For each promise that was kept, the tables of it that were empty."""
    broken_promise: str = ""
    reached: set[str] = field(default_factory=set)
    """The promises under `sometimes` that had a row."""
    claim: ClaimRecord | None = None
    unsteady: set[str] = field(default_factory=set)
    lists: set[str] = field(default_factory=set)

    def add_promises(self, kept: Mapping[str, frozenset[str]]) -> None:
        for sentence, empty in kept.items():
            self.kept[sentence] = self.kept.get(sentence, empty) & empty

    def stored(self) -> StoredValues:
        stored = StoredValues()
        if self.kept:
            stored["kept"] = {sentence: sorted(empty) for sentence, empty in self.kept.items()}
        if self.broken_promise:
            stored["broken"] = self.broken_promise
        if self.reached:
            stored["reached"] = sorted(self.reached)
        if self.claim:
            stored["claim"] = self.claim
        if self.unsteady:
            stored["unsteady"] = sorted(self.unsteady)
        if self.lists:
            stored["lists"] = sorted(self.lists)
        return stored


class RunValues:
    """Added up over the scenarios of a run."""

    def __init__(self) -> None:
        self.kept: Counter[str] = Counter()
        self.broken: Counter[str] = Counter()
        self.reached: set[str] = set()
        self.claims: dict[tuple[str, str], tuple[ClaimRecord, str]] = {}
        """By agent and claim, with the outcome."""
        self._empty: dict[str, set[str]] = {}
        self._unsteady: set[str] = set()
        self._lists: set[str] = set()

    def add(self, values: StoredValues, outcome: str) -> None:
        for sentence, empty in values.get("kept", {}).items():
            self.kept[sentence] += 1
            self._empty[sentence] = self._empty.get(sentence, set(empty)) & set(empty)
        if "broken" in values and outcome == "failed":
            self.broken[values["broken"]] += 1
        if claim := values.get("claim"):
            key = claim["agent"], claim["claim"]
            if key not in self.claims or _WEIGHTS.get(outcome, 2) > _WEIGHTS.get(self.claims[key][1], 2):
                self.claims[key] = claim, outcome
        self.reached.update(values.get("reached", ()))
        self._unsteady.update(values.get("unsteady", ()))
        self._lists.update(values.get("lists", ()))

    def no_claim_tried(self) -> str | None:
        """Why the run has no verdict, if it selected claims and each was skipped."""
        if not self.claims or any(outcome != "skipped" for _, outcome in self.claims.values()):
            return None
        names = {f"{agent} survives {claim}" for agent, claim in self.claims}
        return f"No claim of this run could be tried, so none has held: {_named(names)}."

    def rollout_advice(self) -> list[str]:
        rows = {agent: found for (agent, claim), found in self.claims.items() if claim == "upgrades"}
        held = {agent for agent, (_, outcome) in rows.items() if outcome == "passed"}
        due = [
            record.get("advice", "")
            for record, outcome in rows.values()
            if outcome == "failed" or (held == rows.keys() and held.issuperset(record.get("among", ())))
        ]
        return [f"Upgrades: {advice}" for advice in dict.fromkeys(due) if advice]

    def always_empty(self, sentence: str) -> list[str]:
        return [] if self.broken[sentence] else sorted(self._empty.get(sentence, ()))

    def culprit(self, failed: ClaimRecord) -> ClaimRecord:
        """The failure furthest down the flow that accounts for this one, or else this one.

        An agent that repeats a message, or sends many at once, sets off the defect of a later one.
        """
        later = [other for other, outcome in self.claims.values() if outcome == "failed" and _explains(other, failed)]
        return max(later, key=lambda other: other["depth"], default=failed)

    def unchecked(self) -> Iterator[str]:
        for sentence in self.kept:
            if empty := self.always_empty(sentence):
                yield f'the promise "{sentence}" is untried: {" and ".join(empty)} had no row wherever it was checked'
        if self._unsteady:
            yield f"not compared, since they differ between undisturbed runs: {_named(self._unsteady)}"
        if self._lists:
            yield f"the order of these lists was not compared, since it varied: {_named(self._lists)}"


def _explains(other: ClaimRecord, failed: ClaimRecord) -> bool:
    if "differing" not in other or "differing" not in failed or other["agent"] == failed["agent"]:
        return False
    is_repeat = other["claim"] == "duplicates" and failed["passed_on"]
    is_alike = other["claim"] == failed["claim"] in ("concurrency", "reordering")
    is_later = other["depth"] > failed["depth"]
    return (is_repeat or is_alike) and is_later and set(failed["differing"]) <= set(other["differing"])


def _named(names: set[str]) -> str:
    return first_few(sorted(names), _MOST_NAMED)
