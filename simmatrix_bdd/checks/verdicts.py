"""Holding a snapshot against expectations. Steps, `SimFleet.verify` and recovery all come through here."""

from collections.abc import Iterator
from typing import assert_never

from ..errors import CannotTell, FleetFailure
from ..history.snapshot import Snapshot
from ..predict import expectations as expect
from ..predict.oracle import Outcome
from . import answers, counts, entities
from .chains import records_trace_back
from .promises import promise_kept
from .then_steps import read_expectation
from .validators.loading import contract_validators
from .validators.view import View


def check(snapshot: Snapshot, expectation: expect.SnapshotExpectation) -> None:
    match expectation:
        case expect.EntityCount(count):
            counts.entity_count(snapshot, count)
        case expect.EvidenceTypes() | expect.EvidencePieces() | expect.LabelledTypes() | expect.EntityValue():
            entities.each_entity(snapshot, expectation)
        case expect.SomeEntity(fact):
            entities.some_entity(snapshot, fact)
        case expect.NoNewEntity():
            entities.no_new_entity(snapshot)
        case expect.StoredRecords(wanted):
            counts.stored_records(snapshot, wanted)
        case expect.PublishedMessages(wanted):
            counts.published_messages(snapshot, wanted)
        case expect.SinkDeliveries(wanted):
            counts.sink_deliveries(snapshot, wanted)
        case expect.SignalAccepted(accepted):
            answers.signal_accepted(snapshot, accepted)
        case expect.AnswerStatus(status):
            answers.answer_status(snapshot, status)
        case expect.AnswerContains(text):
            answers.answer_contains(snapshot, text)
        case expect.AnswerField(path, value):
            answers.answer_field(snapshot, path, value)
        case expect.StubCalls(stub, count, or_fewer):
            answers.stub_calls(snapshot, stub, count, or_fewer)
        case expect.CallContains(stub, text):
            answers.call_contains(snapshot, stub, text)
        case expect.RecordsTraceBack():
            records_trace_back(snapshot)
        case expect.QueryReturns(query, columns, rows):
            counts.query_returns(snapshot, query, columns, rows)
        case expect.PromiseKept(sentence):
            promise_kept(snapshot, sentence)
        case _:
            assert_never(expectation)


def _predicted(snapshot: Snapshot, outcome: Outcome) -> Iterator[expect.Expectation]:
    """As in a generated scenario. Which optional columns there are is seen, now that the queries have run."""
    return expect.expectations(snapshot.contract, outcome, lambda query, name: name in snapshot.table(query).columns)


def check_outcome(snapshot: Snapshot, outcome: Outcome, *, is_part: bool = False) -> None:
    """All but validators, which need more than a snapshot, and a project's own steps, which need behave.

    A snapshot that `is_part` of a case, such as what its latest signal did, says nothing about promises.
    """
    if outcome.chance:
        raise CannotTell(f"the outcome is a matter of chance: {outcome.chance}")
    if outcome.exception and not any(map(read_expectation, outcome.exception.then)):
        raise CannotTell("an exception of the contract applies, and all of its steps need behave")
    for expectation in _predicted(snapshot, outcome):
        if isinstance(expectation, expect.StepHolds):
            if stated := read_expectation(expectation.text):
                check(snapshot, stated)
        elif isinstance(expectation, expect.PromiseKept):
            if not is_part:
                check(snapshot, expectation)
        elif not isinstance(expectation, expect.ValidatorHolds):
            check(snapshot, expectation)


def holds(snapshot: Snapshot, outcome: Outcome) -> bool:
    try:
        check_outcome(snapshot, outcome)
    except (FleetFailure, CannotTell):
        return False
    return True


def check_counts(snapshot: Snapshot, outcome: Outcome) -> None:
    for expectation in _predicted(snapshot, outcome):
        if not isinstance(
            expectation, expect.StepHolds | expect.ValidatorHolds | expect.RecordsTraceBack | expect.PromiseKept
        ):
            check(snapshot, expectation)


def check_validators(view: View) -> None:
    results = [(validator.name, *validator.judge(view)) for validator in contract_validators(view.contract)]
    for wanted, error in (("failed", FleetFailure), ("error", CannotTell)):
        if found := [f'the validator "{name}": {message}' for name, verdict, message in results if verdict == wanted]:
            raise error("\n".join(found))
