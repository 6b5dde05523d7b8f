"""The correlator's rows: which are entities, where their evidence stands, and which inputs fuse."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ...history.tables import Fields, Place
from ...stores.contents import quoted
from ..observe.experiments import Experiments
from ..observe.tables import ENTITIES, id_column, inserts_among, literal, parsed
from ..observe.turns import Turn
from .found import Found
from .records import is_word


def entities_in(turn: Turn) -> int:
    """Unless a query says so, they are the fewest rows that it added to one table."""
    rows = inserts_among(turn.changes)
    return len(rows[ENTITIES]) if ENTITIES in rows else min(map(len, rows.values()), default=0)


class Correlation:
    def __init__(self, experiments: Experiments, handlers: list[Found]) -> None:
        self._experiments, self._handlers = experiments, handlers
        self._name = str(experiments.trials.correlator)
        turns = [turn for trial in experiments.healthy for turn in trial.turns_of(self._name)]
        self._turn = next(filter(entities_in, turns), None)
        self._rows = (
            {place: rows for place, rows in inserts_among(self._turn.changes).items() if place.store}
            if self._turn
            else {}
        )

    def queries(self) -> dict[tuple[str, str], str]:
        """By store and name. Where the evidence has its own names for the inputs, their messages are given those."""
        count = entities_in(self._turn) if self._turn else 0
        tables = [place for place, rows in self._rows.items() if len(rows) == count]
        for names in self._namings():
            for table in tables:
                for store, sql in self._evidence(table, Counter(name for _, name in names)):
                    self._rename(dict(names))
                    return self._entities(table) | {(store, "evidence"): sql}
        return self._entities(tables[0]) if tables else {}

    def links(self) -> list[list[str]]:
        """Empty where every pair fuses, which is the default."""
        fusing = [
            pair
            for pair, trial in self._experiments.pairs.items()
            if sum(map(entities_in, trial.turns_of(self._name))) == 1
        ]
        if len(fusing) == len(self._experiments.pairs):
            return []
        alone = {channel for pair in self._experiments.pairs for channel in pair} - {c for pair in fusing for c in pair}
        groups = [*fusing, *((channel,) for channel in sorted(alone))]
        return [sorted({name for channel in group for name in self._types(channel)}) for group in groups]

    def _types(self, channel: str) -> list[str]:
        senders = [h for h in self._handlers if channel in h.produces or channel in h.otherwise]
        return [handler.type_of(channel) for handler in senders] or ["signal"]

    def _namings(self) -> Iterator[list[tuple[str, str]]]:
        """Each input's channel with a name: its type, or what one key of its payload says."""
        if not self._turn:
            return
        channels = self._experiments.trials.inputs(self._turn)
        senders = self._experiments.senders(self._turn)
        yield [(channel, self._type_from(sender, channel)) for sender, channel in zip(senders, channels, strict=True)]
        payloads = [body if isinstance(body := each.json(), dict) else {} for each in self._turn.inputs]
        for key in sorted(payloads[0], key=lambda key: not ("type" in key or "kind" in key)):
            names = [(channel, payload.get(key, "")) for channel, payload in zip(channels, payloads, strict=True)]
            if all(is_word(name) for _, name in names) and len(set(names)) == len(set(channels)):
                yield names

    def _type_from(self, sender: str, channel: str) -> str:
        own = (h.type_of(channel) for h in self._handlers if h.agent == sender and channel in h.produces)
        return next(own, "signal")

    def _rename(self, names: dict[str, str]) -> None:
        for channel, name in names.items():
            for handler in self._handlers if name not in self._types(channel) else ():
                handler.types[channel] = name

    def _entities(self, table: Place) -> dict[tuple[str, str], str]:
        return {(table.store, "entities"): f"SELECT {quoted(id_column(self._rows[table][0]))} AS id FROM {table.table}"}

    def _evidence(self, table: Place, types: Counter[str]) -> Iterator[tuple[str, str]]:
        """Where the types of the inputs stand: in rows that name the entity, or in a JSON list in it."""
        entities = self._rows[table]
        key = id_column(entities[0])
        ids = {str(entity[key]) for entity in entities}
        for place, rows in self._rows.items():
            for column in _holding(rows, types) if place != table else ():
                for link in [link for link in rows[0] if {str(row[link]) for row in rows} == ids]:
                    yield place.store, f"SELECT {quoted(link)} AS entity, {quoted(column)} AS type FROM {place.table}"
        on_server = table.store in self._experiments.survey.on_server
        for column in entities[0]:
            for inner in _holding([piece for entity in entities for piece in _objects(entity[column])], types):
                each = f"e.{quoted(column)}"
                each = f"jsonb_array_elements(CAST({each} AS jsonb))" if on_server else f"json_each({each})"
                picked = f"e.{quoted(key)} AS entity, {_of_piece(inner, on_server)} AS type"
                yield table.store, f"SELECT {picked} FROM {table.table} AS e, {each} AS piece"


def _of_piece(key: str, on_server: bool) -> str:
    if on_server:
        return f"piece.value ->> {literal(key)}"
    path = f"$.{key}" if key.isidentifier() else f'$."{key}"'
    return f"json_extract(piece.value, {literal(path)})"  # SQLite has no ->> before 3.38


def _holding(rows: list[Fields], values: Counter[str]) -> list[str]:
    return [column for column in (rows[0] if rows else ()) if Counter(str(row.get(column)) for row in rows) == values]


def _objects(value: Any) -> list[Fields]:
    listed = parsed(value)
    return listed if isinstance(listed, list) and all(isinstance(item, dict) for item in listed) else []
