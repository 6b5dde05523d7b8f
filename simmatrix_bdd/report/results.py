"""A run's folder: what was asked for, a line for each result, and the reports made of them."""

import fcntl
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from pydantic import TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass as checked_dataclass

from ..contract import Contract
from ..contract.keys.stubs import StubMode
from ..drafts import replace_file
from ..errors import CannotTell, Verdict
from ..faults.catalog import read_event
from ..scenario.case import Case, CaseBuilder
from .explored import Explored
from .kept import CASES, remove_cases
from .unchecked import LoggedTraceback
from .values import StoredPoint, StoredValues

VERSION = 1
MANIFEST, RESULTS, REPEATS, JUNIT, PAGE = "run.json", "results.jsonl", "repeats.jsonl", "junit.xml", "report.html"
ALLURE, OUR_ALLURE_LABEL = "allure-results", {"name": "framework", "value": "simmatrix"}
_LINE = f'{{"version":{VERSION},"kind":'
_MARKS = {
    MANIFEST: '"made_by": "simmatrix"',
    RESULTS: _LINE,
    REPEATS: _LINE,
    JUNIT: '<testsuites name="simmatrix"',
    PAGE: '<meta name="generator" content="simmatrix">',
}


class Starved(TypedDict):
    """A first run that did not count: how starved the machine was, and what went wrong."""

    crowd: float
    late: float
    outcome: Verdict
    message: str
    time_limit: bool
    rerun: str


@checked_dataclass(frozen=True)
class Suspect:
    """A scenario that went wrong, as a later run knows it again. Its line and its position may have changed by then."""

    feature: str
    name: str
    case: str | None
    row: int | None = field(compare=False)
    claim: dict[str, Any] = field(compare=False)


@dataclass(frozen=True)
class Since:
    """An earlier run, as far as `--since` needs it. That folder may be the one that this run replaces."""

    folder: str
    wrong: dict[str, str]
    """The outcome of each check that went wrong there, by a digest of what it is."""


class StepResult(TypedDict):
    text: str
    outcome: Verdict
    table: NotRequired[list[list[str]]]
    doc_string: NotRequired[str]


class Result(TypedDict):
    """One line of results.jsonl. docs/reference/files.md describes the keys."""

    version: int
    kind: Literal["scenario", "validator"]
    name: str
    case: str | None
    outcome: Verdict
    position: int
    feature: str
    seconds: float
    line: NotRequired[int]
    row: NotRequired[int]
    backend: NotRequired[str]
    down: NotRequired[list[str]]
    placement: NotRequired[dict[str, list[int]]]
    stubs: NotRequired[dict[str, StubMode]]
    previous: NotRequired[list[str]]
    timeline: NotRequired[list[list[str]]]
    scenario: NotRequired[str]
    tags: NotRequired[list[str]]
    steps: NotRequired[list[StepResult]]
    message: NotRequired[str]
    rerun: NotRequired[str]
    pending: NotRequired[str]
    notes: NotRequired[list[str]]
    tracebacks: NotRequired[list[LoggedTraceback]]
    values: NotRequired[StoredValues]
    warm: NotRequired[list[str]]
    held_up: NotRequired[bool]
    time_limit: NotRequired[bool]
    starved: NotRequired[Starved]
    replay: NotRequired[bool]
    symptoms: NotRequired[list[str]]
    evidence: NotRequired[dict[str, Any]]
    kept: NotRequired[list[str]]


def case_of(result: Result) -> Case | None:
    if "placement" not in result:
        return None
    placement = tuple((name, tuple(hosts)) for name, hosts in result["placement"].items())
    timeline = tuple(read_event(*event) for event in result["timeline"])
    previous = tuple(result["previous"]) if "previous" in result else None
    return Case(tuple(result["down"]), placement, timeline, tuple(result.get("stubs", {}).items()), previous)


def add_case(result: Result, case: Case) -> None:
    result["down"] = list(case.down)
    result["placement"] = {name: list(hosts) for name, hosts in case.placement}
    if case.stubs:
        result["stubs"] = dict(case.stubs)
    if case.previous is not None:
        result["previous"] = list(case.previous)
    result["timeline"] = [list(event.stored()) for event in case.timeline]


def stored_point(arranged: CaseBuilder) -> StoredPoint:
    point = StoredPoint(
        down=list(arranged.down),
        instances={name: each for name, (each, _) in arranged.counts.items()},
        timeline=[list(event.stored()) for event in arranged.timeline],
    )
    if arranged.previous:
        point["previous"] = list(arranged.previous)
    return point


def arranged_as(contract: Contract, point: StoredPoint) -> CaseBuilder:
    arranged = CaseBuilder(contract).take_down(point["down"]).at_previous(point.get("previous", ()))
    for name, count in point["instances"].items():
        arranged.run(name, count)
    return arranged.then(*(read_event(*event) for event in point["timeline"]))


def full_name(result: Result) -> str:
    return f"{result['scenario']}: validator {result['name']}" if "scenario" in result else result["name"]


def went_wrong(result: Result) -> bool:
    return result["outcome"] in ("failed", "error")


def said(red: Result) -> str:
    """Its message, without the command to rerun it."""
    return red.get("message", "").rpartition("rerun: ")[0].rstrip()


def amend(red: Result, remark: str, outcome: Verdict) -> None:
    """With what a further run has shown."""
    red["outcome"], red["message"] = outcome, f"{said(red)}\n{remark}\nrerun: {red['rerun']}".lstrip()


def as_line(result: Result) -> bytes:
    return json.dumps(result, separators=(",", ":"), default=str).encode() + b"\n"


@dataclass
class RunManifest:
    """run.json: what results do not say, so that a folder can be explained without its contract."""

    made_by: Literal["simmatrix"]
    version: Literal[1]
    fleet: dict[str, Any]
    asked: dict[str, Any]
    """All that decides which scenario has which position and how it runs. Shards and resumed runs must agree on it."""
    shard: tuple[int, int] = (1, 1)
    finished: bool = False
    seconds: float = 0.0
    problems: list[str] = field(default_factory=list)
    """Why there is no verdict on the run as a whole."""
    complaints: list[str] = field(default_factory=list)
    """Why the run fails although no scenario did."""
    warnings: list[str] = field(default_factory=list)
    """Why the verdict covers less than it may seem to."""
    merged: bool = False
    versions: dict[str, str] = field(default_factory=dict)
    """Of Python, the brokers and the engine, by name."""
    stopped: bool = False
    """By `--stop`."""
    suspects: list[Suspect] = field(default_factory=list)
    """Of the run before. Those that get no turn in this one are kept for the next."""
    explored: Explored | None = None
    """Of `simmatrix explore`."""
    since: Since | None = None

    @property
    def is_whole(self) -> bool:
        """It has run every scenario that there is."""
        is_narrowed = any(self.asked.get(option) for option in ("--tags", "--case", "--failed"))
        return self.finished and self.shard[1] == 1 and not is_narrowed and not self.explored

    def add_versions(self, versions: dict[str, str]) -> None:
        """Shards, or the parts of a resumed run, may have met different ones."""
        for name, version in versions.items():
            both = [*self.versions.get(name, version).split(", "), *version.split(", ")]
            self.versions = self.versions | {name: ", ".join(dict.fromkeys(both))}


_MANIFEST = TypeAdapter(RunManifest)


@dataclass(frozen=True)
class Folder:
    path: Path

    class Unwritable(CannotTell):
        """Ends a run at once, because not even a report of it could be written."""

    @contextmanager
    def writing(self, name: str = "") -> Iterator[None]:
        """Says why the folder, or that file in it, cannot be written."""
        try:
            yield
        except OSError as error:
            raise self.Unwritable(f"cannot write results to {self.path / name}: {error.strerror or error}") from None

    @contextmanager
    def writing_whole(self, name: str) -> Iterator[None]:
        """For a file of which a part is worse than nothing."""
        try:
            with self.writing(name):
                yield
        except self.Unwritable:
            with suppress(OSError):
                (self.path / name).unlink()
            raise

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out, and refuse a folder in which one of our names is somebody else's file."""
        with self.writing():
            self.path.mkdir(parents=True, exist_ok=True)
            lock = os.open(self.path, os.O_RDONLY)
        try:
            with self.writing():
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise CannotTell(f"another run is writing to {self.path}; choose another --out") from None
                foreign = [name for name in _MARKS if os.path.lexists(self.path / name) and not self._is_ours(name)]
            if foreign:
                raise CannotTell(f"{self.path / foreign[0]} was not written by simmatrix; move it, or change --out")
            yield
        finally:
            os.close(lock)

    def _is_ours(self, name: str) -> bool:
        file = self.path / name
        if file.is_symlink() or not file.is_file():
            return False
        with file.open(encoding="utf-8", errors="replace") as stream:
            head = stream.read(300)
        cut_short = _MARKS[name].startswith(head) and name != MANIFEST
        return _MARKS[name] in head or (cut_short and self._is_ours(MANIFEST))

    def remove(self, *names: str) -> None:
        for name in names:
            with self.writing(name):
                (self.path / name).unlink(missing_ok=True)

    def remove_allure(self) -> None:
        """Other tools may write their results to the same folder."""
        with self.writing(ALLURE):
            for file in (self.path / ALLURE).glob("*-result.json"):
                with suppress(ValueError, KeyError, TypeError):
                    if OUR_ALLURE_LABEL in json.loads(file.read_bytes())["labels"]:
                        file.unlink()

    def append(self, name: str, lines: Iterable[bytes]) -> None:
        with self.writing(name), (self.path / name).open("ab") as file:
            file.writelines(lines)

    def start(self, manifest: RunManifest) -> None:
        self.remove(RESULTS, REPEATS, JUNIT, PAGE)
        self.remove_allure()
        with self.writing(CASES):
            remove_cases(self.path)
        self.save(manifest)
        self.append(RESULTS, [])

    def save(self, manifest: RunManifest) -> None:
        self.replace(MANIFEST, [_MANIFEST.dump_json(manifest, indent=1)])

    def replace(self, name: str, lines: Iterable[bytes]) -> None:
        """All at once, so the lines may come from the file itself."""
        with self.writing(name):
            replace_file(self.path / name, lines)

    def manifest(self) -> RunManifest:
        try:
            return _MANIFEST.validate_json((self.path / MANIFEST).read_bytes())
        except OSError:
            raise CannotTell(f"{self.path} holds no run: it has no {MANIFEST}. `simmatrix run` writes one") from None
        except ValidationError:
            raise CannotTell(f"{self.path / MANIFEST} is not a run of simmatrix in format {VERSION}") from None

    def lines(self, name: str = RESULTS) -> Iterator[bytes]:
        """Without a last line that a kill cut short."""
        try:
            with (self.path / name).open("rb") as stream:
                yield from (line for line in stream if line.endswith(b"\n"))
        except FileNotFoundError:
            if name == RESULTS:
                raise CannotTell(f"{self.path / RESULTS} is missing") from None
        except OSError as error:
            raise CannotTell(f"cannot read {self.path / name}: {error.strerror}") from None

    def results(self, name: str = RESULTS) -> Iterator[Result]:
        for number, line in enumerate(self.lines(name), 1):
            try:
                result: Result = json.loads(line)
                usable = result["version"] == VERSION and result.keys() >= Result.__required_keys__
            except (ValueError, KeyError, TypeError):
                usable = False
            if not usable:
                raise CannotTell(f"{self.path / name}:{number} is not a result in format {VERSION}")
            yield result
