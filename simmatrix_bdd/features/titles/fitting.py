"""Chooses the titles of scenarios and of their Examples: the wording that says most, among those that are short."""

from collections.abc import Sequence

MOST_WORDS = 16


def shared(wordings: Sequence[Sequence[str]]) -> list[str]:
    """Those that are true of every case."""
    return [wording for wording in wordings[0] if all(wording in each for each in wordings)]


def fits(*parts: str) -> bool:
    return len(" ".join(parts).split()) <= MOST_WORDS


def best_title(openings: Sequence[str], endings: Sequence[str], between: str = ", ") -> str:
    """Both come in order of preference. The last opening is used however long it is."""
    whole = (f"{opening}{between}{ending}" for opening in openings for ending in endings)
    return next(filter(fits, [*whole, *openings]), openings[-1])
