"""A chunk of a run, and the behave feature that holds exactly its scenarios."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from behave.parser import ParserError, parse_feature, parse_file

from ...contract import Contract
from ...errors import CannotTell
from ...features.render import Renderer
from ...predict.rows import Rows
from ...scenario.case import Case
from ...steps.running.behave_internals import keep_lines
from ...steps.running.registry import STREAMED_FILE, has_our_steps, planned_case

STREAMED = ""
"""In place of a file's name: rows that are rendered when their turn comes."""


@dataclass(frozen=True)
class Chunk:
    file: str
    """From the contract's folder."""
    places: dict[int, int]
    """For each position in the run, a line of the file or a row of the matrix."""


class Loader:
    def __init__(self, contract: Contract, language: str | None) -> None:
        self.contract, self.rows, self._language = contract, Rows(contract), language

    @cached_property
    def _renderer(self) -> Renderer:
        return Renderer(self.contract)

    def parse(self, file: str) -> Any:
        try:
            return parse_file(str(self.contract.folder / file), language=self._language)
        except (ParserError, UnicodeError, OSError) as error:
            raise CannotTell(f"cannot read {file}: {error}") from None

    def case(self, scenario: Any) -> Case | None:
        return planned_case(self.contract, scenario) if has_our_steps(scenario) else None

    def load(self, chunk: Chunk) -> tuple[Any, dict[int, Any]]:
        """The feature, and its scenarios by position."""
        if chunk.file == STREAMED:
            rows = {position: self.rows[index] for position, index in chunk.places.items()}
            name = str(self.contract.generated_folder / "matrix" / STREAMED_FILE)
            feature = parse_feature(self._renderer.rows_file(rows.values()), filename=name)
            wanted: dict[object, int] = {row.case.id: position for position, row in rows.items()}
            found = [((case := self.case(s)) and case.id, s) for s in feature.walk_scenarios()]
            hint = "templates/matrix.feature.j2 has to render each row once, and no other scenario"
        else:
            feature = self.parse(chunk.file)
            wanted = {line: position for position, line in chunk.places.items()}
            found = [(s.line, s) for s in keep_lines(feature, set(chunk.places.values())).walk_scenarios()]
            hint = f"{chunk.file} changed during the run"
        if len(found) != len(wanted) or {key for key, _ in found} != wanted.keys():
            raise CannotTell(hint)
        return feature, {wanted[key]: scenario for key, scenario in found}
