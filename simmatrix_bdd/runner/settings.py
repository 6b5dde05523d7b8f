"""What a run was asked to do, and how that is said to behave and in a command that reruns one case."""

import os
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from behave.configuration import Configuration
from behave.model import ScenarioOutline
from behave.tag_expression.parser import TagExpressionError

from ..contract import BACKENDS, BackendName, Contract
from ..errors import CannotTell
from ..report.kept import KEEP
from ..report.values import FIRST_POINTS, POINTS
from ..steps.running.debugging import PDB

Jobs = int | Literal["auto"]


@dataclass(frozen=True)
class Settings:
    contract: str
    """The contract's file, from the current folder."""
    contract_named: bool = False
    """Whether a command has to name it."""
    tags: tuple[str, ...] = ()
    backend: BackendName | None = None
    seed: int = 0
    defines: tuple[str, ...] = ()
    full: bool = False
    shard: tuple[int, int] = (1, 1)
    cases: tuple[str, ...] = ()
    is_cold: bool = False
    """No agent gets a warm start."""
    points: str = ""
    """The records of failed claims, as JSON. Of those claims, only the point that failed is tried."""
    first_points: str = ""
    """Likewise, but the other points follow."""
    stop: bool = False
    """At the first failure or error."""
    out: str = ""
    """The folder of the run, in which failed cases keep their files. Empty for none."""
    keep: bool = False
    """Their stores too."""
    pdb: bool = False
    has_terminal: bool = False
    """The one worker may open a debugger's prompt."""

    def behave(self, contract: Contract) -> Any:
        """The project's own configuration of behave, with its output and its early stop left to us."""
        arguments = [f"--tags={tags}" for tags in self.tags] + [f"-D{define}" for define in self.defines]
        arguments += [f"-Dbackend={self.backend}"] if self.backend else []
        arguments += [f"-D{POINTS}={self.points}"] if self.points else []
        arguments += [f"-D{FIRST_POINTS}={self.first_points}"] if self.first_points else []
        arguments += [f"-D{key}" for key, is_asked in ((KEEP, self.keep), (PDB, self.pdb)) if is_asked]
        arguments += ["-Dpart=1", f"-Dseed={self.seed}", f"-Dcontract={self.contract}", str(contract.features_folder)]
        try:
            config = Configuration(arguments)
        except TagExpressionError as error:
            raise CannotTell(f"--tags {' '.join(self.tags)}: {error}") from None
        config.format, config.reporters, config.stop, config.dry_run = ["null"], [], False, False
        ScenarioOutline.annotation_schema = "{name}"  # the usual one numbers rows, which would vary with the chunk
        return config

    def rerun_scenario(self, file: str, line: int, tags: Collection[str]) -> str:
        options = [f"--tags=@{name}" for name in BACKENDS if name in tags]
        options += [f"-D{key}={value}" for key, value in self._options().items()]
        return shlex.join(["behave", *options, *self._defines(), f"{os.path.relpath(file)}:{line}"])

    def rerun_row(self, case: str, row: int) -> str:
        options = [f"--{key}={value}" for key, value in self._options().items()]
        return shlex.join(["simmatrix", "run", "--case", f"{case}@{row}", *options, *self._defines()])

    def _options(self) -> dict[str, object]:
        options = {"backend": self.backend, "seed": self.seed, "contract": self.contract_named and self.contract}
        return {key: value for key, value in options.items() if value}

    def _defines(self) -> list[str]:
        return [f"-D{define}" for define in self.defines]


def read_shard(text: str) -> tuple[int, int]:
    parts = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise CannotTell(f'--shard is "{text}"; wanted I/N with I from 1 to N, such as 2/8')
    return int(parts[1]), int(parts[2])


def read_jobs(text: str) -> Jobs:
    if text == "auto":
        return "auto"
    if not re.fullmatch(r"[0-9]{1,9}", text) or not int(text):
        raise CannotTell(f'--jobs is "{text}"; wanted auto, or a whole number from 1')
    return int(text)
