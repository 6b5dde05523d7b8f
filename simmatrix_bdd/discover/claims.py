"""Each claim, tried on each agent of a contract that is otherwise complete."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

from ..checks.promises import BrokenPromise
from ..contract import BackendName, Contract
from ..contract.keys.claims import Claim
from ..errors import CannotTell, FleetFailure, Skip
from ..explore.attempt import ClaimResult
from ..explore.claims import try_claim
from ..explore.references import Setup
from ..explore.trial import EndStateDiffers
from .infer.records import is_scratch

_MOST_RETRIES = 3


@dataclass(frozen=True)
class Verdict:
    agent: str
    claim: Claim
    outcome: Literal["held", "broken", "not tried", "no verdict"]
    reason: str = ""
    """The point at which it broke, or why there is no verdict."""
    harm: str = ""
    """What was wrong after that point."""
    ignore: tuple[str, ...] = ()
    """A `state.ignore` with which it holds, all of whose new entries look like scratch."""


class ClaimTrials:
    def __init__(self, contract: Contract, backend: BackendName, changed: Callable[[dict[str, Any]], Contract]) -> None:
        """`changed` gives the contract with other values for some of its keys."""
        self._contract, self._backend, self._changed = contract, backend, changed
        self._setup = cache(self._new_setup)  # the undisturbed runs are shared by all that have one contract

    def verdicts(self) -> Iterator[Verdict]:
        for agent in tried_agents(self._contract):
            claims_duplicates = "duplicates" in self._contract.claims_of(agent)
            for claim in self._contract.possible_claims:
                verdict = self._verdict(agent, claim, claims_duplicates and claim == "restarts")
                if claim == "duplicates" and not has_written_claims(self._contract, agent):
                    claims_duplicates = verdict.outcome == "held"
                yield verdict

    def _new_setup(self, with_duplicates: bool, ignore: tuple[str, ...]) -> Setup:
        """Where duplicates are claimed too, `restarts` has further points: a second copy after the restart."""
        state = {"ignore": list(ignore), "unordered": list(self._contract.state.unordered)}
        keys = {"survives": ["duplicates"] if with_duplicates else [], "state": state}
        return Setup(self._changed(keys), self._backend, seed=0)

    def _verdict(self, agent: str, claim: Claim, with_duplicates: bool) -> Verdict:
        """A difference that looks like scratch is left out for another try, since it may hide one that matters."""
        ignore = tuple(self._contract.state.ignore)
        first, advised = _try(self._setup(with_duplicates, ignore), agent, claim)
        latest = first
        for _ in range(_MOST_RETRIES):
            known = {entry.lower() for entry in ignore}
            new = [entry for entry in advised if entry.lower() not in known]
            if not new or not all(map(is_scratch, new)):
                break
            ignore = (*ignore, *new)
            latest, advised = _try(self._setup(with_duplicates, ignore), agent, claim)
            if latest.outcome == "held":
                return replace(first, ignore=ignore)
        return latest if latest.outcome == "broken" else first


def tried_agents(contract: Contract) -> list[str]:
    """Those that the fleet's list applies to, and those with claims of their own."""
    agents = contract.agents.items()
    return [name for name, agent in agents if agent.survives or (agent.can_fail and not agent.bystander)]


def has_written_claims(contract: Contract, agent: str) -> bool:
    return "survives" in contract.model_fields_set | contract.agents[agent].model_fields_set


def _try(setup: Setup, agent: str, claim: Claim) -> tuple[Verdict, list[str]]:
    """Also returns the entries of `state.ignore` that its failure advises."""
    result = ClaimResult(agent, claim)
    try:
        try_claim(setup, result)
    except Skip as reason:
        return Verdict(agent, claim, "not tried", reason.summary), []
    except CannotTell as error:
        return Verdict(agent, claim, "no verdict", error.summary), []
    except FleetFailure as failure:
        if result.point is None or result.failure is None:
            return Verdict(agent, claim, "no verdict", failure.summary), []
        advised = result.failure.would_pass_ignoring if isinstance(result.failure, EndStateDiffers) else []
        return Verdict(agent, claim, "broken", result.point.words, _harm(result.failure)), advised
    return Verdict(agent, claim, "held"), []


def _harm(failure: FleetFailure) -> str:
    if isinstance(failure, EndStateDiffers):
        return f"Differs: {', '.join(failure.parts)}"
    if isinstance(failure, BrokenPromise):
        return f'Breaks the promise "{failure.sentence}"'
    return failure.summary
