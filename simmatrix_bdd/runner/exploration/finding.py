"""A failing draw as a user gets it: a scenario, and a line of results.jsonl."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from ...checks.promises import BrokenPromise
from ...errors import FleetFailure
from ...explore.attempt import arranging_steps
from ...explore.drawn.draw import Draw
from ...explore.drawn.judging import Run
from ...explore.references import Setup
from ...explore.trial import EndStateDiffers
from ...faults.catalog import read_event
from ...history.output.text import printable
from ...plurals import first_few
from ...report.results import VERSION, Result, StepResult, add_case
from ...scenario.gherkin import Step, one_line, step_lines
from ...scenario.journey import JourneySignal, read_values

_LONGEST_TITLE = 140
UNSHRUNK = "It may not need all of these steps: there was no time to find out."


def result_of(setup: Setup, draw: Draw, run: Run, evidence: dict[str, Any], *, is_smallest: bool) -> Result:
    """Its `feature` is empty until it has a file."""
    arranged, (error, check) = draw.arranged(setup.contract), run.failures[0]
    case = arranged.build()
    steps = [*arranging_steps(arranged), Step("Then", check)]
    remarks = [] if is_smallest else [UNSHRUNK]
    result = Result(
        version=VERSION,
        kind="scenario",
        name=one_line(printable(_title(error)))[:_LONGEST_TITLE],
        case=case.id,
        outcome="failed",
        position=0,
        feature="",
        seconds=0,
        backend=setup.backend,
        symptoms=sorted(run.symptoms),
        steps=[_step_result(step, is_last=step is steps[-1]) for step in steps],
        message="\n".join([*step_lines(steps), *remarks, printable(str(error))]),
    )
    add_case(result, case)
    if broken := [each.error.sentence for each in run.failures if isinstance(each.error, BrokenPromise)]:
        result["values"] = {"broken": broken[0]}
    if kept := evidence.pop("kept", None):
        result["kept"] = kept
    if evidence:
        result["evidence"] = evidence
    return result


def _title(error: FleetFailure) -> str:
    if isinstance(error, BrokenPromise):
        return f'The promise "{error.sentence}" is broken'
    if isinstance(error, EndStateDiffers):
        return f"A trouble changes how the fleet ends: {first_few(error.parts, 3)}"
    return min(error.symptoms).partition(" File ")[0].rstrip(".")


def _step_result(step: Step, *, is_last: bool) -> StepResult:
    result = StepResult(text=f"{step.keyword} {step.text}", outcome="failed" if is_last else "passed")
    if step.doc_string:
        result["doc_string"] = step.doc_string
    return result


def steps_of(result: Result) -> list[Step]:
    return [Step(*step["text"].split(" ", 1), step.get("doc_string", "")) for step in result["steps"]]  # type: ignore[call-arg]


def ingredients(events: Iterable[list[str]]) -> Counter[str]:
    """Of stored events: the signals, the fields that they vary, the waits, and each kind of trouble on each agent."""
    found: Counter[str] = Counter()
    for kind, target, detail in events:
        found[f"{kind} {target}"] += 1
        event = read_event(kind, target, detail)
        if isinstance(event, JourneySignal):
            found.update(f"{target}.{path}: {value!r}" for path, value in read_values(event.values).items())
    return found


def is_the_same_defect(one: Result, other: Result) -> bool:
    """They share a symptom, or one needs all that the other needs."""
    ours, theirs = ingredients(one["timeline"]), ingredients(other["timeline"])
    return not set(one["symptoms"]).isdisjoint(other["symptoms"]) or ours <= theirs or theirs <= ours


def distinct(results: Iterable[Result]) -> list[Result]:
    """The smallest of each defect, in an order that does not depend on who found what when."""

    def size(result: Result) -> tuple[object, ...]:
        return (
            not result["feature"],
            ingredients(result["timeline"]).total(),
            len(str(result["timeline"])),
            result["case"],
        )

    kept: list[Result] = []
    for result in sorted(results, key=size):
        if not any(is_the_same_defect(result, other) for other in kept):
            kept.append(result)
    return kept
