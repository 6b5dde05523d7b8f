"""SQLite's SQL as tokens, nested by its brackets.

sqlglot is not used here: what it writes back is not always what it read. It turns `json_extract` into `->`, for one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""(?P<gap>(?:\s|--[^\n]*|/\*.*?(?:\*/|\Z))*)
    (?P<text>[xX]?'(?:[^']|'')*'|`(?:[^`]|``)*`|"(?:[^"]|"")*"|\[[^\]]*\]
    |0[xX][0-9a-fA-F_]+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][-+]?\d+)?
    |(?:[\w$]|[^\x00-\x7f])+|->>|->|\|\||<<|>>|<=|>=|<>|!=|==|.|\Z)""",
    re.VERBOSE | re.DOTALL,
)


@dataclass
class SqlToken:
    text: str
    gap: str = " "
    """The space and the comments before it."""
    inner: list["SqlToken"] = field(default_factory=list)
    """Of an opening bracket: what stands before the closing one."""

    @property
    def word(self) -> str:
        return self.text.upper()

    def __str__(self) -> str:
        return f"({written(self.inner)})" if self.text == "(" else self.text


def tokens_of(sql: str) -> list[SqlToken]:
    """The brackets have to match."""
    return _nested(SqlToken(found["text"], found["gap"]) for found in _TOKEN.finditer(sql) if found["text"])


def _nested(flat: Iterator[SqlToken]) -> list[SqlToken]:
    tokens = []
    for token in flat:
        if token.text == ")":
            break
        if token.text == "(":
            token.inner = _nested(flat)
        tokens.append(token)
    return tokens


def written(tokens: list[SqlToken]) -> str:
    return "".join(f"{token.gap if index else ''}{token}" for index, token in enumerate(tokens))


def split_at_commas(tokens: list[SqlToken]) -> list[list[SqlToken]]:
    parts: list[list[SqlToken]] = [[]]
    for token in tokens:
        if token.text == ",":
            parts.append([])
        else:
            parts[-1].append(token)
    return parts
