"""What the text of a statement says about it. In doubt it writes, since a commit too few is a crash never tried."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from ..sql_action import action_of, words_of
from .psql_script import starts_of

Role = Literal["begin", "commit", "rollback", "rollback to", "set", "read", "write", "other"]

_ROLES: dict[Role, str] = {
    "rollback to": r"rollback (work |transaction )?to",
    "write": r"commit prepared|explain .*analy[sz]e .*(insert|update|delete|merge)|copy (?!\( ).* from",
    "other": r"rollback prepared|prepare (?!transaction )\S+|show|savepoint|release|(un)?listen|fetch|move|close"
    r"|deallocate|explain",
    "begin": r"begin|start",
    "commit": r"commit|end|prepare transaction",
    "rollback": r"rollback|abort",
    "set": r"set|reset|discard",
    "read": r"select|with|values|table|declare|copy|lock",
}
_ROLE = {role: re.compile(rf"(\( )*({pattern}) ") for role, pattern in _ROLES.items()}
_ROW_LOCK = re.compile(r"\bfor (no key update|update|key share|share) ")
_WRITING_WORD = re.compile(r" (insert|update|delete|merge|into) ")
_WRITING_BUILT_IN = re.compile(r" (pg_notify|setval|lo_(creat|create|put|unlink|from_bytea|import)) \(")
_OTHER_LOCK = re.compile(r"^lock | pg_advisory(_xact)?_lock(_shared)? \(")
_CATALOG = re.compile(r" (from|join) (pg_\w+|information_schema) ")
_LEVEL = re.compile(r"serializable|repeatable\W+read|read\W+(un)?committed", re.IGNORECASE)


@dataclass
class Catalog:
    """What the relay needs to know of a database. It is read once, from the template."""

    functions: dict[str, bool] = field(default_factory=dict)
    """The fleet's own, each with whether it is volatile. The server lets no other write."""
    isolation: str = "read committed"
    defaults: str = ""
    """The expressions that the tables' columns have."""

    def learn(self, statement: "SentStatement") -> None:
        """Of a function that an agent makes."""
        if found := re.match(r'create (or replace )?function (\S+ \. )?"?([^\s"]+)', statement.words):
            self.functions[found[3]] = not re.search(r" (stable|immutable) ", statement.words)


@dataclass(frozen=True)
class SentStatement:
    sql: str
    words: str
    """As `words_of` has them, each with a space after it."""
    role: Role
    calls: tuple[str, ...]
    """The names that a bracket follows."""

    def calls_a_writer(self, catalog: Catalog) -> bool:
        return any(catalog.functions.get(name) for name in self.calls) or bool(_WRITING_BUILT_IN.search(self.words))

    def may_write(self, catalog: Catalog) -> bool:
        return self.role == "write" or (self.role == "read" and self.calls_a_writer(catalog))

    def has_written(self, tag: str, catalog: Catalog) -> bool:
        """`tag` is the server's, such as `UPDATE 0`, or empty where there is none yet."""
        if tag.endswith(" 0") and self.words.startswith(("insert", "update", "delete", "merge", "copy")):
            return self.calls_a_writer(catalog)
        return self.may_write(catalog)

    @property
    def locks_rows(self) -> bool:
        """Rows that are there already, which another transaction may have changed."""
        return bool(re.search(r"\b(update|delete|merge|on conflict) ", self.words) or _ROW_LOCK.search(self.words))

    def takes_locks(self, catalog: Catalog) -> bool:
        return self.may_write(catalog) or self.locks_rows or bool(_OTHER_LOCK.search(self.words))

    def action(self, catalog: Catalog) -> str:
        """Empty for what is no work of the fleet's, such as SET, `SELECT 1` or a driver's look at the catalog."""
        if self.role not in ("read", "write"):
            return ""
        action = action_of(self.sql)
        if self.role == "read" and _CATALOG.search(self.words) and not self.takes_locks(catalog):
            return ""
        if self.role == "write" or " " in action:
            return action
        own = (name for name in self.calls if name in catalog.functions)
        name = next(own, self.calls[0] if self.calls and self.takes_locks(catalog) else "")
        return f"{action} {name}" if name else ""


def isolation_in(text: str) -> str:
    found = _LEVEL.search(text)
    return " ".join(re.findall(r"\w+", found[0].lower())) if found else ""


@lru_cache(maxsize=256)
def statement_of(sql: str) -> SentStatement:
    tokens = [word for word in words_of(sql) if word != ";"]
    words = "".join(f"{word} " for word in tokens)
    role = next((role for role, pattern in _ROLE.items() if pattern.match(words)), "write" if tokens else "other")
    if role == "read" and not words.startswith("lock") and _WRITING_WORD.search(_ROW_LOCK.sub("", words)):
        role = "write"
    calls = tuple(dict.fromkeys(name.strip('"') for name, after in pairwise(tokens) if after == "("))
    return SentStatement(sql, words, role, calls)


def statements_in(sql: str) -> list[SentStatement]:
    """Of a simple query. Their texts add up to it."""
    cuts = starts_of(sql)[1:] if ";" in sql.rstrip("; \n") else []
    return [statement_of(sql[start:end]) for start, end in pairwise([0, *cuts, len(sql)])]
