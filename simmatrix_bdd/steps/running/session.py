"""Holds one scenario's state: starts its fleet when a step needs it, and records its failure."""

import re
import shlex
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ...checks.promises import BrokenPromise
from ...checks.validators.loading import Validator, contract_validators, make_validator
from ...checks.verdicts import check, check_counts, check_outcome
from ...contract import BackendName, Contract
from ...contract.keys.values import NAME
from ...deployment import Comparable
from ...deployment.load.blame import circumstances_of
from ...errors import CannotTell, FleetFailure, LoadMayExplain, MaskedError
from ...explore.references import forget_starved_runs
from ...faults.troubles.idle import require_time_for
from ...features.outcome_table import Totals, totals_of
from ...fleet.chaos_report import ChaosReport, SideStep
from ...fleet.simfleet import SimFleet
from ...history.output.text import printable
from ...history.snapshot import Snapshot
from ...predict.expectations import SnapshotExpectation, counted_expectations
from ...predict.flow import flow_of
from ...report.kept import CASE_FOLDER, KEEP, keep_case
from ...report.record import Evidence, Record, ValidatorResult
from ...scenario import phrases
from ...scenario.case import Case, CaseBuilder
from ...scenario.events import Event
from ...scenario.gherkin import Step
from ...scenario.journey import is_a_journey
from .registry import Role, has_step, our_steps

HOOKS_MISSING = (
    "simmatrix's hooks did not run. features/environment.py needs `from simmatrix_bdd.environment import *`; "
    "or its own before_all, before_scenario, after_scenario and after_all have to call those of that module"
)
_TIMING_VALIDATORS = ("latency", "outage")


def no_verdict(text: str, *details: str) -> CannotTell:
    """behave prints a traceback for all but assertions, and this one's would only show behave. `close` undoes that."""
    sys.tracebacklimit = 0
    return CannotTell(text, *details)


class Session:
    """A project's own steps reach it as `context.simmatrix`, and the running fleet as `context.simmatrix.fleet`."""

    def __init__(
        self, context: Any, contract: Contract, backend: BackendName, seed: int, rerun_options: list[str]
    ) -> None:
        self.context, self.scenario = context, context.scenario
        self.contract, self.backend, self.seed = contract, backend, seed
        self.record = self.scenario.simmatrix = Record(backend, seed)
        self.arranged = CaseBuilder(contract)
        self.aliases: dict[str, str] = {}
        """Further names for agents, such as `first`."""
        self.restore: Path | None = None
        self.validators: list[Validator] = []
        """Those that the scenario's own steps attach."""
        self.said: Totals | None = None
        """What the scenario's tables of outcomes have added up to."""
        self.failure: Exception | None = None
        self.failed_case: Case | None = None
        """Of a claim: that of the point at which it failed."""
        self.started: SimFleet | None = None
        self._side_steps: list[SideStep] = []
        self._undergoing = False
        self._rerun_options = rerun_options
        self._cleanup = ExitStack()

    @property
    def fleet(self) -> SimFleet:
        """Started by the first step that needs it."""
        if self.started is None:
            self.arranged.timeline = [
                event
                for step in our_steps(self.scenario)
                if step and step.definition.role is Role.EVENT
                for event in step.definition.events(self.resolve(step.arguments), step.doc_string)
            ]
            self.record.case = self.arranged.build()
            if is_journey := is_a_journey(self.contract, self.record.case):
                require_time_for(self.contract, self.backend, self.arranged.timeline)
            self.started = SimFleet(
                self.contract,
                self.record.case,
                backend=self.backend,
                seed=self.seed,
                restore=self.restore,
                comparable=Comparable() if is_journey or has_step(self.scenario, phrases.ENDS_UNDISTURBED) else None,
            )
            for step in self._side_steps:
                step.action(self.started)
            self._cleanup.enter_context(self.started)
        return self.started

    @property
    def snapshot(self) -> Snapshot:
        return self.fleet.snapshot

    def require_unstarted(self) -> None:
        if self.started:
            raise CannotTell("the fleet is already running; describe it before the first When")

    def require_unarranged(self) -> None:
        if self.started or self.arranged != CaseBuilder(self.contract) or self.record.values.claim:
            raise CannotTell("this step runs fleets of its own, so it needs a scenario to itself")

    def note_broken_promise(self, failure: Exception | None) -> None:
        if isinstance(failure, BrokenPromise):
            self.record.values.broken_promise = failure.sentence

    def resolve(self, arguments: dict[str, Any]) -> dict[str, Any]:
        resolved = dict(arguments)
        if "agent" in arguments:
            resolved["agent"] = self.aliases.get(arguments["agent"], arguments["agent"])
        if "agents" in arguments:
            resolved["agents"] = tuple(self.aliases.get(name, name) for name in arguments["agents"])
        if "types" in arguments:
            handlers = {word: flow_of(self.contract).handlers_of[name] for word, name in self.aliases.items()}
            types = {word: own[0].type for word, own in handlers.items() if len(own) == 1}
            resolved["types"] = re.sub(NAME, lambda word: types.get(word[0], word[0]), arguments["types"])
        return resolved

    def undergo(self, event: Event) -> None:
        fleet, self._undergoing = self.fleet, True
        fleet.apply(event)
        self._undergoing = False

    def take_side_step(self, text: str, action: Callable[[SimFleet], None]) -> None:
        """Before the fleet has started, it waits until the case is known."""
        self._side_steps.append(SideStep(text, action, len(self.started.player.played) if self.started else None))
        if self.started:
            action(self.started)

    def check(self, expectation: SnapshotExpectation) -> None:
        with self.fleet.deployment.weighing():
            check(self.snapshot, expectation)

    def check_prediction(self) -> None:
        """Of the fleet as it has settled. Watching it would let time pass that the scenario does not mention."""
        settled, expected = self.fleet.player.snapshots.settled, self.fleet.expected
        assert settled
        with self.fleet.deployment.weighing():
            if expected.exception:  # its steps may need behave
                check_counts(settled, expected)
            else:
                check_outcome(settled, expected, is_part=True)
        if has_step(self.scenario, phrases.NAMED_SIGNAL_FIRST):  # a later table omits what has now been checked
            self.said = totals_of(counted_expectations(self.contract, expected))

    def judge_validators(self) -> None:
        """Give each validator of the scenario its own result."""
        validators = {each.name: each for each in (*contract_validators(self.contract), *self.validators)}
        if self.restore:
            validators.setdefault("state", make_validator(self.contract, "state", {}))
        if not validators or self.record.validators or self.record.values.claim:
            return
        view, excuse = None, ValidatorResult("", "skipped", "the fleet did not run")
        try:
            if self.started and self.started.deployment.is_open:
                view = self.started.view(watched=not self.failure)
        except (CannotTell, FleetFailure) as error:
            excuse = ValidatorResult("", "error", str(error))
        for name, validator in validators.items():
            outcome, message = validator.judge(view) if view else (excuse.outcome, excuse.message)
            if outcome == "failed" and self.record.pending:
                outcome, message = "skipped", f"pending: {self.record.pending}"
            if outcome == "failed" and self._load_may_explain(name):
                outcome, message = "error", str(LoadMayExplain(message))
            if outcome in ("failed", "error"):
                message = f"{self.heading()}\n{message}"
            self.record.validators.append(ValidatorResult(name, outcome, printable(message)))

    def _load_may_explain(self, validator: str) -> bool:
        blame = self.fleet.deployment.blame
        return blame.was_held_up if validator in _TIMING_VALIDATORS else blame.load_may_explain

    def skip(self, reason: str) -> None:
        """Skip the rest of the scenario, from inside a step."""
        self.record.message = reason = printable(reason)
        self.scenario.skip()
        self.scenario.skip_reason = reason

    def note(self, *notes: str) -> None:
        self.record.notes = [*dict.fromkeys([*self.record.notes, *map(printable, notes)])]

    def heading(self) -> str:
        return self.started.heading if self.started else self.scenario.name

    def rerun(self) -> str:
        return "rerun: " + shlex.join(
            ["behave", *self._rerun_options, f"{self.scenario.filename}:{self.scenario.line}"]
        )

    def report(self, failure: MaskedError) -> None:
        self.failure, self.record.circumstances = failure, circumstances_of(failure)
        self.note_broken_promise(failure)
        if self.started:
            self.started.explain(failure)
        self.record.message = printable(str(failure))

    def shrink(self, failure: FleetFailure) -> None:
        """Add to a chaos failure the fewest faults that still fail. That ends the fleet, so validators look first."""
        fleet = self.started
        if not fleet or not self._undergoing or self.record.pending:
            return
        if any(played.drawn for played in fleet.player.played):
            self.judge_validators()
            self.keep_evidence()
            self._cleanup.close()
            shrunk = ChaosReport(fleet, failure, self.arranged, list(_opening(self.scenario)), self._side_steps)
            self.record.message += f"\n{shrunk.text()}"

    def keep_evidence(self, fleet: SimFleet | None = None) -> None:
        """Of the scenario's own fleet; or of one that a claim has tried, which then replaces that of an earlier one."""
        failure = sys.exception() if fleet else self.failure
        fleet = fleet or (None if self.record.evidence else self.started)
        if not fleet or not hasattr(fleet.deployment, "world"):
            return
        self.record.evidence = evidence = Evidence.of(fleet, failure)
        if folder := (userdata := self.context.config.userdata).get(CASE_FOLDER):
            try:
                evidence.kept = keep_case(Path(folder), fleet.deployment, with_stores=KEEP in userdata)
            except (OSError, sqlite3.Error, CannotTell) as error:
                self.note(f"the files of a failed case could not be kept: {error}")

    def close(self) -> None:
        vars(sys).pop("tracebacklimit", None)
        forget_starved_runs()
        self._cleanup.close()


def _opening(scenario: Any) -> Iterator[Step]:
    """The steps before the first event."""
    for step, ours in zip(scenario.all_steps, our_steps(scenario), strict=True):
        if ours and ours.definition.role is Role.EVENT:
            return
        table = [step.table.headings, *(row.cells for row in step.table.rows)] if step.table else []
        yield Step(step.step_type.title(), step.name, step.text or "", table)
