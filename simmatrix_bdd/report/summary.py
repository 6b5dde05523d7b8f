"""Findings in words."""

from collections.abc import Iterator

from .findings import Findings


def summary(findings: Findings) -> Iterator[str]:
    yield ", ".join(f"{count:,} {outcome}" for outcome, count in findings.counts.items())
    yield from (text for _, text in findings.on_the_whole)
