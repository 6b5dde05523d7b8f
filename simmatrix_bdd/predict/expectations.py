"""What must be true after a case. Gherkin is written from this list, and `SimFleet.verify` checks the same one."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..contract import Contract
from ..scenario.case import CaseBuilder
from ..scenario.events import SIGNAL
from .flow import flow_of
from .oracle import predict
from .outcome import Entity, Outcome

HasColumn = Callable[[str, str], bool]
"""Whether a query has an optional column."""


@dataclass(frozen=True)
class EntityCount:
    count: int


@dataclass(frozen=True)
class EvidenceTypes:
    types: tuple[str, ...]


@dataclass(frozen=True)
class EvidencePieces:
    pieces: int
    sensors: int | None = None


@dataclass(frozen=True)
class LabelledTypes:
    label: str
    at_least: int


@dataclass(frozen=True)
class EntityValue:
    column: str
    value: str


@dataclass(frozen=True)
class SomeEntity:
    """What would have to hold of each new entity holds of at least one."""

    fact: EvidenceTypes | EvidencePieces | LabelledTypes | EntityValue


@dataclass(frozen=True)
class StoredRecords:
    counts: Counter[str]


@dataclass(frozen=True)
class PublishedMessages:
    counts: Counter[str]


@dataclass(frozen=True)
class SinkDeliveries:
    counts: Counter[str]


@dataclass(frozen=True)
class SignalAccepted:
    accepted: bool


@dataclass(frozen=True)
class AnswerStatus:
    status: int


@dataclass(frozen=True)
class AnswerContains:
    text: str


@dataclass(frozen=True)
class AnswerField:
    path: str
    value: str


@dataclass(frozen=True)
class StubCalls:
    stub: str
    count: int
    or_fewer: bool = False


@dataclass(frozen=True)
class CallContains:
    stub: str
    text: str


@dataclass(frozen=True)
class NoNewEntity:
    """The latest event made none."""


@dataclass(frozen=True)
class RecordsTraceBack:
    pass


@dataclass(frozen=True)
class QueryReturns:
    query: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class PromiseKept:
    sentence: str


@dataclass(frozen=True)
class StepHolds:
    """A step of the contract's `expect`, in the user's words."""

    text: str


@dataclass(frozen=True)
class ValidatorHolds:
    """It rides along in every scenario, so Gherkin has no step for it."""

    use: str
    settings: Mapping[str, Any]
    name: str | None = None


SnapshotExpectation = (
    EntityCount
    | EvidenceTypes
    | EvidencePieces
    | LabelledTypes
    | EntityValue
    | SomeEntity
    | NoNewEntity
    | StoredRecords
    | PublishedMessages
    | SinkDeliveries
    | SignalAccepted
    | AnswerStatus
    | AnswerContains
    | AnswerField
    | StubCalls
    | CallContains
    | RecordsTraceBack
    | QueryReturns
    | PromiseKept
)
Expectation = SnapshotExpectation | StepHolds | ValidatorHolds


def expectations(contract: Contract, outcome: Outcome, has_column: HasColumn) -> Iterator[Expectation]:
    if outcome.exception:
        yield from map(StepHolds, outcome.exception.then)
        yield from map(PromiseKept, contract.promises.due(is_healthy=False))
        yield from validator_expectations(contract)
        return
    yield from _answer(outcome)
    if flow_of(contract).correlator:
        yield EntityCount(outcome.entities)
    if outcome.made:
        has_sensors = has_column("evidence", "sensor")
        yield from _of_entities([_types(entity) for entity in outcome.made])
        yield from _of_entities(
            [EvidencePieces(e.evidence.total(), e.sensors if has_sensors else None) for e in outcome.made]
        )
        yield from map(StepHolds, contract.expect)
    yield from _counts(contract, outcome)
    if real_records(contract, outcome) and has_column("records", "root") and has_column("records", "parent"):
        yield RecordsTraceBack()
    if contract.expect and not flow_of(contract).correlator and _is_usual(contract, outcome):
        yield from map(StepHolds, contract.expect)
    yield from map(PromiseKept, contract.promises.due(is_healthy=not outcome.lacked))
    yield from validator_expectations(contract)


def _is_usual(contract: Contract, outcome: Outcome) -> bool:
    """Whether it is what one usual signal does to the healthy fleet, however that is placed and multiplied."""
    if outcome.lacked or outcome.signals != ("",):
        return False
    usual = predict(contract, CaseBuilder(contract).then(SIGNAL).build())[-1]
    return (outcome.stored, outcome.published, outcome.calls) == (usual.stored, usual.published, usual.calls)


def interim_expectations(contract: Contract, outcome: Outcome) -> Iterator[Expectation]:
    """A short look at a fleet that is degraded and about to be repaired."""
    yield from _answer(outcome)
    if not flow_of(contract).correlator:
        yield from _counts(contract, outcome)
        return
    yield EntityCount(outcome.entities)
    yield from _of_entities([_types(entity) for entity in outcome.made])


def counted_expectations(contract: Contract, outcome: Outcome) -> Iterator[Expectation]:
    """All that adds up from signal to signal."""
    if flow_of(contract).correlator:
        yield EntityCount(outcome.entities)
    yield from _counts(contract, outcome)


def _answer(outcome: Outcome) -> Iterator[Expectation]:
    """A signal that is meant to be turned away is not called accepted."""
    if outcome.status and outcome.status >= 300:
        yield AnswerStatus(outcome.status)
    elif outcome.accepted is not None:
        yield SignalAccepted(outcome.accepted)


def _types(entity: Entity) -> EvidenceTypes:
    return EvidenceTypes(tuple(sorted(entity.evidence)))


def _of_entities(facts: Sequence[EvidenceTypes | EvidencePieces]) -> Sequence[Expectation]:
    """There is a fact for each entity. One that all of them share is said of all."""
    distinct = list(dict.fromkeys(facts))
    return distinct if len(distinct) == 1 else [SomeEntity(fact) for fact in distinct]


def validator_expectations(contract: Contract) -> Iterator[ValidatorHolds]:
    for entry in contract.validators:
        yield (
            ValidatorHolds(entry, {})
            if isinstance(entry, str)
            else ValidatorHolds(entry.use, entry.settings, entry.name)
        )


def real_records(contract: Contract, outcome: Outcome) -> Counter[str]:
    """Stand-ins store nothing."""
    return Counter({name: n for name, n in outcome.stored.items() if name not in flow_of(contract).never_stored})


def _counts(contract: Contract, outcome: Outcome) -> Iterator[Expectation]:
    if not contract.has_flow:
        return
    flow = flow_of(contract)
    only_stand_ins_store = flow.never_stored and flow.never_stored == flow.types_stored_by(contract.agents)
    if contract.stores_with("records") and not only_stand_ins_store:
        yield StoredRecords(real_records(contract, outcome))
    yield PublishedMessages(outcome.published)
    if flow.sinks:
        yield SinkDeliveries(outcome.delivered)
    for name, stub in contract.stubs.items():
        if stub.is_counted:
            possible = outcome.possible_calls[name]
            yield StubCalls(name, outcome.calls[name] + possible, or_fewer=bool(possible))
