"""Finding validators by name, and getting each one's own result."""

import inspect
import pkgutil
import sys
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from ...contract import Contract, ContractError, did_you_mean
from ...contract.problems import Problem
from ...contract.reader import read_document
from ...errors import CannotTell, Skip, Verdict
from ...predict.expectations import validator_expectations
from .view import View


@cache
def built_in() -> dict[str, type]:
    names = [info.name for info in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = {name.replace("_", "-"): import_module(f"{__package__}.{name}") for name in names}
    return {name: module.VALIDATOR for name, module in modules.items() if hasattr(module, "VALIDATOR")}


@dataclass(frozen=True)
class Validator:
    name: str
    kind: type
    settings: Mapping[str, Any]

    def judge(self, view: View) -> tuple[Verdict, str]:
        try:
            said = self.kind(**self.settings).check(view)
        except AssertionError as failure:
            statement = traceback.extract_tb(failure.__traceback__)[-1].line
            return "failed", str(failure) or statement or "an assertion failed"
        except Skip as reason:
            return "skipped", str(reason)
        except CannotTell as error:
            return "error", str(error)
        except (Exception, SystemExit) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            return "error", f"it broke at {Path(frame.filename).name}:{frame.lineno}: {type(error).__name__}: {error}"
        if not isinstance(said, str | None):
            return "error", f"check returned {said!r}; it fails by raising AssertionError, and may return a summary"
        return "passed", said or ""


def make_validator(contract: Contract, use: str, settings: Mapping[str, Any], name: str | None = None) -> Validator:
    kind = _load(contract, use)
    try:
        kind(**settings)
    except TypeError:
        known = ", ".join(inspect.signature(kind).parameters) or "none"
        raise CannotTell(
            f'the validator "{use}" does not take the settings {dict(settings)}; it has: {known}'
        ) from None
    except Exception as error:
        raise CannotTell(f'the validator "{use}" cannot be set up with {dict(settings)}: {error}') from None
    described = ", ".join(f"{key}={value}" for key, value in settings.items())
    return Validator(name or (f"{use} ({described})" if settings else use), kind, settings)


@cache
def _load(contract: Contract, use: str) -> type:
    if ":" not in use:
        if use not in built_in():
            raise CannotTell(f'unknown validator "{use}"; {did_you_mean(use, built_in())} (or module:Class)')
        return built_in()[use]
    before = sys.path
    sys.path = [*map(str, (*contract.python_folders, contract.folder)), *before]
    try:
        kind = pkgutil.resolve_name(use)
    except Exception as error:
        raise CannotTell(f'the validator "{use}" cannot be loaded: {type(error).__name__}: {error}') from None
    finally:
        sys.path = before
    if (
        not isinstance(kind, type)
        or not callable(check := getattr(kind, "check", None))
        or inspect.iscoroutinefunction(check)
    ):
        raise CannotTell(f'the validator "{use}" has to be a class with a plain method check(self, view)')
    return kind


@cache
def contract_validators(contract: Contract) -> Sequence[Validator]:
    """The validators that ride along in every scenario. Raises ContractError for those that cannot."""
    validators: list[Validator] = []
    problems = []
    for index, entry in enumerate(validator_expectations(contract)):
        try:
            validator = make_validator(contract, entry.use, entry.settings, entry.name)
            if any(other.name == validator.name for other in validators):
                raise CannotTell(f'a second validator called "{validator.name}"; wanted a name for each')
            validators.append(validator)
        except CannotTell as error:
            where = ("validators", index)
            problems.append(Problem(where, str(error), read_document(contract.file).line(where)))
    if problems:
        raise ContractError(contract.file, problems)
    return validators
