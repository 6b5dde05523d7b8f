"""Checks the counts of records, messages and deliveries. A check with nothing to look at never passes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

from ..contract import did_you_mean
from ..errors import CannotTell, FleetFailure
from ..history.snapshot import Snapshot
from ..history.tables import Fields
from ..predict.flow import flow_of
from ..scenario.case import agent_of


class Mismatch(FleetFailure):
    """Expected against found, item by item."""

    def __init__(self, title: str, expected: Mapping[str, Any], found: Mapping[str, Any], hint: str = "") -> None:
        self.title = title
        self.items = [(key, expected.get(key, 0), found.get(key, 0)) for key in dict.fromkeys([*expected, *found])]
        width = max([len(title), *(len(key) + 2 for key, _, _ in self.items)])
        lines = [f"{title:{width}}  expected  found"]
        lines += [
            f"  {key:{width - 2}}  {want!s:>8}  {got!s:>5}   {_verdict(want, got)}".rstrip()
            for key, want, got in self.items
        ]
        super().__init__("\n".join([*lines, hint]).rstrip())
        differing = [(key, _verdict(want, got)) for key, want, got in self.items if want != got]
        self.symptoms = frozenset(f"{title}: {key} {verdict}" for key, verdict in differing)


def _verdict(want: Any, got: Any) -> str:
    if want == got:
        return ""
    if isinstance(want, int) and isinstance(got, int):
        return "missing" if got < want else "unexpected"
    return "missing" if not got else "unexpected" if not want else "differs"


def compare(title: str, expected: Mapping[str, Any], found: Mapping[str, Any]) -> None:
    if any(expected.get(key, 0) != found.get(key, 0) for key in (*expected, *found)):
        raise Mismatch(title, expected, found)


def known_types(snapshot: Snapshot, title: str, expected: Mapping[str, Any], found: Mapping[str, Any]) -> None:
    for name in expected:
        if name not in flow_of(snapshot.contract).types and name not in found:
            hint = f'The contract has no type "{name}"; {did_you_mean(name, flow_of(snapshot.contract).types)}'
            raise Mismatch(title, expected, found, hint)


def column_of(rows: Sequence[Fields], query: str, column: str, snapshot: Snapshot) -> Iterator[Any]:
    columns = snapshot.table(query).columns
    column = column.lower() if column not in columns and column.lower() in columns else column
    if column not in columns:
        raise CannotTell(f'the query "{query}" has no column "{column}"; {did_you_mean(column, columns)}')
    return (row[column] for row in rows)


def as_cell(value: Any) -> str:
    """A database value as a step writes it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        return format(value, "f")
    return "null" if value is None else value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def as_stored(text: str, stored: Iterable[Any]) -> str:
    """A number in a step, spelled like the decimal among `stored` that equals it: 3.3 is a NUMERIC's 3.30."""
    try:
        number = Decimal(text)
        return next((as_cell(value) for value in stored if isinstance(value, Decimal) and value == number), text)
    except InvalidOperation:
        return text


def entity_count(snapshot: Snapshot, count: int) -> None:
    compare("database", {"entities": count}, {"entities": len(snapshot.rows("entities"))})


def unchecked_types(snapshot: Snapshot) -> set[str]:
    """Types that a stand-in would have stored."""
    return flow_of(snapshot.contract).types_stored_by(snapshot.stand_ins)


def stored_records(snapshot: Snapshot, expected: Mapping[str, int]) -> None:
    found = Counter(str(row["type"]) for row in snapshot.rows("records"))
    known_types(snapshot, "stored", expected, found)
    left_out = unchecked_types(snapshot)
    compare("stored", *({t: n for t, n in side.items() if t not in left_out} for side in (expected, found)))


def published_messages(snapshot: Snapshot, expected: Mapping[str, int]) -> None:
    """A message's type follows from its sender and subject. Types that share both are compared by their total."""
    contract = snapshot.contract
    flow = flow_of(contract)
    types_at: dict[tuple[str, str], list[str]] = {}
    for handler in flow.handlers:
        for product in handler.products:
            types_at.setdefault((handler.agent, product.subject), []).append(product.type)
    pooled = {name: name for name in flow.types}
    for names in types_at.values():
        if len(pools := {pooled[name] for name in names}) > 1:
            members = [name for name in pooled if pooled[name] in pools]
            pooled |= dict.fromkeys(members, " + ".join(members))
    sent = Counter((agent_of(message.instance), message.channel) for message in snapshot.messages)
    wanted: Counter[str] = Counter()
    found: Counter[str] = Counter()
    for (agent, subject), count in sent.items():
        found[pooled[types_at[agent, subject][0]] if (agent, subject) in types_at else f"{subject} from {agent}"] += (
            count
        )
    known_types(snapshot, "published", expected, found)
    for name, count in expected.items():
        wanted[pooled.get(name, name)] += count
    compare("published", wanted, found)
    for handler in flow.handlers:
        alone = [product for product in handler.products if len(types_at[handler.agent, product.subject]) == 1]
        for branch in {product.branch for product in alone}:
            counts = {p.subject: sent[handler.agent, p.subject] for p in alone if p.branch == branch}
            if len(set(counts.values())) > 1:
                hint = f"{handler.agent} has to publish on each of its subjects every time."
                raise Mismatch("published", dict.fromkeys(counts, sum(counts.values()) // len(counts)), counts, hint)


def sink_deliveries(snapshot: Snapshot, expected: Mapping[str, int]) -> None:
    if not flow_of(snapshot.contract).sinks:
        raise CannotTell("the contract has no sink: no handler that neither publishes nor stores")
    found = snapshot.sink_deliveries()
    known_types(snapshot, "delivered", expected, found)
    compare("delivered", expected, found)


def _spelled_alike(values: Sequence[Any]) -> list[str]:
    """Of equal decimals, such as 3.3 and 3.30, the first gives the spelling."""
    first: dict[Decimal, Decimal] = {}
    return [as_cell(first.setdefault(value, value) if isinstance(value, Decimal) else value) for value in values]


def query_returns(snapshot: Snapshot, query: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The named columns hold exactly these rows, in any order."""
    returned = snapshot.rows(query)
    stored = [list(column_of(returned, query, column, snapshot)) for column in columns]
    cells = zip(*(_spelled_alike(values) for values in stored), strict=True)
    compare(
        " | ".join(columns),
        Counter(" | ".join(map(as_stored, row, stored)) for row in rows),
        Counter(" | ".join(c.strip() for c in row) for row in cells),
    )
