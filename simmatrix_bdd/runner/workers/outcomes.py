"""Turns a behave scenario that has run into its lines of results.jsonl."""

from typing import Any

from ...errors import Verdict
from ...history.output.text import printable
from ...report.evidence import summarize
from ...report.record import Record
from ...report.results import VERSION, Result, StepResult, add_case, went_wrong
from ..settings import Settings
from .chunks import STREAMED, Chunk, Loader

_LONGEST_MESSAGE = 8000


def results_of(
    settings: Settings, loader: Loader, chunk: Chunk, position: int, scenario: Any, seconds: float, broken: str = ""
) -> list[Result]:
    """The scenario's line, then one for each validator. `broken` says why it could not run to its end."""
    record: Record | None = getattr(scenario, "simmatrix", None)
    case, place = (record and record.case) or loader.case(scenario), chunk.places[position]
    outcome, message = _outcome(scenario, record, broken)
    base = Result(
        version=VERSION,
        kind="scenario",
        name=printable(scenario.name),
        case=case.id if case else None,
        outcome=outcome,
        position=position,
        feature=chunk.file or "matrix",
        seconds=round(seconds, 4),
    )
    if chunk.file == STREAMED:
        base["row"], rerun = place, settings.rerun_row(loader.rows[place].case.id if not case else case.id, place)
    else:
        base["line"], rerun = place, settings.rerun_scenario(scenario.filename, place, scenario.effective_tags)
    base["tags"] = sorted(map(printable, scenario.effective_tags))
    if record:
        base["backend"] = record.backend
    if case:
        add_case(base, case)
    results = [_with_message(base.copy(), message, rerun)]
    if "matrix" not in scenario.effective_tags:  # those may be millions, and their case says it all
        results[0]["steps"] = [_step_result(step) for step in scenario.all_steps]
    if record:
        if record.pending:
            results[0]["pending"] = record.pending
        if record.notes:
            results[0]["notes"] = record.notes
        if record.tracebacks:
            results[0]["tracebacks"] = record.tracebacks
        _add_circumstances(results[0], record)
        if values := record.values.stored():
            results[0]["values"] = values
        for validator in record.validators:
            line = base.copy()
            line["kind"], line["name"], line["outcome"] = "validator", validator.name, validator.outcome
            line["scenario"], line["seconds"] = base["name"], 0.0
            results.append(_with_message(line, validator.message, rerun))
        if record.evidence and (first := next(filter(went_wrong, results), None)):
            first["evidence"] = summarize(record.evidence)
            if record.evidence.kept:
                first["kept"] = record.evidence.kept
    return results


def _add_circumstances(result: Result, record: Record) -> None:
    failure = record.circumstances
    if warm := record.warm or (failure and failure.warm):
        result["warm"] = list(warm)
    if record.was_held_up or (failure and failure.was_held_up):
        result["held_up"] = True
    if failure and failure.is_time_limit:
        result["time_limit"] = True


def _step_result(step: Any) -> StepResult:
    result = StepResult(text=printable(f"{step.keyword} {step.name}"), outcome="skipped")
    if step.status.name in ("passed", "failed"):
        result["outcome"] = step.status.name
    elif step.status.has_failed():
        result["outcome"] = "error"
    if step.table:
        result["table"] = [step.table.headings, *(row.cells for row in step.table.rows)]
    if step.text:
        result["doc_string"] = str(step.text)
    return result


def _with_message(result: Result, message: str, rerun: str) -> Result:
    message = printable(message).strip()
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[: _LONGEST_MESSAGE // 2]}\n[...]\n{message[-_LONGEST_MESSAGE // 2 :]}"
    if went_wrong(result):
        result["message"], result["rerun"] = f"{message}\nrerun: {rerun}".lstrip(), rerun
    elif message:
        result["message"] = message
    return result


def _outcome(scenario: Any, record: Record | None, broken: str) -> tuple[Verdict, str]:
    if broken:
        return "error", broken
    status, ours = scenario.status, record.message if record else ""
    if status.name == "passed":
        return "passed", ""
    if status.name == "skipped":
        return "skipped", ours or scenario.skip_reason or ""
    step = next((step for step in scenario.all_steps if step.status.has_failed()), None)
    said = []
    if step and ours and ours in (step.error_message or ""):
        said = [ours]
    elif step:
        text = "No step definition matches." if step.status.name == "undefined" else step.error_message
        said = [f"{step.keyword} {step.name}", text, printable(scenario.captured.make_report())[-2000:]]
    message = "\n".join(filter(None, [*said, scenario.error_message])) or f"behave says: {status.name}"
    return "failed" if status.name == "failed" else "error", message
