"""Which scenarios a run has. Each has a position: first those of the files, then the rows by their index.

Positions follow from the contract, the features and the options alone. So a shard is every Nth position, and
neither it nor a resumed run has to produce a row that it does not run.
"""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from ..contract import Contract
from ..errors import CannotTell
from ..features.render import BANNER
from ..history.output.text import printable
from ..predict.flow import require_flow
from ..predict.oracle import is_left_to_chance, may_be_chance
from ..scenario.phrases import SURVIVES
from ..steps.running.registry import our_steps, use_fleet_names
from .settings import Settings
from .workers.chunks import STREAMED, Chunk, Loader

_OF_A_CLAIM = "A claim's case is known only if it failed in the results folder's last run; else use its rerun line"
_MOST_SEARCHED = 1_000_000


class Listed(NamedTuple):
    """A scenario of a file, or a row that was asked for by its case."""

    file: str
    place: int
    name: str = ""
    is_a_row: bool = True
    agent: str = ""
    claim: str = ""


class Plan:
    def __init__(self, contract: Contract, settings: Settings) -> None:
        self.contract, self.settings = contract, settings
        if not any(contract.features_folder.rglob("*.feature")):
            raise CannotTell(f"{contract.features_folder} holds no features; run `simmatrix generate` first")
        if settings.full:
            require_flow(contract, "--full")
        use_fleet_names(frozenset({"agents", *contract.agents, *contract.groups, *contract.stubs}))
        self._config = settings.behave(contract)
        self.loader = Loader(contract, self._config.lang)
        self._digest = hashlib.sha256(contract.file.read_bytes())
        self._unfound = {text: _read_case(text) for text in settings.cases}
        self.listed = list(self._from_files())
        self.listed += dict.fromkeys(Listed(STREAMED, self._find_row(*wanted)) for wanted in self._unfound.values())
        streamed = settings.full and not settings.cases and self._may_select_rows()
        end = len(self.listed) + (self.loader.rows.total if streamed else 0)
        self.positions = range(settings.shard[0] - 1, end, settings.shard[1])
        self.size = max(0, -((self.positions.start - end) // self.positions.step))  # len() overflows

    @property
    def asked(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "contract or features": self._digest.hexdigest()[:16],
            "--tags": list(settings.tags),
            "--backend": settings.backend,
            "--seed": settings.seed,
            "--full": settings.full,
            "--case": list(settings.cases),
            # Values may be passwords.
            "-D": hashlib.sha256(repr(sorted(settings.defines)).encode()).hexdigest()[:16],
        }

    def but(self, **settings: Any) -> "Plan":
        """The same positions, to be run in another way."""
        other = copy(self)
        other.settings = replace(self.settings, **settings)
        return other

    def place(self, position: int) -> tuple[str, int]:
        listed = len(self.listed)
        return self.listed[position][:2] if position < listed else (STREAMED, position - listed)

    def is_a_claim(self, position: int) -> bool:
        return position < len(self.listed) and bool(self.listed[position].claim)

    def has_scenario(self, position: int) -> bool:
        """A row whose outcome is chance has none."""
        file, place = self.place(position)
        if file != STREAMED or not may_be_chance(self.contract):
            return True
        return not is_left_to_chance(self.contract, self.loader.rows[place].case)

    def _from_files(self) -> Iterator[Listed]:
        folder, matrix = self.contract.features_folder, self.contract.generated_folder / "matrix"
        wanted = {case for case, row in self._unfound.values() if row is None}
        if self.settings.cases and not wanted:
            return
        walk = os.walk(folder, followlinks=True)
        for path in sorted(
            folder / top / name for top, _, names in walk for name in names if name.endswith(".feature")
        ):
            file, text = os.path.relpath(path, self.contract.folder), path.read_bytes()
            is_ours = path.parent == matrix and path.name.endswith("_down.feature") and BANNER.encode() in text[:200]
            replaced = self.settings.full and is_ours
            if replaced or self._config.exclude(str(path)) or not (feature := self.loader.parse(file)):
                continue
            self._digest.update(file.encode() + text)
            for scenario in feature.walk_scenarios():
                if scenario.should_run(self._config) and (not wanted or self._is_among(scenario, wanted)):
                    yield _listed(file, scenario)

    def _is_among(self, scenario: Any, wanted: set[str]) -> bool:
        """A claim is also known by the case of the point at which it last failed."""
        case, listed = self.loader.case(scenario), _listed("", scenario)
        failed = json.loads(self.settings.first_points or "[]")
        ids = [
            each.get("case", "") for each in failed if (each["agent"], each["claim"]) == (listed.agent, listed.claim)
        ]
        ids += [case.id] if case else []
        matching = [text for text in wanted if any(each.startswith(text) for each in ids)]
        for text in matching:
            self._unfound.pop(text, None)
        return bool(matching)

    def _find_row(self, case: str, hint: int | None) -> int:
        if not self.contract.has_flow:
            raise CannotTell(f"no selected scenario is the case {case}. {_OF_A_CLAIM}")
        rows = self.loader.rows
        hinted = [hint] if hint is not None and hint < rows.total else []
        for index in chain(hinted, range(rows.total if rows.total <= _MOST_SEARCHED else 0)):
            if rows[index].case.id.startswith(case):
                return index
        if rows.total > _MOST_SEARCHED:
            raise CannotTell(
                f"the case {case} is not in the features, and {rows.total:,} rows are too many to search; "
                "give it as ID@ROW, as its rerun line does"
            )
        raise CannotTell(f"neither a selected scenario nor a row of the matrix is the case {case}. {_OF_A_CLAIM}")

    def _may_select_rows(self) -> bool:
        """Whether the tags can select any row. Where they select some, workers pass over the others."""
        _, scenarios = self.loader.load(Chunk(STREAMED, {0: 0}))
        common = set(scenarios[0].effective_tags) - {"matrix-derived", "pending"}
        further = ((), ("matrix-derived",), ("pending",), ("matrix-derived", "pending"))
        return any(self._config.tag_expression.check([*common, *tags]) for tags in further)


def _listed(file: str, scenario: Any) -> Listed:
    found = Listed(file, scenario.line, printable(scenario.name), "matrix" in scenario.effective_tags)
    for step in () if found.is_a_row else our_steps(scenario):
        if step and step.definition.phrase is SURVIVES:
            return found._replace(agent=step.arguments["agent"], claim=step.arguments["claim"])
    return found


def _read_case(text: str) -> tuple[str, int | None]:
    if not (parts := re.fullmatch(r"([0-9a-f]{6,12})(?:@([0-9]{1,200}))?", text)):
        raise CannotTell(f'--case is "{text}"; wanted 6 to 12 characters of a case\'s id, or ID@ROW')
    return parts[1], int(parts[2]) if parts[2] else None


class Backlog:
    """The positions still to run, handed out in chunks."""

    def __init__(self, plan: Plan, positions: Iterable[int]) -> None:
        self._plan, self._positions = plan, filter(plan.has_scenario, positions)
        self._returned: list[int] = []
        self.is_held_back = False
        """Meanwhile it seems empty."""

    def put_back(self, positions: Iterable[int]) -> None:
        self._returned += sorted(positions, reverse=True)

    def has(self, count: int) -> bool:
        """Whether at least that many are left."""
        self._returned[:0] = reversed(list(islice(self._positions, max(0, count - len(self._returned)))))
        return len(self._returned) >= count and not self.is_held_back

    def take(self, size: int) -> Chunk | None:
        """A chunk runs in its file's order. A claim comes alone, since it takes as long as dozens of scenarios."""
        chunk = None
        for _ in range(size):
            position = self._returned.pop() if self._returned else next(self._positions, None)
            if position is None:
                break
            file, place = self._plan.place(position)
            is_alone = self._plan.is_a_claim(position)
            if chunk and (file != chunk.file or is_alone or position < max(chunk.places)):
                self._returned.append(position)
                break
            chunk = chunk or Chunk(file, {})
            chunk.places[position] = place
            if is_alone:
                break
        return chunk


class Positions:
    """A set of positions, at about a bit each."""

    def __init__(self, positions: Iterable[int]) -> None:
        self._blocks: dict[int, int] = defaultdict(int)
        for position in positions:
            self._blocks[position >> 12] |= 1 << (position & 4095)

    def __contains__(self, position: int) -> bool:
        return bool(self._blocks.get(position >> 12, 0) >> (position & 4095) & 1)

    def __iter__(self) -> Iterator[int]:
        for number, block in sorted(self._blocks.items()):
            yield from ((number << 12) + bit for bit in range(block.bit_length()) if block >> bit & 1)

    def __len__(self) -> int:
        return sum(block.bit_count() for block in self._blocks.values())
