"""Finds the inserts and updates that can be counted as records, and writes the SQL for them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...history.ids import possible_ids_in
from ...history.tables import Fields, Place
from ..observe.experiments import Experiments
from ..observe.tables import ENTITIES, RECORDS, Change, column_sql, id_column, literal
from ..observe.turns import Turn

_SCRATCH = re.compile(
    r"(?<![a-z])(outbox|inbox|dedup\w*|idempoten\w+|seen|processed|lock|lease|cache|retry|retrie|attempt"
    r"|heartbeat|offset|cursor|checkpoint|scratch|tmp)s?(?![a-z])",
    re.IGNORECASE,
)


class RecordKind(NamedTuple):
    """A kind of row that is inserted, or a state into which a row is updated."""

    place: Place
    column: str = ""
    value: str | int | None = None
    """`None`: any but null."""
    is_update: bool = False

    @property
    def kind(self) -> str:
        """What its rows say that they are."""
        return str(self.value) if self.column and not self.is_update else ""


def is_scratch(name: str) -> bool:
    """Whether it is the name of a table or column in which services keep notes for themselves."""
    return bool(_SCRATCH.search(name))


def is_word(value: Any) -> bool:
    """It may be a kind or a state, and is no id and no time."""
    if not isinstance(value, str) or value == "none":
        return False
    return bool(re.fullmatch(r"[^\W\d][\w.-]*(?<!-1)", value)) and not possible_ids_in(value.encode())


class Ledger:
    def __init__(self, experiments: Experiments) -> None:
        self._trials, self._channel = experiments.all_trials(), experiments.trials.channel
        self._contract, self._correlator = experiments.contract, experiments.trials.correlator
        self._changes = [(turn, change) for trial in self._trials for turn in trial.turns for change in turn.changes]
        self._kind_columns = {place: self._kind_column(place) for place in {c.place for _, c in self._changes}}
        found = {record for _, change in self._changes if (record := self._record(change))}
        self._countable = set(filter(self._is_countable, found))

    def records_in(self, turn: Turn) -> Counter[RecordKind]:
        return Counter(record for record in map(self._record, turn.changes) if record and record in self._countable)

    def select(self, record: RecordKind, name: str) -> str:
        row = next(change.new for _, change in self._changes if change.place == record.place and change.new)
        start = f"SELECT {column_sql(id_column(row))} AS id, {literal(name)} AS type FROM {record.place.table}"
        if not record.column:
            return start
        if record.value is None:
            return f"{start} WHERE {column_sql(record.column)} IS NOT NULL"
        values = (literal(value) if isinstance(value, str) else str(value) for value in self._values(record))
        return f"{start} WHERE {column_sql(record.column)} IN ({', '.join(values)})"

    def remarks(self, counted: set[RecordKind]) -> Iterator[str]:
        """On every update and delete, and on inserts that no query counts."""
        for turn, change in self._changes:
            place, old, new = change
            record, where = self._record(change), f"{place.name} in the store {place.store}"
            if not place.store:
                if place == RECORDS and not new:
                    yield f"{turn.agent} takes rows out of `records`, which a contract cannot say"
            elif old and new:
                columns = ", ".join(_changed(old, new))
                fate = "That is counted as its record" if record in counted else "No guessed query checks that"
                yield f"{turn.agent} updates {columns} of {where}. {fate}"
            elif old:
                yield f"{turn.agent} deletes from {where}. No guessed query checks that"
            elif record in counted or turn.agent == self._correlator:
                continue
            elif not self._contract.stores[place.store].keys.queries:
                yield f"{turn.agent} inserts into {where}. No guessed `records` counts that"

    def _record(self, change: Change) -> RecordKind | None:
        place, old, new = change
        if not new or place == ENTITIES:
            return None
        if not old:
            column = self._kind_columns[place]
            return RecordKind(place, column, str(new[column])) if column else RecordKind(place)
        changed = _changed(old, new)
        states = [RecordKind(place, column, new[column], True) for column in changed if is_word(new[column])]
        flags = [
            RecordKind(place, c, new[c], True)
            for c in changed
            if isinstance(new[c], int) and old.get(c) == 0 < new[c] < 2
        ]
        filled = [RecordKind(place, column, None, True) for column in changed if old.get(column) is None]
        return next(iter(states + flags + filled), None)

    def _kind_column(self, place: Place) -> str:
        """Where several handlers write to one table: the column that best tells whose a row is."""
        if place == RECORDS:
            return "type"
        written: dict[object, list[Fields]] = defaultdict(list)
        updated: set[str] = set()
        for turn, (where, old, new) in self._changes:
            if where == place and new and old:
                updated.update(_changed(old, new))
            elif where == place and new:
                written[turn.agent, self._channel(turn)].append(new)
        rows = [row for own in written.values() for row in own]
        kinds = {
            column: len({row[column] for row in rows})
            for column in (rows[0] if rows else ())
            if column not in updated
            and all(
                is_word(row.get(column)) and row[column] == own[0][column] for own in written.values() for row in own
            )
        }
        telling = [column for column, count in kinds.items() if count > 1]
        return max(telling, key=lambda column: (kinds[column], "type" in column or "kind" in column), default="")

    def _values(self, record: RecordKind) -> list[Any]:
        """A row that has been in a state may have gone on to a later one."""
        values = [record.value]
        for value in values if record.is_update else ():
            for _, (place, old, new) in self._changes:
                if place == record.place and old and new and old.get(record.column) == value:
                    later = new.get(record.column)
                    values += [later] if is_word(later) and later not in values else []
        return values

    def _is_countable(self, record: RecordKind) -> bool:
        """After every trial, its query finds a row for each time that it was written."""
        values = self._values(record)

        def matches(row: Fields) -> bool:
            found = row.get(record.column)
            return not record.column or (found is not None if record.value is None else found in values)

        if record.place == RECORDS:
            return True
        if "records" in self._contract.stores[record.place.store].query_names:
            return False
        return all(
            sum(map(matches, trial.rows.get(record.place, ())))
            == sum(self._record(change) == record for turn in trial.turns for change in turn.changes)
            for trial in self._trials
        )


def _changed(old: Fields, new: Fields) -> list[str]:
    return [column for column, value in new.items() if old.get(column) != value]
