"""Infers when an agent has an effect: the simplest rule that fits all that was seen."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

_MOST_PARTNERS = 8

BySignal = dict[str, int]
"""A number for each signal that says anything about it."""


class Course(NamedTuple):
    """One agent in one trial: each input's channel, and how often the effect followed it."""

    signal: str
    steps: list[tuple[str, int]]


class Rule(NamedTuple):
    consumes: tuple[str, ...]
    kind: str = "each"
    """A trigger, `after` or `limit`."""
    numbers: tuple[tuple[str, int], ...] = ()
    """Of `after` and `limit`, by signal."""

    def firings(self, signal: str, channels: Sequence[str]) -> Iterator[bool]:
        """For each input, whether it triggers. Where a signal has no number, the first input stands for all."""
        number = dict(self.numbers).get(signal, 1)
        heard: list[str] = []
        for channel in channels:
            if channel not in self.consumes:
                yield False
                continue
            is_new = channel not in heard
            heard.append(channel)
            yield {
                "each": True,
                "any": len(heard) == 1,
                "all": is_new and len(set(heard)) == len(self.consumes),
                "after": len(heard) == number,
                "limit": len(heard) <= number,
            }[self.kind]


class Fit(NamedTuple):
    rule: Rule
    times: BySignal
    """How often the effect follows each time that the rule triggers."""


def times_under(rule: Rule, courses: Sequence[Course]) -> BySignal | None:
    """`None` if the rule does not fit."""
    times: BySignal = {}
    for signal, steps in courses:
        for fires, (_, count) in zip(rule.firings(signal, [channel for channel, _ in steps]), steps, strict=True):
            if count != (times.setdefault(signal, count) if fires else 0):
                return None
    return times


def fit(courses: Sequence[Course]) -> Fit | None:
    for rule in _rules(courses):
        if (times := times_under(rule, courses)) is not None:
            return Fit(rule, times)
    return None


def aligned(found: Fit, others: Iterable[Fit]) -> Fit:
    """Effects on different branches show one rule's number for different signals. This has them all."""
    rule, numbers = found.rule, dict(found.rule.numbers)
    for other in [other.rule for other in others if other.rule._replace(numbers=rule.numbers) == rule]:
        if all(numbers.get(signal, number) == number for signal, number in other.numbers):
            numbers.update(other.numbers)
    return Fit(rule._replace(numbers=tuple(sorted(numbers.items()))), found.times)


def in_total(courses: Sequence[Course]) -> Fit:
    """For what fits no rule: all of it at the last input. That is right while nothing is lost."""
    consumes = _causes(courses)
    totals = {signal: [count for channel, count in steps if channel in consumes] for signal, steps in courses[::-1]}
    numbers = tuple(sorted((signal, len(counts)) for signal, counts in totals.items() if counts))
    return Fit(Rule(consumes, "after", numbers), {signal: sum(counts) for signal, counts in totals.items() if counts})


def _causes(courses: Sequence[Course]) -> tuple[str, ...]:
    return tuple(sorted({channel for course in courses for channel, count in course.steps if count}))


def _rules(courses: Sequence[Course]) -> Iterator[Rule]:
    causes = _causes(courses)
    others = sorted({channel for course in courses for channel, _ in course.steps} - set(causes))
    sizes = range(len(others) + 1) if len(others) <= _MOST_PARTNERS else (0, 1, len(others))
    joins = [tuple(sorted((*causes, *more))) for size in sizes for more in combinations(others, size)]
    yield Rule(causes)
    if len(causes) > 1:
        yield Rule(causes, "any")
    yield from (Rule(consumes, "all") for consumes in joins if len(consumes) > 1)
    yield Rule(causes, "limit", _last_effects(courses, causes))
    yield from (Rule(consumes, "after", _last_effects(courses, consumes)) for consumes in joins)


def _last_effects(courses: Sequence[Course], consumes: tuple[str, ...]) -> tuple[tuple[str, int], ...]:
    """For each signal, the number of the last input that had the effect."""
    last: BySignal = {}
    for signal, steps in courses:
        counts = [count for channel, count in steps if channel in consumes]
        for number, count in enumerate(counts, 1):
            if count:
                last[signal] = max(number, last.get(signal, 0))
    return tuple(sorted(last.items()))
