"""The search for conditions under which every case fails. Pure: sets of cases are the bits of integers.

From one failing case, a beam search joins conditions that hold for it until no passing case is left, and keeps the
conjunction that explains most. Enough conditions single out any case, so one counts only if chance would hardly
have produced it, or if a few short ones explain every failure.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import log
from operator import and_, or_

_BEAM, _LONGEST, _MOST_CAUSES, _MOST_MISSES = 16, 8, 12, 16
_SHORT, _FEW = 3, 3


@dataclass(frozen=True)
class Conjunction:
    terms: tuple[str, ...]
    where: int
    weak: bool = False
    """It fits, and chance could have made it fit."""


def members(where: int, indexes: Iterable[int]) -> Iterator[int]:
    data = where.to_bytes(where.bit_length() // 8 + 1, "little")
    return (i for i in indexes if i >> 3 < len(data) and data[i >> 3] >> (i & 7) & 1)


def find_conditions(conditions: Mapping[str, int], bad: int, good: int, order: Sequence[int]) -> list[Conjunction]:
    """Conjunctions that hold for no `good` case and together for as many `bad` as can be. `order` lists those."""
    if not good:
        return [Conjunction((), bad)] if bad else []
    strong: list[Conjunction] = []
    weak: list[Conjunction] = []
    left, tried, misses = bad, 0, 0
    while left & ~tried and len(strong) < _MOST_CAUSES and misses < _MOST_MISSES:
        seeds = list(members(left & ~tried, order))
        seed = seeds[int(misses * 0.618 % 1 * len(seeds))]  # after a miss, look somewhere else
        found = _around(seed, conditions, left, bad, good)
        if found and _beyond_chance(found, left, good, len(conditions)):
            strong.append(found)
            left &= ~found.where
            continue
        misses += 1
        tried |= 1 << seed
        if found and len(found.terms) <= _SHORT:
            weak.append(found)
            tried |= found.where
    weak = _without_needless(weak, left)
    if len(weak) <= _FEW and not left & ~union(weak):
        strong += [replace(each, weak=True) for each in weak]
    return sorted(_without_needless(strong, bad), key=lambda found: -found.where.bit_count())


def union(found: Iterable[Conjunction]) -> int:
    return reduce(or_, (each.where for each in found), 0)


def holds(conditions: Mapping[str, int], terms: Iterable[str], among: int) -> int:
    return reduce(and_, (conditions[term] for term in terms), among)


def in_common(conditions: Mapping[str, int], bad: int, good: int) -> Conjunction | None:
    """The one condition that all these failures share with the fewest passes, unless that may well be chance."""
    shared = [Conjunction((text,), where & (bad | good)) for text, where in conditions.items() if not bad & ~where]
    best = min(shared, key=lambda each: each.where.bit_count(), default=None)
    if best is None or not bad:
        return None
    share = best.where.bit_count() / (bad | good).bit_count()
    return best if share ** bad.bit_count() * len(conditions) < 0.05 else None


def _around(seed: int, conditions: Mapping[str, int], left: int, bad: int, good: int) -> Conjunction | None:
    usable = {text: where for text, where in conditions.items() if where >> seed & 1}
    if holds(usable, usable, good):
        return None
    base = log(left.bit_count() / (left | good).bit_count())
    beam: list[tuple[tuple[str, ...], int, int]] = [((), left, good)]
    best: tuple[str, ...] = ()
    most = 0
    for _ in range(_LONGEST):
        scored: dict[frozenset[str], tuple[float, tuple[str, ...]]] = {}
        for terms, failing, passing in beam:
            before = passing.bit_count()
            for text, where in usable.items():
                if (kept := (failing & where).bit_count()) <= most or (
                    passes := (passing & where).bit_count()
                ) == before:
                    continue
                if passes:
                    gain = kept * (log(kept / (kept + passes)) - base)
                    scored.setdefault(frozenset((*terms, text)), (gain, (*terms, text)))
                else:
                    best, most = (*terms, text), kept
        ranked = sorted(scored.values(), key=lambda entry: -entry[0])[:_BEAM]
        beam = [(terms, holds(usable, terms, left), holds(usable, terms, good)) for _, terms in ranked]
    return _plainest(best, usable, bad, good) if best else None


def _plainest(terms: tuple[str, ...], usable: Mapping[str, int], bad: int, good: int) -> Conjunction:
    """Drop each term that is not needed, and swap each for one that explains more, or as much in plainer words."""
    for term in reversed(terms):
        rest = tuple(other for other in terms if other != term)
        failing, passing = holds(usable, rest, bad), holds(usable, rest, good)
        if passing:
            covered = failing & usable[term]
            fitting = [text for text, where in usable.items() if not passing & where and not covered & ~where]
            rest += (max(fitting, key=lambda text: (failing & usable[text]).bit_count()),)
        terms = rest
    return Conjunction(tuple(text for text in usable if text in terms), holds(usable, terms, bad))


def _beyond_chance(found: Conjunction, left: int, good: int, choices: int) -> bool:
    surprise = (found.where & left).bit_count() * log((left | good).bit_count() / left.bit_count())
    return surprise > len(found.terms) * log(choices) + log(20)


def _without_needless(found: list[Conjunction], bad: int) -> list[Conjunction]:
    kept = list(found)
    for each in sorted(found, key=lambda each: (each.where.bit_count(), -len(each.terms))):
        if not each.where & bad & ~union(other for other in kept if other is not each):
            kept.remove(each)
    return kept
