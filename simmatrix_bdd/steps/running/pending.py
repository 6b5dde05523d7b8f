"""`@pending` scenarios: they run, a failed assertion skips them, and an entry that holds fails the run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from behave.parser import parse_file

from ...contract import BackendName, Contract
from ...predict.pending import entry_for
from ...report.record import Record
from ...scenario.case import Case
from .behave_internals import on_failed_assertion
from .registry import planned_case
from .session import Session


def pending_reason(contract: Contract, scenario: Any, case: Case | None, backend: BackendName) -> str | None:
    """Why a scenario is pending on this backend. A hand-written one that no entry matches is its own entry."""
    if "pending" not in scenario.effective_tags or case is None:
        return None
    steps = [step.name for step in scenario.all_steps]
    if entry := entry_for(contract, case, backend, steps):
        return " ".join(entry.reason.split())
    return None if entry_for(contract, case, None, steps) else f'"{scenario.name}" is tagged @pending'


def excuse_failures(session: Session, reason: str) -> None:
    """Make every step of this scenario skip it where an assertion fails."""
    session.record.pending = reason
    on_failed_assertion(session.context, lambda: session.skip(f"pending: {reason}"))


def no_longer_pending(
    contract: Contract, results: Iterable[tuple[Record, bool]], language: str | None
) -> Iterator[str]:
    """A complaint for each entry of which every scenario ran and passed. `results` says which records passed."""
    passed: dict[tuple[str, Any], set[str]] = defaultdict(set)
    still_open = set()
    for record, has_passed in results:
        if record.pending and record.case and has_passed:
            passed[record.pending, record.backend].add(record.case.id)
        elif record.pending:
            still_open.add(record.pending)
    for (reason, backend), cases in passed.items():
        if reason not in still_open and cases >= set(_cases_of(contract, reason, backend, language)):
            yield f"no longer pending: {reason} Every scenario of it passed on {backend}; remove the entry or the tag."


def _cases_of(contract: Contract, reason: str, backend: BackendName, language: str | None) -> Iterator[str]:
    for file in contract.features_folder.rglob("*.feature"):
        if b"@pending" in file.read_bytes() and (feature := parse_file(str(file), language=language)):
            for scenario in feature.walk_scenarios():
                case = planned_case(contract, scenario) if "pending" in scenario.effective_tags else None
                if case and pending_reason(contract, scenario, case, backend) == reason:
                    yield case.id
