"""A worker of an exploration: one search, with a seed of its own.

It says `progress` with how many scenarios it has run, `finding` with a result, `problem` with a text, and at the end
`explored`.
"""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from multiprocessing.connection import Connection
from typing import Any

from ...backends.simulator.processes.coverage import COVERAGE
from ...contract.keys.signal import USUAL
from ...errors import CannotTell, FleetFailure
from ...explore.attempt import arranging_steps
from ...explore.drawn.draw import Draw
from ...explore.drawn.judging import Run, run_case, run_draw
from ...explore.drawn.picker import Picker
from ...explore.drawn.search import Search, Tried
from ...explore.drawn.shrinking import Shrinker
from ...explore.references import Setup, forget_references
from ...fleet.observe import observations_of
from ...fleet.simfleet import SimFleet
from ...history.output.text import printable
from ...load import load_contract
from ...report.evidence import summarize
from ...report.explored import Explored
from ...report.kept import CASES, keep_case
from ...report.record import Evidence
from ...report.results import Result
from ...report.values import ScenarioValues
from ...scenario.gherkin import indented, step_lines
from ..workers.child import Interruption, serve
from .finding import ingredients, result_of
from .found_files import found_cases
from .task import Task

_PROGRESS_EVERY, _MOST_NOTES = 0.25, 20
_FORGET_EVERY = 150
"""Scenarios. The runs to compare with take much memory, and few are needed again later."""


class Exploration:
    def __init__(self, task: Task, say: Callable[[str, Any], None]) -> None:
        self._task, self._say = task, say
        self._setup = Setup(load_contract(task.contract), task.backend, seed=0)  # as plain behave has it
        self.explored = Explored(unsent=set(self._setup.contract.signals))
        self._values = ScenarioValues()
        self._known: list[Result] = []
        self._obstacles: set[str] = set()

    def run(self) -> None:
        try:
            with suppress(KeyboardInterrupt):
                self._search()
        finally:
            Interruption.has_come = True
            self._note_blocks()
            self._say("explored", (self.explored, self._values))

    def _search(self) -> None:
        setup, said = self._setup, 0.0
        if setup.backend == "in-process":
            COVERAGE.start()
        try:
            observations_of(setup.contract, setup.backend, for_a_journey=True)
        except FleetFailure as failure:
            raise CannotTell(f"The fleet fails before anything is drawn.\n{failure}") from None
        search = Search(setup, Picker(f"{self._task.seed} {self._task.worker}"))
        for tried in islice(search, self._task.runs):
            if Interruption.has_come:  # what that does to a scenario says nothing about the fleet
                return
            if tried.run.failures and not self._is_known(tried):
                tried = tried._replace(run=run_draw(setup, tried.draw, is_hasty=False))
            self._count(tried)
            if tried.run.failures and not self._is_known(tried):
                self._report(Shrinker(setup, search.drawer, tried.draw, tried.run))
            elif tried.run.obstacle and not tried.run.symptoms & self._obstacles:
                self._report_obstacle(Shrinker(setup, search.drawer, tried.draw, tried.run))
            if not self.explored.scenarios % _FORGET_EVERY:
                forget_references()
            if time.monotonic() > said + _PROGRESS_EVERY:
                said = time.monotonic()
                self._say("progress", self.explored.scenarios)

    def _count(self, tried: Tried) -> None:
        explored, run = self.explored, tried.run
        explored.scenarios += 1
        explored.passed += run.has_passed
        explored.troubled += not tried.draw.is_undisturbed
        if run.no_verdict:
            explored.count_no_verdict(_reason(run.no_verdict))
        explored.reached |= run.reached
        explored.unsent -= run.traits.sent
        self._values.add_promises(run.promised)
        explored.unsendable |= run.unsendable
        for number, status in run.traits.odd_refusals.items() if tried.draw.is_undisturbed else ():
            move = tried.draw.signals[number]
            refusal = f'the signal "{move.name or USUAL}" was refused with {status}'
            explored.note_refusal(refusal, ", ".join(map(str, tried.draw.up_to(move.key).moves)))
        if len(explored.notes) < _MOST_NOTES:
            explored.notes.update(run.notes)

    def _is_known(self, tried: Tried) -> bool:
        own = ingredients(list(event.stored()) for event in tried.draw.arranged(self._setup.contract).timeline)
        symptoms = tried.run.symptoms
        return any(symptoms & set(known["symptoms"]) or ingredients(known["timeline"]) <= own for known in self._known)

    def _report(self, shrinker: Shrinker) -> None:
        """An interruption leaves it as small as it has got."""
        first, evidence, is_smallest = (shrinker.draw, shrinker.run), {}, False
        draw, run, file = *first, ""

        def keep_evidence(fleet: SimFleet, failure: FleetFailure) -> None:
            evidence.update(summarize(Evidence.of(fleet, failure)))
            with suppress(OSError):  # the finding matters more
                evidence["kept"] = keep_case(
                    self._task.out / CASES / fleet.case.id, fleet.deployment, with_stores=False
                )

        try:
            is_through = shrinker.shrink()
            again = run_draw(self._setup, shrinker.draw, is_hasty=False, on_failure=keep_evidence)
            if again.failures:
                draw, run, is_smallest = shrinker.draw, again, is_through
            elif not (run := run_draw(self._setup, draw, is_hasty=False, on_failure=keep_evidence)).failures:
                self.explored.notes.add(f"a failure did not repeat: {first[1].failures[0].error.summary}")
                return
            file = self._file_with(run)
        except BaseException:
            self._tell(shrinker.draw, shrinker.run, {}, "", is_smallest=False)
            raise
        self._tell(draw, run, evidence, file, is_smallest=is_smallest)

    def _report_obstacle(self, shrinker: Shrinker) -> None:
        """Nobody is blamed, but the exploration is not green either."""
        if not run_draw(self._setup, shrinker.draw).symptoms & shrinker.run.symptoms:
            return
        self._obstacles |= shrinker.run.symptoms
        try:
            shrinker.shrink()
        finally:
            steps = step_lines(arranging_steps(shrinker.draw.arranged(self._setup.contract)))
            reason = printable(shrinker.run.no_verdict)
            self._say("problem", "\n".join(["A drawn scenario cannot be judged:", *indented(steps), reason]))

    def _tell(self, draw: Draw, run: Run, evidence: dict[str, Any], file: str, *, is_smallest: bool) -> None:
        self._known.append(result := result_of(self._setup, draw, run, evidence, is_smallest=is_smallest))
        result["feature"] = file
        self._say("finding", result)

    def _file_with(self, run: Run) -> str:
        """That of an earlier exploration, if its scenario still fails in this way."""
        for file, case in found_cases(self._setup.contract):
            with suppress(CannotTell):
                if run_case(self._setup, case).symptoms & run.symptoms:
                    return file
        return ""

    def _note_blocks(self) -> None:
        if self._setup.backend != "in-process":
            self.explored.notes.add(f"on {self._setup.backend}, which code of the agents never ran is not seen")
        for index, block in enumerate(COVERAGE.blocks):
            if self._setup.releases.is_previous(block.file):
                continue
            name = f"{os.path.relpath(block.file, self._setup.contract.folder)}:{block.line} {block.name}"
            self.explored.blocks[name] = index in COVERAGE.reached or self.explored.blocks.get(name, False)


def _reason(text: str) -> str:
    """Without what tells one scenario from the next."""
    line = text.partition("\n")[0].removeprefix("There is no verdict: ")
    is_missed = re.search("never brought the fleet to this point| for that input: |cannot happen", line)
    return "a trouble did not come about" if is_missed else line[:200]


def _work(parent: Connection) -> None:
    Exploration(parent.recv(), lambda word, content: parent.send((word, content))).run()


if __name__ == "__main__":
    serve(_work)
