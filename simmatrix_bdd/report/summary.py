"""Findings in words: the end of `simmatrix run`, and all of `simmatrix explain`."""

from collections.abc import Iterator, Mapping
from textwrap import indent

from ..plurals import counted
from .findings import Findings
from .kept import how_to_open
from .results import Result, case_of

_VERDICTS = {0: "All held", 1: "The fleet did something wrong", 2: "Could not tell"}
_MOST_LINES = 40


def verdict(findings: Findings) -> str:
    if not findings.exit_code and findings.manifest.explored:
        return "Nothing found"
    if not findings.exit_code and not findings.scenarios["passed"]:
        return "Nothing held: all that ran is still pending"
    return _VERDICTS[findings.exit_code]


def tally(counts: Mapping[str, int]) -> str:
    words = {"passed": "passed", "failed": "failed", "error": "with an error", "skipped": "skipped"}
    return ", ".join(f"{counts[key]:,} {word}" for key, word in words.items() if counts.get(key)) or "none"


def scenarios(findings: Findings) -> str:
    explored = findings.manifest.explored
    return explored.tally(findings.scenarios["failed"]) if explored else tally(findings.scenarios)


def title(result: Result) -> str:
    case = case_of(result)
    if "symptoms" in result:
        return result["feature"]
    if "case" in (claim := result.get("values", {}).get("claim", {})):
        return f"{result['name']} (case {claim['case']})"
    return f"{case.describe()} (case {case.id})" if case else result.get("scenario", result["name"])


def validator_tallies(findings: Findings) -> dict[str, str]:
    counts = findings.validators
    return {name: tally({o: n for (other, o), n in counts.items() if other == name}) for name, _ in sorted(counts)}


def _message(result: Result) -> Iterator[str]:
    """Without its last line, which is the command to rerun it."""
    lines = result.get("message", "").splitlines()[:-1]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = ["[...]"]
    yield from (indent(line, "    ") for line in lines)


def summary(findings: Findings) -> Iterator[str]:
    for cause in findings.causes:
        yield cause.text
        yield from (f"  {doubt}" for doubt in findings.doubts(cause))
        for number, index in enumerate(cause.examples):
            result = findings.shown[index, cause.check]
            again = ", the same when run again" if findings.repeated.get((index, cause.check)) else ""
            mark = f" [{word}]" if (word := findings.mark(result)) else ""
            yield f"  {'also' if number else 'smallest'}: {title(result)}{again}{mark}"
            if not number:
                yield from _message(result)
            yield from (f"  {line}" for line in how_to_open(findings.folder.path, result.get("kept", [])))
            yield f"  rerun: {result.get('rerun')}"
        yield ""
    if flaky := [findings.shown[key] for key, same in findings.repeated.items() if not same]:
        yield f"{len(flaky)} of {counted(len(findings.repeated), 'failure')} did not repeat when run again:"
        for number, result in enumerate(flaky):
            yield f"  {title(result)}"
            if not number:
                yield from _message(result)
            yield f"  rerun: {result.get('rerun')}"
        yield ""
    for name, counts in validator_tallies(findings).items():
        yield f"validator {name}: {counts}"
    if findings.manifest.explored:
        yield from (f'Reached the promise "{sentence}".' for sentence in sorted(findings.manifest.explored.reached))
    yield from findings.unchecked.lines()
    yield from findings.unchecked.values.rollout_advice()
    yield from (f"Warning: {text}" for text in findings.manifest.warnings)
    yield from (text for _, text in findings.on_the_whole)
    if changes := findings.changes:
        yield f"Since {changes.folder}: {changes.tally}."
        yield from (f"  {mark}: {name}" for mark, name in changes.named())
    number, shards = findings.manifest.shard
    part = f" in shard {number}/{shards}" if shards > 1 else ""
    yield f"{verdict(findings)}{part}. Scenarios: {scenarios(findings)}, in {findings.manifest.seconds:,.1f}s."
