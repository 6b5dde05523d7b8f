"""The values that `vary` allows. Hypothesis draws and shrinks them, with strategies from hypothesis-jsonschema."""

import atexit
import json
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from fractions import Fraction
from functools import cached_property
from random import Random
from typing import Any

import hypothesis
from hypothesis import HealthCheck, Phase, strategies
from hypothesis.errors import HypothesisException
from jsonschema import Draft7Validator, SchemaError, ValidationError, validators
from referencing import Registry

from ...contract import Contract, ContractError, did_you_mean
from ...contract.checks.edges import signal_places
from ...contract.fields import ABSENT, with_field
from ...contract.problems import Problem
from ...contract.reader import read_document
from .edges import edges_like

Schema = dict[str, Any]
_KEYWORDS = (*Draft7Validator.META_SCHEMA["properties"], "$defs")
_CACHES = "HYPOTHESIS_STORAGE_DIRECTORY"
_FORMATS = {"uuid": strategies.uuids(version=4).map(str)}
_KNOWN_FORMATS = [*_FORMATS, "date", "time", "date-time", "email", "hostname", "ipv4", "ipv6", "uri", "iri"]
_KNOWN_FORMATS += ["uri-reference", "iri-reference", "idn-email", "idn-hostname", "json-pointer", "regex"]
_NARROWING = {"type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}
_WITH_SCHEMAS = ["items", "additionalItems", "additionalProperties", "contains", "propertyNames", "not"]
_WITH_SCHEMAS += ["anyOf", "oneOf", "allOf", "if", "then", "else"]
_BY_NAME = ("properties", "patternProperties", "definitions", "$defs")


class Values:
    """Of one field."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._validator = _Validator(schema, registry=Registry())

    def allows(self, value: Any) -> bool:
        """A `null` among its types also allows the field to be absent."""
        return bool(self._validator.is_valid(None if value is ABSENT else value))

    def drawn(self, count: int, seed: int) -> list[Any]:
        found: list[Any] = []

        def collect(value: Any) -> None:
            found.append(value)

        with _quietly():
            test = hypothesis.given(self._strategy)(collect)
            hypothesis.seed(seed)(_settings(count, Phase.generate)(test))()
        return found

    def edges(self, samples: list[Any]) -> list[Any]:
        """A `format` cannot be checked for every edge, so such a field has none but its absence."""
        schemas = list(_schemas_in(self._schema))
        found: list[Any] = [ABSENT, None, *self._schema.get("enum", ())]
        if not any("format" in schema for schema in schemas):
            found += [edge for sample in samples for edge in edges_like(sample, schemas)]
        return list({repr(edge): edge for edge in found if self.allows(edge)}.values())

    def simplest(self, value: Any, fails: Callable[[Any], bool], tries: int) -> Any:
        """`value` fails. After so many tries, the simplest that has failed too."""
        known: dict[str, bool] = {repr(value): True}

        def still_fails(candidate: Any) -> bool:
            if repr(candidate) not in known and len(known) <= tries:
                known[repr(candidate)] = fails(candidate)
            return known.get(repr(candidate), False)

        with _quietly(), suppress(HypothesisException):
            settings = _settings(tries // 2, Phase.generate, Phase.shrink)
            found = hypothesis.find(self._strategy, still_fails, settings=settings, random=Random(0))
            value = min(value, found, key=_size)
        plainer = [edge for edge in self.edges([value]) if edge is not ABSENT and _size(edge) < _size(value)]
        return next(filter(fails, sorted(plainer, key=_size)[: tries // 2]), value)

    @cached_property
    def _strategy(self) -> strategies.SearchStrategy[Any]:
        """The library takes `multipleOf` in floats, so numbers are rounded here. Few stores can hold a NUL.

        Naming a codec would take it seconds to list the characters.
        """
        from hypothesis_jsonschema import from_schema  # it writes a cache as it is imported

        loose = deepcopy(self._schema)
        for schema in _schemas_in(loose):
            if schema.get("multipleOf", 0) % 1:
                del schema["multipleOf"]
        drawn = from_schema(loose, custom_formats=_FORMATS, allow_x00=False, codec=None)
        return drawn.filter(_is_unicode).map(self._rounded).filter(self.allows)

    def _rounded(self, value: Any) -> Any:
        errors = list(self._validator.iter_errors(value))
        for error in errors:
            errors += error.context
            if error.validator == "multipleOf":
                number, step = _exact(error.instance), _exact(error.validator_value)
                rounded = float(round(number / step) * step)
                path = ".".join(map(str, error.absolute_path))
                value = with_field(value, path, rounded) if path else rounded
        return value


def check_schemas(contract: Contract) -> None:
    """Raises ContractError for each schema under `vary` that is none, or that nothing satisfies."""
    problems = []
    for where, own, _ in signal_places(contract):
        for path, schema in own.vary.items():
            if message := _mistake_in(schema):
                place = (*where, "vary", path)
                problems.append(Problem(place, message, read_document(contract.file).line(place)))
    if problems:
        raise ContractError(contract.file, problems)


def _mistake_in(schema: Schema) -> str:
    """Also what the libraries would pass over, since they would then draw just anything."""
    try:
        Draft7Validator.check_schema(schema)
    except SchemaError as error:
        hint = '; as a type, "null" needs its quotes' if "None" in error.message else ""
        return f"this is no JSON Schema: at {error.json_path}, {error.message}{hint}"
    for inner in _schemas_in(schema):
        for keyword in inner:
            if keyword not in _KEYWORDS and not keyword.startswith("x-"):
                return f'JSON Schema (draft 7) has no keyword "{keyword}"; {did_you_mean(keyword, _KEYWORDS)}'
        if not inner.get("$ref", "#").startswith("#"):
            return "a $ref has to stay within its schema"
        if "string" in inner.get("type", ()) and inner.get("format", "uuid") not in _KNOWN_FORMATS:
            return f'the format "{inner["format"]}" cannot be drawn; {did_you_mean(inner["format"], _KNOWN_FORMATS)}'
    if not schema.keys() & _NARROWING:
        return "it has no type, so null, texts, numbers and lists would all be drawn"
    try:
        Values(schema).drawn(20, 0)
    except hypothesis.errors.Unsatisfiable:
        return "no value satisfies this schema, as far as drawing shows"
    except Exception as error:  # the libraries have many kinds
        return f"no value can be drawn from this schema: {error}"
    return ""


def _schemas_in(schema: Any) -> Iterator[Schema]:
    if isinstance(schema, list):
        yield from (inner for each in schema for inner in _schemas_in(each))
    elif isinstance(schema, dict):
        yield schema
        yield from _schemas_in([schema.get(keyword) for keyword in _WITH_SCHEMAS])
        yield from _schemas_in([inner for keyword in _BY_NAME for inner in schema.get(keyword, {}).values()])


def _is_unicode(value: Any) -> bool:
    return not re.search("[\ud800-\udfff]", json.dumps(value, ensure_ascii=False))


def _exact(number: object) -> Fraction:
    """As it is written in decimal."""
    return Fraction(str(number))


def _multiple_of(validator: Any, step: float, value: Any, schema: Schema) -> Iterator[ValidationError]:
    if validator.is_type(value, "number") and _exact(value) % _exact(step):
        yield ValidationError(f"{value} is no multiple of {step}")


_Validator = validators.extend(Draft7Validator, {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]


def _size(value: Any) -> tuple[int, int, str]:
    """What cannot be read counts most."""
    text = json.dumps(value, ensure_ascii=False)
    return sum(not each.isprintable() for each in text) + text.count("\\u"), len(text), text


def _settings(count: int, *phases: Phase) -> hypothesis.settings:
    return hypothesis.settings(
        max_examples=count,
        phases=phases,
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )


@contextmanager
def _quietly() -> Iterator[None]:
    """Hypothesis would keep its caches in the user's project. Workers inherit the folder, and find them made."""
    if _CACHES not in os.environ:
        os.environ[_CACHES] = tempfile.mkdtemp(prefix="simmatrix-hypothesis-")
        atexit.register(shutil.rmtree, os.environ[_CACHES], ignore_errors=True)
    with warnings.catch_warnings(action="ignore"):
        yield
