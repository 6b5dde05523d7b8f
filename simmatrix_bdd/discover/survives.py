"""The verdicts on the claims, as the contract says them: lists of those that held, and comments on the rest."""

import textwrap
from collections import Counter
from collections.abc import Iterator

from ..contract import BackendName, Contract
from ..contract.keys.claims import Claim
from ..history.output.text import printable
from .claims import Verdict, has_written_claims

Claims = tuple[Claim, ...]
_WIDTH = 118


class Survives:
    def __init__(self, contract: Contract, backend: BackendName, verdicts: list[Verdict]) -> None:
        self._contract, self._backend, self._verdicts = contract, backend, verdicts

    def lists(self) -> tuple[Claims, dict[str, Claims]]:
        """The fleet's, which is the commonest, and those of the agents that differ. None replaces a written one."""
        held: dict[str, Claims] = {}
        for verdict in self._verdicts:
            if not has_written_claims(self._contract, verdict.agent):
                held.setdefault(verdict.agent, ())
                if verdict.outcome == "held":
                    held[verdict.agent] += (verdict.claim,)
        counts = Counter(claims for claims in held.values() if claims)
        of_fleet = max(counts, key=lambda claims: (counts[claims], len(claims)), default=())
        return of_fleet, {agent: claims for agent, claims in held.items() if claims != of_fleet}

    def comments(self) -> str:
        unclaimed = [each for each in self._with("held") if self._is_left_out(each)]
        sections = {
            f"Claims that the fleet does not meet, as tried on {self._backend}:": list(
                map(_failure, self._with("broken"))
            ),
            "Claims that held, and that your lists leave out:": list(_grouped(unclaimed)),
            "Claims without a verdict:": list(_grouped(self._with("not tried") + self._with("no verdict"))),
        }
        lines = []
        for heading, entries in sections.items():
            if entries:
                lines += ["", f"# {heading}", *(line for entry in entries for line in _comment(entry))]
        return "".join(f"{line}\n" for line in lines)

    def notes(self) -> Iterator[str]:
        if broken := self._with("broken"):
            count = f"{len(broken)} of {len(self._verdicts)} claims"
            yield f"the fleet does not meet {count}. The comments at the end of the contract say where each fails"
        if self._with("held") and self._backend != (usual := self._contract.backend):
            yield (
                f"the claims were tried on {self._backend}. `run` tries them on {usual}, where the points differ "
                f"and one may fail; --backend {usual} tries them there"
            )

    def troubles(self) -> list[str]:
        """The user's own claims that `run` would not pass."""
        failed = self._with("broken") + self._with("no verdict")
        claimed = [each for each in failed if each.claim in self._contract.claims_of(each.agent)]
        return [f"The contract claims what did not hold. {_failure(each)}" for each in claimed]

    def _with(self, outcome: str) -> list[Verdict]:
        return [verdict for verdict in self._verdicts if verdict.outcome == outcome]

    def _is_left_out(self, verdict: Verdict) -> bool:
        is_claimed = verdict.claim in self._contract.claims_of(verdict.agent)
        return has_written_claims(self._contract, verdict.agent) and not is_claimed


def _failure(verdict: Verdict) -> str:
    parts = [f"{verdict.agent}, {verdict.claim}: {verdict.reason}", verdict.harm]
    if verdict.ignore:
        parts.append(f"If that is scratch, it holds with state: {{ignore: [{', '.join(verdict.ignore)}]}}")
    return "\n".join(filter(None, parts))


def _grouped(verdicts: list[Verdict]) -> Iterator[str]:
    """One entry for an agent's claims that have the same reason."""
    groups: dict[tuple[str, str], list[str]] = {}
    for verdict in verdicts:
        reason = verdict.reason.removeprefix(f"{verdict.claim} could not be tried on {verdict.agent}: ")
        groups.setdefault((verdict.agent, reason), []).append(verdict.claim)
    for (agent, reason), claims in groups.items():
        names = ", ".join([agent, *claims])
        yield f"{names}: {reason}" if reason else names


def _comment(entry: str) -> Iterator[str]:
    """Its later lines are indented. Only printable characters are left, since YAML ends a line at several others."""
    for number, line in enumerate(printable(entry).splitlines()):
        text = "".join(char if char.isprintable() else " " for char in line)
        indent = "#     " if number else "#   "
        yield from textwrap.wrap(
            text,
            _WIDTH,
            initial_indent=indent,
            subsequent_indent="#     ",
            break_long_words=False,
            break_on_hyphens=False,
        )
