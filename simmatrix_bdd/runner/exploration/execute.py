"""An exploration from start to end: its workers, its time limit, its files and its verdict."""

import hashlib
import math
import platform
import time
from contextlib import ExitStack, closing, suppress
from importlib.metadata import version
from multiprocessing.connection import wait
from typing import Any

from ...contract import Contract
from ...errors import CannotTell
from ...plurals import counted
from ...report.explored import Explored
from ...report.findings import Findings
from ...report.fleet import describe_fleet
from ...report.results import RESULTS, VERSION, Folder, Result, RunManifest, as_line
from ...report.values import ScenarioValues
from ..conclusion import conclude
from ..execute import signals_as_interrupts
from ..progress import Bar
from ..workers.child import Child
from .finding import distinct, is_the_same_defect
from .found_files import rerun_command, write_finding
from .task import Task


def explore(contract: Contract, task: Task, jobs: int, folder: Folder, *, allure: bool) -> int:
    """Returns the exit code."""
    with folder.claimed(), signals_as_interrupts():
        manifest = _manifest(contract, task)
        folder.start(manifest)
        print(f"{contract.fleet}: exploring {task.backend} with --seed {task.seed} --jobs {jobs}", flush=True)
        began, workers = time.monotonic(), _Workers(task, manifest)
        workers.run(jobs)
        manifest.seconds = time.monotonic() - began
        results = [_with_its_file(contract, task, manifest, found) for found in distinct(workers.found)]
        if workers.explored.passed:
            results.append(_passed(task, workers.explored, workers.values))
        save_results(folder, manifest, results)
        return conclude(Findings(folder), allure=allure)


def save_results(folder: Folder, manifest: RunManifest, results: list[Result]) -> None:
    for position, result in enumerate(results):
        result["position"] = position
    folder.append(RESULTS, map(as_line, results))
    folder.save(manifest)


def _manifest(contract: Contract, task: Task) -> RunManifest:
    """The report has nothing to say of the matrix and the claims' rows."""
    fleet = describe_fleet(contract)
    fleet["rows"] = 0
    fleet["agents"] = {name: agent | {"survives": []} for name, agent in fleet["agents"].items()}
    asked = {
        "contract or command": hashlib.sha256(contract.file.read_bytes()).hexdigest()[:16],
        "--backend": task.backend,
    }
    versions = {"Python": platform.python_version(), "simmatrix-bdd": version("simmatrix-bdd")}
    return RunManifest("simmatrix", 1, fleet, asked, versions=versions, explored=Explored([task.seed]))


def _with_its_file(contract: Contract, task: Task, manifest: RunManifest, result: Result) -> Result:
    """One that cannot be written is still reported, with its steps."""
    try:
        result["feature"] = result["feature"] or write_finding(contract, result)
        result["rerun"] = rerun_command(contract, result, is_contract_named=task.is_contract_named)
    except CannotTell as error:
        manifest.problems.append(str(error))
        result["feature"], result["rerun"] = "not written", "paste the steps above into a feature"
    result["message"] += f"\nrerun: {result['rerun']}"
    return result


def _passed(task: Task, explored: Explored, values: ScenarioValues) -> Result:
    """One line stands for them all."""
    values.reached = explored.reached
    return Result(
        version=VERSION,
        kind="scenario",
        name=f"{counted(explored.passed, 'drawn scenario')} of seed {task.seed}",
        case=None,
        outcome="passed",
        position=0,
        feature="explore",
        seconds=0,
        values=values.stored(),
    )


class _Workers:
    def __init__(self, task: Task, manifest: RunManifest) -> None:
        assert manifest.explored
        self.found: list[Result] = []
        self.explored, self.values = manifest.explored, ScenarioValues()
        self._task, self._manifest, self._bar = task, manifest, Bar()
        self._began = time.monotonic()
        self._running: dict[Any, Child] = {}
        self._counts: dict[Child, int] = {}
        self._reported: set[Child] = set()

    def run(self, jobs: int) -> None:
        with ExitStack() as ending, self._bar:
            for share in self._task.shares(jobs):
                child = ending.enter_context(closing(Child(f"{__package__}.worker", {"PYTHONHASHSEED": "0"})))
                child.channel.send(share)
                self._running[child.channel] = child
            try:
                self._listen(self._began + (self._task.seconds or math.inf))
                self._manifest.finished = True
            except KeyboardInterrupt:
                pass
            for child in self._running.values():
                child.interrupt()
            with suppress(KeyboardInterrupt):  # a second Ctrl-C does not wait for their last words
                self._listen(math.inf, is_ending=True)

    def _listen(self, until: float, *, is_ending: bool = False) -> None:
        while self._running and (left := until - time.monotonic()) > 0:
            for channel in wait(list(self._running), min(left, 1)):
                child = self._running[channel]
                try:
                    self._take(child, *child.channel.recv())
                except (EOFError, OSError):
                    del self._running[channel]
                    if not is_ending and child not in self._reported:
                        self._manifest.problems.append(f"A worker {child.ending()}.\n{child.output()}")
            self._show()

    def _take(self, child: Child, word: str, content: Any) -> None:
        match word:
            case "progress":
                self._counts[child] = content
            case "finding":
                self.found.append(content)
                if not any(is_the_same_defect(content, other) for other in self.found[:-1]):
                    self._bar.say(f"found after {time.monotonic() - self._began:.0f}s: {content['name']}")
            case "explored":
                self.explored.add(content[0])
                self.values.add_promises(content[1].kept)
                self._reported.add(child)
            case "fatal" | "problem" if content not in self._manifest.problems:
                self._manifest.problems.append(content)

    def _show(self) -> None:
        task, scenarios, seconds = self._task, sum(self._counts.values()), time.monotonic() - self._began
        done = max(scenarios / (task.runs or math.inf), seconds / (task.seconds or math.inf))
        findings = counted(len(distinct(self.found)), "finding")
        self._bar.show(done, f"{counted(scenarios, 'scenario')} in {seconds:.0f}s, {findings}")
