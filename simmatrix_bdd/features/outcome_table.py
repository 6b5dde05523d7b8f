"""The table below `that leads to exactly:`, which says what has come about since the table before it.

Checks count from the first signal. So a table's rows are added to what has been said so far, and nothing that happens
between two tables can go unseen.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..contract import did_you_mean
from ..contract.keys.values import NAME
from ..errors import CannotTell
from ..predict import expectations as expect
from ..scenario.tally import TALLY, read_tally

Row = tuple[str, str]
Cell = str | Counter[str]
"""A text, or a list of types."""
Totals = dict[str, Counter[str]]
"""By the name of a row. A plain number is counted under `_NUMBER`."""

_NUMBER, _LATE, _OF_ONE, _AT_MOST = "", ", caught up", " of one", "at most "
_Listing = type[expect.StoredRecords | expect.PublishedMessages | expect.SinkDeliveries]
_LISTS: dict[str, _Listing] = {
    "stored": expect.StoredRecords,
    "published": expect.PublishedMessages,
    "delivered": expect.SinkDeliveries,
}
_CALLS = "calls to "
_NAMES = ("answer", "entities", "evidence", "pieces of evidence", *_LISTS, f"{_CALLS}STUB")


def totals_of(expectations: Iterable[expect.Expectation]) -> Totals:
    totals: Totals = defaultdict(Counter)
    for expectation in expectations:
        if counted := _counted(expectation):
            totals[counted[0]] = counted[1]
    return totals


def _counted(expectation: expect.Expectation) -> tuple[str, Counter[str]] | None:
    match expectation:
        case expect.EntityCount(count):
            return "entities", Counter({_NUMBER: count})
        case expect.StubCalls(stub, count):
            return f"{_CALLS}{stub}", Counter({_NUMBER: count})
        case expect.StoredRecords(counts) | expect.PublishedMessages(counts) | expect.SinkDeliveries(counts):
            return next(name for name, kind in _LISTS.items() if isinstance(expectation, kind)), counts
    return None


def write_rows(expectation: expect.Expectation, said: Totals, before_signal: Totals) -> list[tuple[str, Cell]]:
    """No rows for what a table cannot say. What came after `said` but before the latest signal was caught up with."""
    if not (counted := _counted(expectation)):
        return list(_plain_rows(expectation))
    name, total = counted
    bound = _AT_MOST if isinstance(expectation, expect.StubCalls) and expectation.or_fewer else ""

    def cell(counts: Counter[str]) -> Cell:
        return counts if name in _LISTS else f"{bound}{counts[_NUMBER]}"

    rows = [(name, cell(total - before_signal[name]))]
    if late := before_signal[name] - said[name]:
        rows.append((name + _LATE, cell(late)))
    return rows


def _plain_rows(expectation: expect.Expectation) -> Iterator[tuple[str, Cell]]:
    match expectation:
        case expect.SignalAccepted(accepted):
            yield "answer", "accepted" if accepted else "refused"
        case expect.AnswerStatus(status):
            yield "answer", f"status {status}"
        case expect.EvidenceTypes(types):
            yield "evidence", Counter(types)
        case expect.NoNewEntity():
            yield "evidence", Counter()
        case expect.EvidencePieces(pieces, sensors):
            sources = "" if sensors is None else f", from {sensors} {'sensor' if sensors == 1 else 'sensors'}"
            yield "pieces of evidence", f"{pieces}{sources}"
        case expect.SomeEntity(fact):
            yield from ((name + _OF_ONE, cell) for name, cell in _plain_rows(fact))


def read_rows(cells: Iterable[Sequence[str]], said: Totals) -> list[expect.SnapshotExpectation]:
    """Adds the rows to `said`, and returns what then has to hold."""
    found: dict[object, expect.SnapshotExpectation] = {}
    for index, (name, text) in enumerate(_joined(cells)):
        plain = name.removesuffix(_LATE)
        if plain in _LISTS:
            said[plain] = said[plain].copy()
            said[plain].update(read_tally(_matched(TALLY, name, text, "a comma list of types, or none")[0]))
            found[plain] = _LISTS[plain](said[plain])
        elif plain == "entities":
            said[plain] += Counter({_NUMBER: int(_matched(r"\d{1,9}", name, text, "a number")[0])})
            found[plain] = expect.EntityCount(said[plain][_NUMBER])
        elif re.fullmatch(_CALLS + NAME, plain):
            bound, count = _matched(rf"({_AT_MOST})?(\d{{1,9}})", name, text, "a number").groups()
            said[plain] += Counter({_NUMBER: int(count)})
            found[plain] = expect.StubCalls(plain.removeprefix(_CALLS), said[plain][_NUMBER], or_fewer=bool(bound))
        else:
            found[index] = _read_plain(name, text)
    return list(found.values())


def _joined(cells: Iterable[Sequence[str]]) -> list[Row]:
    """A row without a name carries on the list above it."""
    rows: list[Row] = []
    for row in cells:
        if len(row) != 2:
            raise CannotTell("this step's table needs two columns, such as | stored | order, invoice |")
        name, text = row
        if rows and not name:
            name, start = rows.pop()
            text = f"{start} {text}"
        rows.append((name, text))
    return rows


def _read_plain(name: str, text: str) -> expect.SnapshotExpectation:
    if name == "answer":
        status = _matched(r"accepted|refused|status (\d{1,9})", name, text, "accepted, refused or status N")[1]
        return expect.AnswerStatus(int(status)) if status else expect.SignalAccepted(text == "accepted")
    fact: expect.EvidenceTypes | expect.EvidencePieces
    if name.removesuffix(_OF_ONE) == "evidence":
        _matched(rf"(?!.* x\d){TALLY}", name, text, "a comma list of types, without counts")
        fact = expect.EvidenceTypes(tuple(+read_tally(text)))
        if name == "evidence" and not fact.types:
            return expect.NoNewEntity()
    elif name.removesuffix(_OF_ONE) == "pieces of evidence":
        wanted = 'a number, or such as "3, from 1 sensor"'
        pieces, sensors = _matched(r"(\d{1,9})(?:, from (\d{1,9}) sensors?)?", name, text, wanted).groups()
        fact = expect.EvidencePieces(int(pieces), int(sensors) if sensors else None)
    else:
        raise CannotTell(f'this step\'s table has no row "{name}"; {did_you_mean(name, _NAMES)}')
    return expect.SomeEntity(fact) if name.endswith(_OF_ONE) else fact


def _matched(pattern: str, name: str, text: str, wanted: str) -> re.Match[str]:
    if not (match := re.fullmatch(pattern, text)):
        raise CannotTell(f'the row "{name}" has "{text}"; wanted {wanted}')
    return match
