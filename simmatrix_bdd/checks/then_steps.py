"""What the bus and the database must show.

From the words of a Then-step to the expectation that they state.
"""

from collections.abc import Callable

from ..errors import CannotTell
from ..predict import expectations as expect
from ..scenario import phrases
from ..scenario.phrase import Phrase
from ..scenario.tally import read_tally

Meaning = Callable[..., expect.SnapshotExpectation]
MEANINGS: dict[Phrase, Meaning] = {}


def _means(phrase: Phrase) -> Callable[[Meaning], Meaning]:
    return lambda meaning: MEANINGS.setdefault(phrase, meaning)


def read_expectation(text: str) -> expect.SnapshotExpectation | None:
    for phrase, meaning in MEANINGS.items():
        if reading := phrase.read(text):
            return meaning(**phrase.with_list(reading.arguments, None))
    return None


@_means(phrases.ANSWER)
def _answer(answer: str) -> expect.SignalAccepted:
    """`accepted` or `refused`. Of the latest signal, sent by HTTP, by command or as a request."""
    return expect.SignalAccepted(answer == "accepted")


@_means(phrases.ANSWER_STATUS)
def _answer_status(n: int) -> expect.AnswerStatus:
    """The HTTP status, the command's exit status, or the error code of a NATS service."""
    return expect.AnswerStatus(n)


@_means(Phrase('the answer contains "{text:Text}"'))
def _answer_contains(text: str) -> expect.AnswerContains:
    """In the body, the reply or the command's output."""
    return expect.AnswerContains(text)


@_means(Phrase('the answer field "{path:Quoted}" is "{value:Text}"'))
def _answer_field(path: str, value: str) -> expect.AnswerField:
    """In a JSON answer, compared as text. `items.0.name` leads into lists and objects."""
    return expect.AnswerField(path, value)


@_means(phrases.CALLS)
def _calls(stub: str, n: int) -> expect.StubCalls:
    """Since the first signal. Left out: calls while it was failing, repeats of an idempotency key, uncounted routes."""
    return expect.StubCalls(stub, n)


@_means(phrases.CALLS_AT_MOST)
def _calls_at_most(stub: str, n: int) -> expect.StubCalls:
    """The same, as a limit."""
    return expect.StubCalls(stub, n, or_fewer=True)


@_means(Phrase('{stub:Name} has taken a call that contains "{text:Text}"'))
def _call_contains(stub: str, text: str) -> expect.CallContains:
    """In its path, headers or body."""
    return expect.CallContains(stub, text)


@_means(phrases.ENTITY_COUNT)
def _entity_count(n: int) -> expect.EntityCount:
    """Over the whole scenario."""
    return expect.EntityCount(n)


@_means(phrases.EVIDENCE_TYPES)
def _evidence_types(types: str) -> expect.EvidenceTypes:
    """A set, so without counts."""
    return _as_types(types)


def _as_types(types: str) -> expect.EvidenceTypes:
    wanted = +read_tally(types)
    if any(count > 1 for count in wanted.values()):
        raise CannotTell(f'evidence types are a set; count with "{phrases.PIECES}"')
    return expect.EvidenceTypes(tuple(wanted))


@_means(phrases.PIECES_AND_SENSORS)
def _pieces_and_sensors(n: int, k: int) -> expect.EvidencePieces:
    """Needs the column `sensor` in the query `evidence`."""
    return expect.EvidencePieces(n, k)


@_means(phrases.PIECES)
def _pieces(n: int) -> expect.EvidencePieces:
    """For an `evidence` query without sensors."""
    return expect.EvidencePieces(n)


@_means(phrases.LABELLED)
def _labelled(n: int, label: str) -> expect.LabelledTypes:
    """Counts the types of the evidence rows that pass one of the contract's `labels`."""
    return expect.LabelledTypes(label, n)


@_means(phrases.ENTITY_VALUE)
def _entity_value(column: str, value: str) -> expect.EntityValue:
    """Any column of the query `entities`, compared as text."""
    return expect.EntityValue(column, value)


@_means(phrases.SOME_EVIDENCE_TYPES)
def _some_evidence_types(types: str) -> expect.SomeEntity:
    """`the entity` is each one that the latest event made. `some entity` is at least one of them."""
    return expect.SomeEntity(_as_types(types))


@_means(phrases.SOME_PIECES_AND_SENSORS)
def _some_pieces_and_sensors(n: int, k: int) -> expect.SomeEntity:
    """Of at least one new entity."""
    return expect.SomeEntity(expect.EvidencePieces(n, k))


@_means(phrases.SOME_PIECES)
def _some_pieces(n: int) -> expect.SomeEntity:
    """Of at least one new entity."""
    return expect.SomeEntity(expect.EvidencePieces(n))


@_means(Phrase("some entity has at least {n:Count} {label:Name} evidence {:Types}"))
def _some_labelled(n: int, label: str) -> expect.SomeEntity:
    """Of at least one new entity."""
    return expect.SomeEntity(expect.LabelledTypes(label, n))


@_means(Phrase('some entity {column:Name} is "{value:Text}"'))
def _some_entity_value(column: str, value: str) -> expect.SomeEntity:
    """Of at least one new entity."""
    return expect.SomeEntity(expect.EntityValue(column, value))


@_means(phrases.STORED)
def _stored(types: str) -> expect.StoredRecords:
    """Counted, over the whole scenario. The types of stand-ins are left out, and the run says so."""
    return expect.StoredRecords(read_tally(types))


@_means(phrases.PUBLISHED)
def _published(types: str) -> expect.PublishedMessages:
    """Counted, over the whole scenario. Types that one agent publishes on one subject are compared by their total."""
    return expect.PublishedMessages(read_tally(types))


@_means(phrases.DELIVERED)
def _delivered(types: str) -> expect.SinkDeliveries:
    """Counted, over the whole scenario: what reached the handlers that neither publish nor store, by their type."""
    return expect.SinkDeliveries(read_tally(types))


@_means(phrases.TRACES_BACK)
def _traces_back() -> expect.RecordsTraceBack:
    """Follows `parent` and compares `root`, both columns of the query `records`. Fails if nothing was stored."""
    return expect.RecordsTraceBack()


@_means(phrases.PROMISE)
def _promise(text: str) -> expect.PromiseKept:
    """One of the contract's `promises`, by its sentence. Its SQL has to return no row."""
    return expect.PromiseKept(text)
