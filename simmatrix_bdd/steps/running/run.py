"""One behave run: its contract and settings, the current scenario, and what is said at the end."""

from collections import Counter
from pathlib import Path
from typing import Any

from ...checks.validators.loading import contract_validators
from ...contract import BackendName, ContractError
from ...deployment.backend_pool import close_backends
from ...errors import CannotTell, FleetFailure
from ...features.gaps import gaps
from ...load import find_contract, load_contract
from ...report.record import Record
from ...report.unchecked import Unchecked
from ..validators import add_result_scenario
from .behave_internals import withhold_our_steps
from .caveats import logged_tracebacks, notes_on, reached_in
from .pending import excuse_failures, no_longer_pending, pending_reason
from .registry import has_our_steps, is_the_projects, planned_case, use_fleet_names
from .selection import BackendChoice
from .session import HOOKS_MISSING, Session, no_verdict


class BehaveRun:
    def __init__(self, config: Any) -> None:
        """`-D part=1` says that this is one part of a bigger run, whose owner judges the whole."""
        self.scenario: Any = None
        self.session: Session | None = None
        self._config = config
        self._executed = 0
        self._unchecked: Unchecked | None = None
        self._pending: list[tuple[Record, bool]] = []
        self._unusable: str | None = None
        self._validators: Counter[str] = Counter()
        data = config.userdata
        try:
            self.contract = load_contract(data.get("contract") or find_contract(Path(config.base_dir)))
            self.selection = BackendChoice(config, self.contract)
            contract_validators(self.contract)
            if not str(data.get("seed", "0")).removeprefix("-").isdecimal():
                raise CannotTell(f'the seed is "{data["seed"]}"; wanted a whole number')
            if not str(data.get("schedules", "0")).isdecimal():
                raise CannotTell(f'-D schedules is "{data["schedules"]}"; wanted a whole number, from 0')
        except (ContractError, CannotTell) as error:
            self._unusable = str(error)
        else:
            names = *self.contract.agents, *self.contract.groups, *self.contract.stubs
            use_fleet_names(frozenset({"agents", "first", "second", "third", *names}))

    def begin(self, context: Any, scenario: Any) -> None:
        self.scenario = scenario
        is_validator = hasattr(scenario, "validator_result")
        withhold_our_steps(not is_validator and is_the_projects(scenario))
        if is_validator or not has_our_steps(scenario):
            return
        self._require_contract(context)
        if reason := self.selection.reason_to_skip(scenario.effective_tags):
            backend = self.selection.backend(scenario.effective_tags)
            scenario.simmatrix = Record(backend, self._seed, planned_case(self.contract, scenario), reason)
            scenario.mark_skipped()  # given the reason, behave would log it for each row; `finish` says it once
            scenario.skip_reason = reason
            return
        session = self.open_session(context)
        if "pending" in scenario.effective_tags:
            case = planned_case(self.contract, scenario)
            if reason := pending_reason(self.contract, scenario, case, session.backend):
                excuse_failures(session, reason)

    @property
    def _seed(self) -> int:
        return int(self._config.userdata.get("seed", 0))

    def _require_contract(self, context: Any) -> None:
        if self._unusable:
            context.abort()
            raise CannotTell(f"\n{self._unusable}")

    def open_session(self, context: Any) -> Session:
        self._require_contract(context)
        tags = self.scenario.effective_tags
        tagged: BackendName | None = self.selection.tagged(tags)
        options = [f"--tags=@{tagged}"] if tagged else []
        options += [
            f"-D{key}={value}"
            for key in ("backend", "seed", "contract", "schedules")
            if (value := self._config.userdata.get(key))
        ]
        self.session = context.simmatrix = Session(
            context, self.contract, self.selection.backend(tags), self._seed, options
        )
        context.add_cleanup(self._close_forgotten)
        return self.session

    def _close_forgotten(self) -> None:
        if session := self.session:
            self.session = None
            session.close()
            if not session.context.aborted:
                raise no_verdict(HOOKS_MISSING)

    def end(self, scenario: Any) -> None:
        session, self.session = self.session, None
        record: Record | None = getattr(scenario, "simmatrix", None)
        skipped = scenario.status.name == "skipped"
        self._executed += not skipped or bool(record and record.pending)
        if session:
            try:
                self._conclude(session)
            finally:
                session.close()
        if record:
            self._unchecked = self._unchecked or Unchecked(
                gaps(self.contract), self.contract.promises.sometimes, is_whole=self.selection.selects_everything
            )
            self._unchecked.add(record.notes, record.tracebacks, record.message if skipped else None)
            self._unchecked.values.add(record.values.stored(), scenario.status.name)
            if record.pending:
                self._pending.append((record, scenario.status.name == "passed"))

    def _conclude(self, session: Session) -> None:
        session.record.case = session.record.case or planned_case(self.contract, session.scenario)
        if not hasattr(session.scenario, "validator_result") and not session.context.aborted:
            session.judge_validators()
        if session.started:
            session.note(*notes_on(session.started))
            session.record.warm = sorted(session.started.deployment.started_warm)
            session.record.was_held_up = session.started.deployment.blame.was_held_up
            session.record.values.add_promises(session.started.player.snapshots.promised)
            if session.scenario.status.name == "passed":
                session.record.values.reached |= reached_in(session.started)
                session.record.tracebacks = logged_tracebacks(session.started)
        red = [result for result in session.record.validators if result.outcome in ("failed", "error")]
        if red or session.scenario.status.has_failed():
            session.keep_evidence()
        self._validators.update(result.outcome for result in session.record.validators)
        if not self._config.userdata.get("part"):
            for result in session.record.validators if self._config.junit else red:
                add_result_scenario(session.scenario, result)

    def finish(self, context: Any) -> None:
        if self._config.userdata.get("part"):
            return
        close_backends()
        if self._unchecked and (lines := list(self._unchecked.lines())):
            print("simmatrix:", "\n".join(lines))
        for advice in self._unchecked.values.rollout_advice() if self._unchecked else ():
            print("simmatrix:", advice)
        if self._validators:
            print(
                "simmatrix: validators:", ", ".join(f"{n} {outcome}" for outcome, n in sorted(self._validators.items()))
            )
        if self._validators["failed"] or self._validators["error"]:
            raise FleetFailure("not every validator held")
        if self._pending and (complaints := list(no_longer_pending(self.contract, self._pending, self._config.lang))):
            raise FleetFailure("\n".join(complaints))
        if self._unchecked and not context.aborted and (untried := self._unchecked.values.no_claim_tried()):
            raise CannotTell(untried)
        if self._unchecked and self._executed and not context.aborted and (missed := self._unchecked.never_reached()):
            raise FleetFailure(*missed)
        if not self._executed and not context.aborted:
            raise CannotTell("no scenario ran, so nothing was checked. Is a tag or a name mistyped?")
