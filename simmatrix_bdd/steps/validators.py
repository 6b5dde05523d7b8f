"""Validators that ride along."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ..checks.validators.loading import contract_validators, make_validator
from ..errors import CannotTell, FleetFailure
from ..history.output.capture import LEFT_OUT
from ..report.record import ValidatorResult
from ..scenario.phrase import Phrase
from .running.behave_internals import add_sibling
from .running.declare import given, then
from .running.session import Session

_RIDES_ALONG = Phrase('the validator "{name:Quoted}" rides along{:Colon}')
_HELD = Phrase('the validator "{text:Text}" held')


@given(_RIDES_ALONG)
def attach(session: Session, name: str) -> None:
    """A built-in one, or `module:Class`. A table below it has the settings' names, then a row of their values."""
    table = session.context.table
    if table is not None and len(table.rows) != 1:
        raise CannotTell("the table needs the settings' names, and below them one row of values")
    settings = {key: _typed(cell) for key, cell in table.rows[0].items()} if table is not None else {}
    outputs = session.started.deployment.outputs().values() if session.started else ()
    if any(LEFT_OUT in output for output in outputs):
        raise CannotTell("some of the agents' output is gone already; attach the validator before the first signal")
    named = [
        validator for validator in contract_validators(session.contract) if validator.name == name and not settings
    ]
    session.validators.append(named[0] if named else make_validator(session.contract, name, settings))


def _typed(cell: str) -> Any:
    """Numbers and booleans are what they would be in the contract. All else is text."""
    try:
        value = YAML(typ="safe", pure=True).load(cell)
    except YAMLError:
        return cell
    return value if isinstance(value, int | float) else cell


@then(_HELD)
def held(session: Session, text: str) -> None:
    """Not for writing: the step of the scenario that plain behave is given for a validator's own result."""
    result: ValidatorResult | None = getattr(session.scenario, "validator_result", None)
    if result is None:
        advice = _RIDES_ALONG.write({"name": text})
        raise CannotTell(f"a validator judges at the end of a scenario; write: Given {advice}")
    if result.outcome == "skipped":
        session.skip(result.message)
    elif result.outcome != "passed":
        raise (FleetFailure if result.outcome == "failed" else CannotTell)(result.message)


def add_result_scenario(scenario: Any, result: ValidatorResult) -> None:
    name, step = f"{scenario.name} [validator {result.name}]", _HELD.write({"text": result.name})
    add_sibling(scenario, name, scenario.effective_tags, step).validator_result = result
