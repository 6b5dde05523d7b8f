"""allure-results/: a result for each scenario and each validator, for Allure to make its report of."""

import hashlib
import json
import time
import uuid
from importlib.util import find_spec
from typing import Any

from ..errors import CannotTell
from ..history.output.text import printable
from .findings import Findings
from .results import ALLURE, OUR_ALLURE_LABEL, Result, StepResult, full_name

_STATUSES = {"passed": "passed", "failed": "failed", "error": "broken", "skipped": "skipped"}
_LINES_SHOWN = 8


def require_allure() -> None:
    if not find_spec("allure_commons"):
        raise CannotTell("--allure needs allure-python-commons: pip install 'simmatrix-bdd[allure]'")


def write_allure(findings: Findings) -> None:
    from allure_commons.logger import AllureFileLogger

    folder = findings.folder
    with folder.writing(ALLURE):
        logger = AllureFileLogger(folder.path / ALLURE)
        for result in findings.all_results():
            logger.report_result(_test_result(result, findings.manifest.fleet["name"]))


def _test_result(result: Result, fleet: str) -> Any:
    from allure_commons.model2 import Label, Parameter, StatusDetails, TestResult

    name = full_name(result)
    labels = {"parentSuite": fleet, "suite": result["feature"], "feature": result["feature"]}
    tags = [Label("tag", tag) for tag in result.get("tags", ())]
    message, ended = printable(result.get("message", "")), round(time.time() * 1000)
    parameters = {"case": result["case"], "backend": result.get("backend"), "down": ", ".join(result.get("down", ()))}
    # Allure takes results with one history id for retries of one test, and shows only the last.
    identity = json.dumps([fleet, result["feature"], name, result["case"], result.get("backend"), result.get("line")])
    return TestResult(
        uuid=str(uuid.uuid4()),
        historyId=hashlib.sha256(identity.encode()).hexdigest(),
        name=name.partition(" -- @")[0] if result["kind"] == "scenario" else name,
        fullName=f"{result['feature']}: {name}",
        status=_STATUSES[result["outcome"]],
        statusDetails=StatusDetails(message="\n".join(message.splitlines()[:_LINES_SHOWN]), trace=message),
        labels=[*(Label(*label) for label in labels.items()), *tags, Label(**OUR_ALLURE_LABEL)],
        parameters=[Parameter(key, value) for key, value in parameters.items() if value],
        steps=[_step_result(step) for step in result.get("steps", ())],
        start=ended - round(result["seconds"] * 1000),
        stop=ended,
    )


def _step_result(step: StepResult) -> Any:
    from allure_commons.model2 import Parameter, TestStepResult

    parameters = [Parameter(first, " | ".join(rest)) for first, *rest in step.get("table", ())]
    if "doc_string" in step:
        parameters.append(Parameter("text", step["doc_string"]))
    return TestStepResult(name=step["text"], status=_STATUSES[step["outcome"]], parameters=parameters)
