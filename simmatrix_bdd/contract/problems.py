"""Mistakes in a contract, and the error that lists them all."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from ..masking import mask

Where = tuple[str | int, ...]


def dotted(where: Where) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in where).removeprefix(".")


@dataclass(frozen=True)
class Problem:
    where: Where
    message: str
    line: int | None = None
    missing: str | None = None
    """The key, somewhere else in the contract, for lack of which this is a problem."""

    def describe(self, file: Path) -> str:
        place = str(file) if self.line is None else f"{file}:{self.line}"
        key = dotted(self.where)
        return f"{place}: {key}: {self.message}" if key else f"{place}: {self.message}"


class ContractError(Exception):
    """The contract cannot be used. `problems` has every mistake, in the order of the file."""

    def __init__(self, file: Path, problems: Iterable[Problem]) -> None:
        self.problems = sorted(dict.fromkeys(problems), key=lambda problem: problem.line or 0)
        super().__init__(mask("\n".join(problem.describe(file) for problem in self.problems)))


def closest(word: str, known: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(word, list(known), n=1)), None)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown word: the nearest known one, or else all of them."""
    choices = list(dict.fromkeys(known))
    if guess := closest(word, choices):
        return f'did you mean "{guess}"?'
    return f"wanted one of: {', '.join(choices)}" if choices else "none is declared"
