"""Writes steps and tables as Gherkin. Generated features, shrunk scenarios and steps to paste all come through here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

_LONGEST_NOUN = 50


@dataclass(frozen=True)
class Step:
    keyword: str
    """Given, When or Then."""
    text: str
    doc_string: str = ""
    table: Sequence[Sequence[str]] = ()


def step_lines(steps: Iterable[Step]) -> Iterator[str]:
    """A step with the keyword of the one before it begins with And."""
    previous = None
    for step in steps:
        yield f"{'And' if step.keyword == previous else step.keyword} {step.text}"
        previous = step.keyword
        if step.doc_string:
            yield from indented(['"""', *step.doc_string.split("\n"), '"""'])
        yield from indented(table_lines(step.table))


def table_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    """The rows, with their columns aligned."""
    escaped = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*escaped, strict=True)]
    return ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in escaped]


def one_line(text: str) -> str:
    return " ".join(text.split())


def as_noun(description: str, otherwise: str) -> str:
    """A whole sentence does not fit into a title, and behave would take `<this>` for a column."""
    text = one_line(description)
    fits = 0 < len(text) <= _LONGEST_NOUN and not text.endswith(".") and "<" not in text
    return text if fits else otherwise


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]
