"""Names a SQL statement by its verb and its table, such as `INSERT orders`. The name has no values in it."""

import re
from collections.abc import Iterator
from functools import lru_cache

_TOKEN = re.compile(
    r"""
      (?P<skipped> --[^\n]* | /\*.*?\*/ | \b[eE]'(?:[^'\\]|\\.|'')*' | '[^']*'
                 | (?P<dollars> \$(?:[^\W\d]\w*)?\$ ) .*? (?P=dollars) )
    | "[^"]*" | `[^`]*` | \w[\w$]* | [().;]
    """,
    re.VERBOSE | re.DOTALL,
)
_WRITES = ("insert", "update", "delete", "merge", "replace")
_BEFORE_THE_TABLE = {
    *("into", "from", "only", "lateral", "or", "rollback", "abort", "replace", "fail", "ignore"),
    *("table", "index", "view", "trigger", "function", "procedure", "sequence", "schema", "type", "extension"),
    *("if", "not", "exists", "unique", "temp", "temporary", "unlogged", "virtual", "materialized", "concurrently"),
}
_TAKE_FROM_AS_AN_ARGUMENT = ("extract", "substring", "trim", "overlay")


def words_of(sql: str) -> list[str]:
    """Its keywords, names, brackets, dots and semicolons. What is not quoted is in lower case."""
    tokens = (found[0] for found in _TOKEN.finditer(sql) if not found["skipped"])
    return [token if token[0] in '"`' else token.lower() for token in tokens]


@lru_cache(maxsize=1024)
def action_of(sql: str) -> str:
    """A statement with no table, such as `COMMIT` or `SELECT 1`, has only its verb. A schema's name is left out."""
    words = words_of(sql)
    start = _main_verb(words)
    if start is None:
        return ""
    verb = words[start]
    if verb in ("select", "declare"):
        verb, table = "select", next(_sources(words), "")
    elif verb in (*_WRITES, "copy", "truncate", "lock", "call", "create", "alter", "drop", "refresh", "table"):
        after = (index for index in range(start + 1, len(words)) if words[index] not in _BEFORE_THE_TABLE)
        table = _name_at(words, next(after, len(words))) or next(_sources(words), "")
    else:
        table = ""
    return f"{verb.upper()} {table}".strip()


def _main_verb(words: list[str]) -> int | None:
    """After WITH, it is the first write if there is one."""
    first = next((index for index, word in enumerate(words) if word not in "(;"), None)
    if first is None or words[first] != "with":
        return first
    for index in range(first + 1, len(words) - 1):
        if words[index] in _WRITES and words[index - 1] in "()" and words[index + 1] != "(":
            return index
    return words.index("select") if "select" in words else first


def _sources(words: list[str]) -> Iterator[str]:
    """What it reads from."""
    calls: list[str] = []
    for index, word in enumerate(words):
        before = words[index - 1] if index else ""
        if word == "(":
            calls.append(before)
        elif word == ")":
            del calls[-1:]
        elif word == "from" and before != "distinct" and not (calls and calls[-1] in _TAKE_FROM_AS_AN_ARGUMENT):
            skipped = 2 if words[index + 1 : index + 2] in (["only"], ["lateral"]) else 1
            if name := _name_at(words, index + skipped):
                yield name


def _name_at(words: list[str], index: int) -> str:
    while words[index + 1 : index + 2] == ["."]:
        index += 2
    return words[index].strip('"`') if index < len(words) and words[index] not in "().;" else ""
