"""A golden's file: comparing a trace with it, and recording it."""

import difflib
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from ..contract import did_you_mean
from ..contract.saved_files import stored_path
from ..drafts import replace_file
from ..errors import CannotTell, FleetFailure
from ..fleet.simfleet import SimFleet
from .trace import trace_of

FORMAT = 1
HOW_TO_RECORD = "behave -D goldens=record, or SIMMATRIX_GOLDENS=record"
_DIFF_LINES = 120


class Golden(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    simmatrix_golden: int = FORMAT
    frozen: bool = False
    ignore: list[str] = []
    """Keys whose values are not compared, at any depth."""
    trace: list[Any] = []


def match_golden(fleet: SimFleet, name: str, *, record: bool = False) -> bool:
    """Raise FleetFailure unless the trace is the golden's. With `record`, write it instead; returns whether it did."""
    file = stored_path(fleet.contract, "goldens", name, ".json")
    golden = _read(file) if file.exists() else None
    trace = trace_of(fleet, golden.ignore if golden else ())
    if golden and _is_same(golden.trace, trace):
        return False
    if record and not (golden and golden.frozen):
        _write(file, (golden or Golden()).model_copy(update={"trace": trace}))
        return True
    if golden and _is_same(golden.trace, trace_of(fleet, golden.ignore, keep_secrets=True)):
        return False  # where it was recorded, that value was no secret
    if golden is None:
        others = sorted(other.stem for other in file.parent.glob("*.json"))
        hint = f"; {did_you_mean(name, others)}" if others else ""
        raise FleetFailure(f'There is no golden "{name}" ({file}){hint}\nRecord it with {HOW_TO_RECORD}')
    diff = list(difflib.unified_diff(_lines(golden.trace), _lines(trace), "golden", "this run", n=6, lineterm=""))
    if len(diff) > _DIFF_LINES:
        diff[_DIFF_LINES:] = [f"and {len(diff) - _DIFF_LINES} more lines"]
    advice = "It is frozen, so it is never recorded again" if golden.frozen else f"If that is meant: {HOW_TO_RECORD}"
    raise FleetFailure(f'The trace differs from the golden "{name}" ({file}):', *diff, advice)


def _is_same(one: list[Any], other: list[Any]) -> bool:
    return _lines(one, sort_keys=True) == _lines(other, sort_keys=True)


def _lines(value: Any, *, sort_keys: bool = False) -> list[str]:
    """Traces are compared as text, because Python's == takes true for 1."""
    return json.dumps(value, indent=2, ensure_ascii=False, sort_keys=sort_keys).split("\n")


def _read(file: Path) -> Golden:
    try:
        data = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise CannotTell(f"{file} cannot be read as a golden, and is left as it is: {error}") from None
    if not isinstance(data, dict) or "simmatrix_golden" not in data:
        raise CannotTell(f'{file} is not a golden (it has no key "simmatrix_golden"), and is left as it is')
    if data["simmatrix_golden"] != FORMAT:
        raise CannotTell(f"{file} has format {data['simmatrix_golden']}, and this simmatrix reads format {FORMAT}")
    try:
        return Golden.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        raise CannotTell(f'{file}: the key "{problem["loc"][0]}": {problem["msg"]}') from None


def _write(file: Path, golden: Golden) -> None:
    try:
        file.parent.mkdir(exist_ok=True)
        replace_file(file, [f"{line}\n".encode(errors="backslashreplace") for line in _lines(dict(golden))])
    except OSError as error:
        raise CannotTell(f"the golden cannot be written: {error}") from None
