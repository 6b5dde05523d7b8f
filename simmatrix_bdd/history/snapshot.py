"""What the bus and the database held when the fleet had settled. Checks read only this."""

from collections import Counter
from dataclasses import dataclass, field

from ..contract import Contract, did_you_mean
from ..errors import CannotTell
from ..predict.flow import flow_of
from ..scenario.case import agent_of
from .entries import Answer, Call, Delivery, Message
from .tables import REQUIRED_COLUMNS, Contents, Fields, MissingTable, Table, Tables


@dataclass(frozen=True)
class Snapshot:
    contract: Contract = field(repr=False)
    messages: tuple[Message, ...]
    """What agents published on the contract's subjects."""
    signals: tuple[Message, ...]
    deliveries: tuple[Delivery, ...] = field(repr=False)
    """What brokers handed to agents on those subjects."""
    tables: Tables
    baseline: Tables = field(repr=False)
    """The tables just before the first signal."""
    previous: "Snapshot | None" = field(repr=False)
    """The snapshot before the latest event."""
    stand_ins: frozenset[str] = frozenset()
    may_lack: frozenset[str] = frozenset()
    """Queries of which no row is still due, so their tables, which agents may create themselves, need not exist."""
    calls: tuple[Call, ...] = field(default=(), repr=False)
    """Those that stubs have taken since the first signal."""
    answer: Answer | None = None
    """To the latest signal."""
    requests: tuple[Message, ...] = field(default=(), repr=False)
    """What agents asked of each other on the bus."""
    seen: Tables = field(default_factory=dict, repr=False)
    """The history as tables, where the contract has promises."""
    contents: Contents = field(default_factory=dict, repr=False)
    """Every table of every store, where there is no flow or a promise names such a table."""
    is_whole: bool = True
    """Every agent has been there throughout, and has had the chance to create its tables."""
    time: float = 0.0
    """Unix time, on the agents' clock."""
    answers: tuple[tuple[str, Answer | None], ...] = field(default=(), repr=False)
    """To each signal that gets one, with its name."""
    promised: dict[str, frozenset[str]] = field(default_factory=dict, repr=False, compare=False)
    """For each promise that was kept in this case, the tables of it that were empty."""
    _rows: dict[str, list[Fields]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def table(self, query: str) -> Table:
        """All that a query returns."""
        if query not in self.tables:
            raise CannotTell(f'the contract has no query "{query}"; {did_you_mean(query, self.tables)}')
        table = self.tables[query]
        if isinstance(table, MissingTable) and query in self.may_lack:
            return Table(REQUIRED_COLUMNS[query], [])
        if isinstance(table, MissingTable):
            raise CannotTell(str(table))
        if table.lacking and query not in self.may_lack:
            raise CannotTell(table.lacking)
        for column in REQUIRED_COLUMNS.get(query, ()):
            if column not in table.columns:
                raise CannotTell(f'the query "{query}" needs a column "{column}"; it has {", ".join(table.columns)}')
        return table

    def rows(self, query: str) -> list[Fields]:
        """Of `entities`, `evidence` and `records`, without the rows that were there before the first signal."""
        if query not in REQUIRED_COLUMNS:
            return self.table(query).dicts()
        if query not in self._rows:
            before = self.baseline.get(query)
            self._rows[query] = _without(
                self.table(query).dicts(), before.dicts() if isinstance(before, Table) else [], query
            )
        return self._rows[query]

    def latest(self, query: str) -> list[Fields]:
        """The rows that the latest event added."""
        earlier = self.previous and isinstance(self.previous.tables.get(query), Table)
        return _without(self.rows(query), self.previous.rows(query) if self.previous and earlier else [], query)

    def sink_deliveries(self) -> Counter[str]:
        """By type, without the harness's foreign messages."""
        reached = ((agent_of(delivery.instance), delivery.channel) for delivery in self.deliveries if delivery.signal)
        return flow_of(self.contract).count_at_sinks(reached)

    def evidence_of(self, entity: Fields) -> list[Fields]:
        return [piece for piece in self.rows("evidence") if str(piece["entity"]) == str(entity["id"])]


def _without(rows: list[Fields], old: list[Fields], query: str) -> list[Fields]:
    if not old:
        return rows
    columns = REQUIRED_COLUMNS[query]
    left = Counter(tuple(str(row.get(column)) for column in columns) for row in old)
    kept = []
    for row in rows:
        key = tuple(str(row[column]) for column in columns)
        left[key] -= 1
        if left[key] < 0:
            kept.append(row)
    return kept
