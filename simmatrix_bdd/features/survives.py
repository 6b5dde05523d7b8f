"""The scenarios of survives.feature: a row for each agent and claim."""

from collections.abc import Iterator
from typing import NamedTuple

from ..contract import Contract
from ..contract.keys.claims import CLAIMS, Claim
from ..scenario import phrases
from ..scenario.gherkin import table_lines

_RULES: dict[Claim, str] = {
    "duplicates": "A message that comes twice counts once",
    "reordering": "It does not matter which of two messages comes first",
    "concurrency": "Signals that come at once end as if they had come one after another",
    "restarts": "An agent that is stopped and started forgets nothing",
    "crashes": "An agent that dies in the middle of its work leaves nothing half done",
    "outages": "An agent goes back to work when its broker does",
    "errors": "A call, a query or a publish that fails once loses nothing, and doubles nothing",
    "upgrades": "This version can be rolled out while the fleet works, and rolled back",
}


class ClaimOutline(NamedTuple):
    name: Claim
    rule: str
    step: str
    table: list[str]


def claim_outlines(contract: Contract) -> Iterator[ClaimOutline]:
    for claim in CLAIMS:
        if agents := [name for name in contract.agents if claim in contract.claims_of(name)]:
            step = phrases.SURVIVES.write({"agent": "<agent>", "claim": claim})
            yield ClaimOutline(claim, _RULES[claim], step, table_lines([[cell] for cell in ("agent", *agents)]))
