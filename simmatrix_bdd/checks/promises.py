"""Promises: SQL over tables, named queries and the history, which returns the rows that break a sentence."""

import hashlib
import re
from collections.abc import Collection, Iterator
from contextlib import closing
from functools import lru_cache

from ..contract import Contract, ContractError, did_you_mean
from ..contract.keys.claims import HISTORY_TABLES
from ..contract.problems import Problem
from ..contract.reader import read_document
from ..errors import CannotTell, FleetFailure
from ..history.output.text import printable
from ..history.snapshot import Snapshot
from ..history.tables import Table, by_name
from ..plurals import counted
from ..stores.columns import known_columns, schema_tables
from ..stores.scratch import BadQuery, Scratch
from .counts import as_cell
from .namesakes import without_namesakes

_SECONDS = 5.0
_MOST_ROWS, _ROWS_SHOWN, _LONGEST_CELL = 1000, 8, 120
_NOT_ABOUT_COLUMNS = re.compile(
    "no such table|syntax error|incomplete input|unrecognized token|only read|SELECT|one statement"
)
_MOST_REMEMBERED = 4096
_gave_no_rows: dict[bytes, tuple[Table, frozenset[str]]] = {}
"""By a digest of the SQL and of all that it can read. Most points of a claim end with the same rows."""


class BrokenPromise(FleetFailure):
    def __init__(self, sentence: str, found: Table) -> None:
        self.sentence = sentence
        count = f"{_MOST_ROWS:,} or more rows" if len(found.rows) == _MOST_ROWS else counted(len(found.rows), "row")
        lines = [f'The promise "{sentence}" is broken by {count}:']
        for row in found.rows[:_ROWS_SHOWN]:
            cells = zip(found.columns, row, strict=True)
            shown = [f"{column}={printable(as_cell(value))[:_LONGEST_CELL]}" for column, value in cells]
            lines.append("  " + " ".join(shown))
        super().__init__(printable("\n".join(lines)))


def promise_kept(snapshot: Snapshot, sentence: str) -> None:
    contract = snapshot.contract
    if sentence not in contract.promises.all:
        raise CannotTell(f'the contract has no promise "{sentence}"; {did_you_mean(sentence, contract.promises.all)}')
    found, empty = _select(snapshot, sentence, contract.promises.all[sentence])
    if found.rows:
        raise BrokenPromise(sentence, found)
    snapshot.promised[sentence] = empty


def reached_promises(snapshot: Snapshot) -> set[str]:
    """Those under `sometimes` that have a row."""
    promises = snapshot.contract.promises.sometimes
    return {sentence for sentence, sql in promises.items() if _select(snapshot, sentence, sql)[0].rows}


def _select(snapshot: Snapshot, sentence: str, sql: str) -> tuple[Table, frozenset[str]]:
    """Its rows, and the tables of it that were empty."""
    contract, nothing = snapshot.contract, Table((), [])
    tables, own = {}, by_name(snapshot.contents)
    for name, table in {**own, **snapshot.tables, **snapshot.seen}.items():
        if not _mentions(sql, name):
            continue
        if isinstance(table, Table):
            tables[name] = table
        elif columns := known_columns(contract, name):  # an agent creates its table when it first needs it
            tables[name] = Table(columns, [])
        elif snapshot.is_whole:
            raise CannotTell(f'the promise "{sentence}" cannot be checked: {table}')
        else:
            return nothing, frozenset([name])
    question = hashlib.sha256(repr((sql, tables)).encode()).digest()
    if question in _gave_no_rows:
        return _gave_no_rows[question]
    with closing(Scratch(without_namesakes(tables, sql), snapshot.time)) as scratch:
        try:
            found = scratch.broken_rows(sql, _SECONDS, _MOST_ROWS)
        except BadQuery as error:
            if (name := _missing_table(error)) and not snapshot.is_whole:
                return nothing, frozenset([name])
            cause = _explained(str(error), [*_table_names(contract), *own], tables.values())
            raise CannotTell(f'the promise "{sentence}" cannot be checked: {cause}') from None
    answer = found, frozenset(name for name in scratch.read if not tables[name].rows)
    if len(_gave_no_rows) >= _MOST_REMEMBERED:
        _gave_no_rows.clear()
    if not found.rows and not scratch.has_read_the_clock:
        _gave_no_rows[question] = answer
    return answer


def check_promise_sql(contract: Contract) -> None:
    """Raises ContractError for each promise that is wrong whatever the stores will hold."""
    if problems := list(_problems(contract)):
        document = read_document(contract.file)
        raise ContractError(contract.file, [Problem(p.where, p.message, document.line(p.where)) for p in problems])


@lru_cache(maxsize=32)
def reads_own_tables(contract: Contract) -> bool:
    """Whether a promise names a table that is no query. SQLite looks up all tables before any column."""
    with closing(Scratch(dict.fromkeys(_table_names(contract), Table((), [])))) as scratch:
        for sql in (*contract.promises.all.values(), *contract.promises.sometimes.values()):
            try:
                scratch.select(f"EXPLAIN {sql}", _SECONDS, 1)
            except BadQuery as error:
                if _missing_table(error):
                    return True
    return False


def _missing_table(error: BadQuery) -> str:
    kind, _, name = str(error).partition(": ")
    return name if kind == "no such table" else ""


def _problems(contract: Contract) -> Iterator[Problem]:
    schemas = schema_tables(contract) if reads_own_tables(contract) else {}
    own, queries = by_name(schemas or {}), _table_names(contract)
    names = list(dict.fromkeys([*own, *queries]))
    written = [(kind, *entry) for kind, entries in contract.promises for entry in entries.items()]
    for kind, sentence, sql in written:
        where = ("promises", kind, sentence)
        mentioned = [name for name in names if _mentions(sql, name)]
        known = {name: HISTORY_TABLES.get(name) or known_columns(contract, name) for name in mentioned}
        known |= {name: own[name].columns for name in mentioned if name not in queries}
        tables = {name: Table(columns or (), []) for name, columns in known.items()}
        with closing(Scratch(without_namesakes(tables, sql))) as scratch:
            try:
                scratch.select(sql, _SECONDS, 1)
            except BadQuery as error:
                if schemas is None and _missing_table(error):  # it may be there when the fleet runs
                    continue
                if all(known.values()) or _NOT_ABOUT_COLUMNS.search(str(error)):
                    yield Problem(where, _explained(str(error), names, tables.values()))
                continue
        if not scratch.read:
            yield Problem(
                where,
                f"it reads none of {', '.join(names)}, so no fleet could break it",
            )


def _table_names(contract: Contract) -> list[str]:
    queries = [name for store in contract.stores.values() for name in store.query_names]
    return list(dict.fromkeys([*queries, *HISTORY_TABLES]))


@lru_cache(maxsize=4096)
def _mentions(sql: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.IGNORECASE))


def _explained(error: str, names: list[str], tables: Collection[Table]) -> str:
    kind, _, name = error.partition(": ")
    if kind == "no such table":
        if several := [f'"{each}"' for each in names if each.lower().endswith(f".{name.lower()}")]:
            return f'several stores have a table "{name}"; wanted one of {", ".join(several)}, with its quotes'
        plain = [each for each in names if "." not in each]
        return f'there is no table or query "{name}"; {did_you_mean(name, plain)}'
    if kind == "no such column":
        columns = [column for table in tables for column in table.columns]
        return f'there is no column "{name}"; {did_you_mean(name.rpartition(".")[2], columns)}'
    if error == "malformed JSON":
        return "a value that it reads as JSON is none; test it with CASE WHEN json_valid(...)"
    return error
