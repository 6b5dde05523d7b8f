"""Finds the names of a query's columns from its text alone."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

UNKNOWN = None
"""Stands for the columns that a * takes from a table of the database."""

Dialect = Literal["sqlite", "postgres"]
Names = tuple[str | None, ...]


class UnreadableQuery(Exception):
    pass


@lru_cache(maxsize=64)
def selected_names(sql: str, dialect: Dialect) -> Names:
    """In lower case. A computed column without a name is an empty text."""
    try:
        parsed = sqlglot.parse(sql, read=dialect)
    except ParseError as error:
        places = (f'at "{found["highlight"]}" in its line {found["line"]}' for found in error.errors)
        raise UnreadableQuery(f"the SQL is not understood {next(places, 'at all')}") from None
    except (SqlglotError, RecursionError) as error:
        raise UnreadableQuery(str(error)) from None
    statements = [found for found in parsed if found and not isinstance(found, exp.Semicolon)]
    if len(statements) != 1 or not isinstance(statements[0], exp.Query | exp.Values):
        raise UnreadableQuery("wanted one SELECT")
    return _columns(statements[0], {}, dialect)


def _columns(query: Any, ctes: Mapping[str, Names], dialect: Dialect) -> Names:
    """Of a query, or of what stands after FROM or JOIN."""
    ctes = dict(ctes)
    for cte in getattr(query, "ctes", ()):
        ctes[cte.alias.lower()] = _renamed(cte, _columns(cte.this, ctes, dialect))
    if isinstance(query, exp.SetOperation | exp.Subquery):  # the first branch of a UNION names the columns
        return _columns(query.this, ctes, dialect)
    if isinstance(query, exp.Values):
        return ("",) * len(query.expressions[0].expressions)
    if isinstance(query, exp.Table) and not query.db and not query.args.get("joins"):
        return ctes.get(query.name.lower(), (UNKNOWN,))
    if not isinstance(query, exp.Select):
        return (UNKNOWN,)
    names: list[str | None] = []
    for item in query.expressions:
        if isinstance(item, exp.Star | exp.Column | exp.Dot) and item.is_star:
            names += _expanded(item, query, ctes, dialect)
        else:
            names.append(_name(item, dialect).lower())
    return tuple(names)


def _expanded(star: Any, select: exp.Select, ctes: Mapping[str, Names], dialect: Dialect) -> Names:
    sources = [part.this for part in select.iter_expressions() if isinstance(part, exp.From | exp.Join)]
    if not isinstance(star, exp.Star):
        table = star.text("table").lower()
        sources = [source for source in sources if table and source.alias_or_name.lower() == table]
    names = [name for source in sources for name in _renamed(source, _columns(source, ctes, dialect))]
    return tuple(names) or (UNKNOWN,)


def _renamed(source: Any, names: Names) -> Names:
    """`AS t(a, b)` renames the first columns."""
    given = tuple(name.lower() for name in source.alias_column_names)
    if given and UNKNOWN in names:
        return (*given, UNKNOWN)
    return given + names[len(given) :]


def _name(item: Any, dialect: Dialect) -> str:
    if isinstance(item, exp.Alias):
        return item.alias
    if isinstance(item, exp.Column):
        return item.name
    if isinstance(item, exp.Paren):
        return _name(item.this, dialect)
    if dialect == "sqlite":  # it calls any other column by its whole text
        return ""
    if isinstance(item, exp.Cast | exp.Collate | exp.Bracket | exp.Window | exp.Filter):
        return _name(item.this, dialect)
    if isinstance(item, exp.Case):
        return _name(item.args.get("default"), dialect)
    if isinstance(item, exp.Subquery):
        return _columns(item, {}, dialect)[0] or ""
    return item.name if isinstance(item, exp.Dot | exp.Anonymous) else ""
