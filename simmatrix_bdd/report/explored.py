"""What an exploration has done, beside its findings. It is kept in run.json."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..plurals import counted, first_few

_MOST_REASONS, _MOST_SHOWN, _MOST_NAMED = 50, 3, 12


@dataclass
class Explored:
    seeds: list[int] = field(default_factory=list)
    scenarios: int = 0
    passed: int = 0
    troubled: int = 0
    no_verdict: dict[str, int] = field(default_factory=dict)
    """By reason."""
    reached: set[str] = field(default_factory=set)
    """The promises under `sometimes`."""
    unsent: set[str] = field(default_factory=set)
    """The signals that no scenario could send."""
    unsendable: dict[str, str] = field(default_factory=dict)
    """Why one could not be sent, although the signals before it were accepted."""
    refusals: dict[str, str] = field(default_factory=dict)
    """Those that `may_refuse` lacks, each with its shortest example."""
    blocks: dict[str, bool] = field(default_factory=dict)
    """In-process: the agents' own functions and `except` blocks, each with whether it has run."""
    notes: set[str] = field(default_factory=set)

    def count_no_verdict(self, reason: str, times: int = 1) -> None:
        if reason not in self.no_verdict and len(self.no_verdict) >= _MOST_REASONS:
            reason = "other reasons"
        self.no_verdict[reason] = self.no_verdict.get(reason, 0) + times

    def note_refusal(self, refusal: str, example: str) -> None:
        self.refusals[refusal] = min(self.refusals.get(refusal, example), example, key=lambda text: (len(text), text))

    def problems(self) -> list[str]:
        return [
            f"No scenario could send {self.unsendable[name]}" for name in sorted(self.unsent & set(self.unsendable))
        ]

    def add(self, other: "Explored") -> None:
        self.unsent = self.unsent & other.unsent if self.scenarios and other.scenarios else self.unsent | other.unsent
        self.seeds += other.seeds
        self.scenarios += other.scenarios
        self.passed += other.passed
        self.troubled += other.troubled
        for reason, times in other.no_verdict.items():
            self.count_no_verdict(reason, times)
        for refusal, example in other.refusals.items():
            self.note_refusal(refusal, example)
        self.unsendable |= other.unsendable
        self.reached |= other.reached
        self.blocks |= {block: has_run or self.blocks.get(block, False) for block, has_run in other.blocks.items()}
        self.notes |= other.notes

    def tally(self, findings: int) -> str:
        failed = self.scenarios - self.passed - sum(self.no_verdict.values())
        parts = {"passed": self.passed, "failed": failed, "with no verdict": sum(self.no_verdict.values())}
        counts = ", ".join(f"{count:,} {word}" for word, count in parts.items() if count)
        drawn = f"{self.scenarios:,} drawn, {self.troubled:,} with troubles or overlaps"
        return "; ".join(filter(None, [drawn, counts, counted(findings, "finding")]))

    def gaps(self) -> Iterator[str]:
        if self.unsent:
            yield f"these signals were never sent: {first_few(sorted(self.unsent))}"
        for noun, is_except in (("except blocks", True), ("functions", False)):
            own = [block for block in self.blocks if (" except" in block) == is_except]
            if missed := sorted(block for block in own if not self.blocks[block]):
                yield f"of the agents' {len(own)} {noun}, these never ran: {first_few(missed, _MOST_NAMED)}"
        for refusal, example in sorted(self.refusals.items()):
            yield f"{refusal}, which may_refuse lacks. Is that right? It happens at the end of: {example}"
        yield from sorted(self.notes)
        for reason, times in Counter(self.no_verdict).most_common(_MOST_SHOWN):
            yield f"{counted(times, 'scenario')} had no verdict: {reason}"
