"""A file of SQL for PostgreSQL, cut into statements where psql would cut it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""
      (?P<blank> \s+ | --[^\n]* )
    | (?P<comment> /\* )
    | (?P<backslash> \\[^\n]* )
    | [eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*"
    | (?P<dollars> \$(?:[^\W\d]\w*)?\$ ) .*? (?P=dollars)
    | (?P<word> \w[\w$]* )
    | .
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_COPY_ROWS = re.compile(r"[^\n]*\n(.*?)^\\\.\r?$", re.DOTALL | re.MULTILINE)
_HARMLESS = ("\\restrict", "\\unrestrict")


class ScriptError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"{cause} (line {line})")


@dataclass(frozen=True)
class Statement:
    line: int
    sql: str
    words: str
    """Its keywords and plain names in upper case, without what is quoted or a comment."""
    rows: str | None = None
    """What follows a COPY ... FROM stdin."""


def statements(script: str) -> Iterator[Statement]:
    position, line = 0, 1
    while first := _next_token(script, position):
        line += script.count("\n", position, first.start())
        if first["backslash"]:
            if (command := first[0].split()[0]) not in _HARMLESS:
                raise ScriptError(line, f"{command} is a command of psql, not SQL; run psql in database.setup")
            position = first.end()
            continue
        end, words = _read_statement(script, first.start())
        position, rows = end, None
        if re.match(r"COPY .*FROM STDIN\b", words):
            if not (data := _COPY_ROWS.match(script, end)):
                raise ScriptError(line, "the rows of this COPY do not end with a line \\.")
            position, rows = data.end(), data[1]
        yield Statement(line, script[first.start() : end], words, rows)
        line += script.count("\n", first.start(), position)


def starts_of(sql: str) -> list[int]:
    """Where each statement of a query begins. As for the server, an empty one does not count."""
    starts, position = [], 0
    with suppress(ScriptError):  # the server will run none of it
        while first := _next_token(sql, position):
            if first[0] != ";":
                starts.append(first.start())
            position, _ = _read_statement(sql, first.start())
    return starts


def _next_token(script: str, position: int) -> re.Match[str] | None:
    while (token := _TOKEN.match(script, position)) and (token["blank"] or token["comment"]):
        position = token.end() if token["blank"] else _comment_end(script, position)
    return token


def _comment_end(script: str, start: int) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(script, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    raise ScriptError(script.count("\n", 0, start) + 1, "this comment does not end")


def _read_statement(script: str, position: int) -> tuple[int, str]:
    """Where it ends, and its words. A semicolon ends nothing in brackets, or between BEGIN ATOMIC and its END."""
    words: list[str] = []
    brackets = blocks = 0
    while token := _next_token(script, position):
        position, text = token.end(), token[0].upper()
        if text == ";" and brackets <= 0 and not blocks:
            break
        brackets += (text == "(") - (text == ")")
        if token["word"]:
            words.append(text)
        if words[-2:] == ["BEGIN", "ATOMIC"] and text == "ATOMIC":
            blocks += 1
        elif blocks:
            blocks += (text == "CASE") - (text == "END")
    return position, " ".join(words)
