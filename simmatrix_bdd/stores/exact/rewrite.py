"""Rewrites the arithmetic of a valid query as calls of the exact functions, and leaves the rest as it is."""

import re
from dataclasses import dataclass
from functools import lru_cache

from .tokens import SqlToken, split_at_commas, tokens_of, written

_KEYWORDS = re.compile(
    "SELECT|DISTINCT|ALL|FROM|WHERE|GROUP|HAVING|ORDER|BY|LIMIT|UNION|INTERSECT|EXCEPT|VALUES|AS|ON|USING|JOIN"
    "|AND|OR|NOT|IS|IN|BETWEEN|ESCAPE|WHEN|THEN|ELSE|ISNULL|NOTNULL"
)
_STARTS_OPERAND = re.compile(r"""[-+~(\w'"`\[]|\.\d|[^\x00-\x7f]""")
_ENDS_COLUMNS = ("FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "INTERSECT", "EXCEPT", ";")
_DECIMAL = re.compile(r"(\d+\.\d*|\.\d+|\d{19,})|(\d+\.?\d*|\.\d+)[eE][-+]?\d{1,2}")
_PRECEDENCE = (("&", "|", "<<", ">>"), ("+", "-"), ("*", "/", "%"), ("||", "->", "->>"))
_OPERATORS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "mod"}
_FUNCTIONS = ("abs", "round", "mod", "ceil", "ceiling", "floor", "trunc")
_ORDERINGS = ("<", "<=", ">", ">=")


@lru_cache(maxsize=256)
def exact_sql(sql: str, *, by_keys: bool) -> str:
    """With `by_keys`, whatever is ordered is ordered by `exact_key`, as wide numbers need."""
    return Rewriter(tokens_of(sql), by_keys).rest()


@dataclass
class Fragment:
    text: str
    source: list[SqlToken]
    is_operand: bool
    alias: str = ""

    @property
    def word(self) -> str:
        return "" if self.is_operand else self.text.upper()


class Rewriter:
    """Reads what stands between one pair of brackets: operands, and the words and signs between them."""

    def __init__(self, tokens: list[SqlToken], by_keys: bool) -> None:
        self._tokens, self._by_keys = tokens, by_keys
        self._at = 0

    def rest(self, end: str = "") -> str:
        parts: list[Fragment] = []
        while word := self._peek():
            start, last = self._at, parts[-1] if parts else None
            # After an operand, a word is a keyword or an alias. Anywhere else, `end` and `offset` can be columns.
            follows_operand = last is not None and (last.is_operand or last.word in ("ISNULL", "NOTNULL"))
            if follows_operand and word == end:
                break
            is_negated = last is not None and last.word == "NOT" and word in ("LIKE", "GLOB", "REGEXP", "MATCH")
            is_operand = not (follows_operand or is_negated or _KEYWORDS.fullmatch(word))
            is_operand = is_operand and bool(_STARTS_OPERAND.match(word))
            if is_operand and last and last.word == "IN":
                text = self._primary()
            else:
                text = self._operation() if is_operand else self._take()
            parts.append(Fragment(text, self._tokens[start : self._at], is_operand))
        if self._by_keys:
            _compare_by_keys(parts)
            _sort_by_keys(parts)
        _keep_column_names(parts)
        return " ".join(part.text + part.alias for part in parts)

    def _peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._tokens[at].word if at < len(self._tokens) else ""

    def _next(self) -> SqlToken:
        self._at += 1
        return self._tokens[self._at - 1]

    def _take(self) -> str:
        token = self._next()
        return f"({self._inner(token.inner)})" if token.text == "(" else token.text

    def _inner(self, tokens: list[SqlToken]) -> str:
        return Rewriter(tokens, self._by_keys).rest()

    def _operation(self, level: int = 0) -> str:
        if level == len(_PRECEDENCE):
            return self._signed()
        left = self._operation(level + 1)
        while self._peek() in _PRECEDENCE[level]:
            sign, right = self._take(), self._operation(level + 1)
            if sign in _OPERATORS:
                left = f"exact_{_OPERATORS[sign]}({left}, {right})"
            elif sign == "->>":
                left = _from_json(f"{left} ->> {right}", f"{left} -> {right}")
            else:
                left = f"{left} {sign} {right}"
        return left

    def _signed(self) -> str:
        if self._peek() in ("-", "+", "~"):
            sign, operand = self._take(), self._signed()
            return f"exact_negate({operand})" if sign == "-" and not operand.isdigit() else f"{sign} {operand}"
        text = self._primary()
        while self._peek() == "COLLATE":
            text += f" {self._take()} {self._take()}"
        return text

    def _primary(self) -> str:
        word, text = self._peek(), self._take()
        if word == "CASE":
            return f"CASE {self.rest('END')} {self._take()}"
        if _DECIMAL.fullmatch(text):
            return f"exact_literal('{text}')"
        while self._peek() == ".":
            text += self._take() + self._take()
        return self._call(text) if self._peek() == "(" and word != "(" else text

    def _call(self, spelled: str) -> str:
        name, tokens = spelled.lower().strip("`[]"), self._next().inner
        if name == "cast":
            return self._cast(tokens)
        if name == "exists":
            return f"EXISTS ({self._inner(tokens)})"
        choice = f"{tokens[0]} " if tokens and tokens[0].word in ("DISTINCT", "ALL") else ""
        arguments = [self._inner(argument) for argument in split_at_commas(tokens[1:] if choice else tokens)]
        listed, clauses = ", ".join(arguments), ""
        if self._peek() == "FILTER" and self._peek(1) == "(":
            clauses += f" {self._take()} {self._take()}"
        if has_window := self._peek() == "OVER" and self._peek(1) not in ("", ",", *_ENDS_COLUMNS):
            clauses += f" {self._take()} {self._take()}"
        if name in ("sum", "total", "avg"):
            call = f"exact_{name}({choice}{listed}){clauses}"
            if has_window:
                call = f"exact_list('{name}', group_concat(exact_spell({listed})){clauses})"
            return f"coalesce({call}, 0.0)" if name == "total" else call
        if name in ("min", "max") and self._by_keys:
            keys = ", ".join(f"exact_key({argument})" for argument in arguments)
            return f"exact_unkey({name}({keys}){clauses})"
        if name == "json_extract" and len(arguments) == 2:  # of two paths, it gives a list with the digits as written
            return _from_json(f"json_extract({listed})", f"substr(json_extract({listed}, {arguments[1]}), 2)")
        return f"exact_{name}({listed})" if name in _FUNCTIONS else f"{spelled}({choice}{listed}){clauses}"

    def _cast(self, tokens: list[SqlToken]) -> str:
        split = max(index for index, token in enumerate(tokens) if token.word == "AS")
        operand, kind = self._inner(tokens[:split]), written(tokens[split + 1 :])
        if re.search("INT|CHAR|CLOB|TEXT|BLOB", kind.upper()):
            return f"CAST({operand} AS {kind})"
        number = f"exact_{'real' if re.search('REAL|FLOA|DOUB', kind.upper()) else 'number'}({operand})"
        return number if self._by_keys else f"CAST({number} AS {kind})"


def _from_json(value: str, digits: str) -> str:
    return f"CASE typeof({value}) WHEN 'real' THEN exact_number({digits}) ELSE {value} END"


def _compare_by_keys(parts: list[Fragment]) -> None:
    words = [part.word for part in parts]
    keyed: set[int] = set()
    for at, word in enumerate(words):
        sides = []
        if word in _ORDERINGS:
            sides = [at - 1, at + 1]
        elif word == "BETWEEN" and words[at + 2 : at + 3] == ["AND"]:
            sides = [at - 2 if words[at - 1] == "NOT" else at - 1, at + 1, at + 3]
        if all(parts[side].is_operand and not _is_row(parts[side]) for side in sides):
            keyed.update(sides)
    for at in keyed:
        parts[at].text = f"exact_key({parts[at].text})"


def _is_row(part: Fragment) -> bool:
    """Such as `(a, b)`."""
    inner = part.source[0].inner
    return len(part.source) == 1 and len(split_at_commas(inner)) > 1 and inner[0].word not in ("SELECT", "WITH")


def _sort_by_keys(parts: list[Fragment]) -> None:
    words = [part.word for part in parts]
    if "ORDER" not in words or {"UNION", "INTERSECT", "EXCEPT", "RANGE"} & set(words):  # these take no function
        return
    named = {}
    for number, column in enumerate(_columns(parts), 1):
        if column[-1].text.endswith("*"):
            break
        if column[0].is_operand and [part.word for part in column[1:-1]] in ([], ["AS"]):
            named[str(number)] = column[0].text
            if len(column) > 1:
                named[column[-1].text.upper()] = column[0].text
    end = words.index("LIMIT") if "LIMIT" in words else len(words)
    for at in range(words.index("ORDER") + 2, end):
        term = named.get(parts[at].text.upper(), parts[at].text)
        stands_alone = words[at + 1 : at + 2] in ([], [","], [";"], ["ASC"], ["DESC"], ["NULLS"], ["LIMIT"], ["ROWS"])
        if words[at - 1] in ("BY", ",") and parts[at].is_operand and stands_alone and not term.isdigit():
            parts[at].text = f"exact_key({term})"


def _columns(parts: list[Fragment]) -> list[list[Fragment]]:
    """What each SELECT lists."""
    columns: list[list[Fragment]] = []
    is_inside = False
    for part in parts:
        if part.word == "SELECT" or (is_inside and part.word == ","):
            is_inside = True
            columns.append([])
        elif part.word in _ENDS_COLUMNS:
            is_inside = False
        elif is_inside and (columns[-1] or part.word not in ("DISTINCT", "ALL")):
            columns[-1].append(part)
    return columns


def _keep_column_names(parts: list[Fragment]) -> None:
    """SQLite names a column after its expression, as it was written."""
    for column in _columns(parts):
        has_alias = not column[-1].is_operand or (len(column) > 1 and column[-2].word == "AS")
        if not has_alias and any("exact_" in part.text and "(" in part.text for part in column):
            name = written([token for part in column for token in part.source])
            column[-1].alias = " AS `" + name.replace("`", "``") + "`"
