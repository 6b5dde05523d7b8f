"""Takes a failed result apart for its place on the page."""

import re
from pathlib import Path

from ...errors import Advice
from ...scenario.case import agent_of
from ..kept import how_to_open
from ..results import Result, said

_MOST_OUTPUTS = 12
_CASE = re.compile(r"  \((?:\w+, )?case [0-9a-f]+, .*\)$")


def sentence_of(result: Result) -> str:
    """Of a claim that is broken at a point. Any other failure is named by its cause."""
    if result["outcome"] != "failed" or "point" not in result.get("values", {}).get("claim", {}):
        return ""
    return _CASE.sub("", said(result).partition("\n")[0])


def finding_of(result: Result) -> list[str]:
    """Its message, without the sentence above and the advice below. What later runs have added stays."""
    evidence, text = result.get("evidence", {}), said(result)
    if "advice" in evidence and result["kind"] == "scenario" and result["outcome"] == "failed":
        advice = Advice(**evidence["advice"]).lines()
        text = text.replace("\n" + "\n".join(advice), "") if advice else text
    return text.splitlines()[bool(sentence_of(result)) :]


def placement_of(result: Result) -> dict[str, list[int]]:
    """A claim's own case is not that of its point."""
    return {} if "claim" in result.get("values", {}) else result.get("placement", {})


def commands_of(run: Path, result: Result) -> list[str]:
    commands = [f"rerun: {result['rerun']}"] if "rerun" in result else []
    if commands and result.get("evidence", {}).get("advice", {}).get("place"):
        commands.append(f"debug: {result['rerun']} {'-D pdb' if result['rerun'].startswith('behave') else '--pdb'}")
    return [*commands, *how_to_open(run, result.get("kept", []))]


def outputs_of(outputs: dict[str, str], message: str) -> list[tuple[str, str]]:
    """Those of the agents that the failure names come first."""
    return sorted(outputs.items(), key=lambda item: agent_of(item[0]) not in message)[:_MOST_OUTPUTS]
