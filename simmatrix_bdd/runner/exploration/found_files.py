"""features/found/: a file for each finding. They belong to the user, so none is ever overwritten or removed."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from behave.parser import ParserError, parse_file

from ... import steps  # noqa: F401 - so that found scenarios can be read
from ...contract import Contract
from ...errors import CannotTell
from ...features.files import missing_glue
from ...report.results import Result
from ...scenario.case import Case
from ...scenario.gherkin import indented, step_lines
from ...steps.running.registry import planned_case, use_fleet_names
from .finding import UNSHRUNK, steps_of

_LONGEST_NAME = 60


def found_folder(contract: Contract) -> Path:
    return contract.features_folder / "found"


def found_cases(contract: Contract) -> Iterator[tuple[str, Case]]:
    """Each with its file. What behave cannot read, it will complain of itself."""
    use_fleet_names(frozenset({"agents", *contract.agents, *contract.groups, *contract.stubs}))
    for file in sorted(found_folder(contract).glob("*.feature")):
        with suppress(ParserError, OSError, UnicodeError):
            feature = parse_file(str(file))
            for scenario in feature.walk_scenarios() if feature else ():
                if (case := planned_case(contract, scenario)) and case.timeline:
                    yield os.path.relpath(file), case


def write_finding(contract: Contract, result: Result) -> str:
    """Returns the new file's path."""
    tags = "@found @ci" if result["backend"] == contract.backend else f"@found @ci @{result['backend']}"
    scenario = [f"Scenario: {result['name']}", *indented(step_lines(steps_of(result)))]
    lines = [
        "# language: en",
        tags,
        f"Feature: Found by exploring {contract.fleet}",
        "  This fails until the code is mended. Keep it afterwards, and edit it as you like.",
        *([f"  {UNSHRUNK}"] if UNSHRUNK in result["message"] else []),
        "",
        *indented(scenario),
    ]
    stem = "-".join(re.findall("[a-z0-9]+", result["name"].lower()))[:_LONGEST_NAME].strip("-") or "found"
    try:
        for file, text in missing_glue(contract.features_folder).items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        found_folder(contract).mkdir(exist_ok=True)
        for number in count(1):
            file = found_folder(contract) / f"{stem}{f'-{number}' if number > 1 else ''}.feature"
            with suppress(FileExistsError), file.open("x", encoding="utf-8") as stream:
                stream.write("\n".join([*lines, ""]))
                break
    except OSError as error:
        raise CannotTell(f"cannot write to {found_folder(contract)}: {error.strerror}") from None
    return os.path.relpath(file)


def rerun_command(contract: Contract, result: Result, *, is_contract_named: bool) -> str:
    options = [] if result["backend"] in (contract.backend, "in-process") else [f"--tags=@{result['backend']}"]
    options += [f"-Dcontract={os.path.relpath(contract.file)}"] if is_contract_named else []
    return shlex.join(["behave", *options, result["feature"]])
