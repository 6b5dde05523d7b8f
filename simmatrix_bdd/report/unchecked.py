"""What a run did not check, or only noticed. Plain behave, the summary and the report all say it from here."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypedDict

from ..faults.troubles.idle import TOO_LONG
from ..plurals import counted
from .values import RunValues

HEADING = "Not checked, or worth knowing"
_MOST_NOTES, _MOST_TRACEBACKS = 6, 3


class LoggedTraceback(TypedDict):
    agent: str
    kind: str
    error: str
    frames: list[str]
    after_fault: bool


@dataclass(frozen=True)
class Item:
    text: str
    details: tuple[str, ...] = ()


class Unchecked:
    def __init__(self, gaps: Iterable[str], sometimes: Iterable[str], *, is_whole: bool) -> None:
        """`gaps` follow from the contract, and so do the promises under `sometimes`. A whole run selects everything."""
        self._gaps, self._sometimes, self._is_whole = list(gaps), list(sometimes), is_whole
        self.values = RunValues()
        self.spared: dict[int, str] = {}
        """By position, the scenarios that were red only on a starved machine."""
        self._notes: Counter[str] = Counter()
        self._tracebacks: dict[tuple[str, str], LoggedTraceback] = {}
        self._times: Counter[tuple[str, str]] = Counter()

    def add(self, notes: Iterable[str], tracebacks: Iterable[LoggedTraceback], skipped_for: str | None) -> None:
        """Of one scenario."""
        self._notes.update(notes)
        if skipped_for:
            self._notes[f"skipped: {skipped_for}"] += 1
        for traceback in tracebacks:
            key = traceback["agent"], traceback["kind"]
            self._times[key] += 1
            if key not in self._tracebacks or self._tracebacks[key]["after_fault"]:
                self._tracebacks[key] = traceback

    def never_reached(self) -> list[str]:
        """Why the run fails. Where it has left scenarios out, that is only a note."""
        return [f'The promise "{each}" had no row in any scenario.' for each in self._unreached() if self._must_reach()]

    def _unreached(self) -> list[str]:
        return [sentence for sentence in self._sometimes if sentence not in self.values.reached]

    def _must_reach(self) -> bool:
        return self._is_whole and not any(TOO_LONG in note for note in self._notes)

    def items(self, room: int = 1) -> Iterator[Item]:
        """A few of each sort, `room` times as many where there is space, and then how many were left out."""
        if self.spared:
            names = tuple(self.spared.values())[: _MOST_TRACEBACKS * room]
            scenarios = counted(len(self.spared), "scenario")
            yield Item(
                f"{scenarios} ran out of time while the machine was starved, and passed when run again alone:", names
            )
        yield from map(Item, [*self._gaps, *self.values.unchecked()])
        for sentence in () if self._must_reach() else self._unreached():
            yield Item(f'the promise "{sentence}" was not reached in the scenarios that ran')
        notes = self._notes.most_common(_MOST_NOTES * room)
        yield from (Item(f"{note} ({counted(times, 'scenario')})") for note, times in notes)
        ranked = sorted(self._tracebacks, key=lambda key: (self._tracebacks[key]["after_fault"], -self._times[key]))
        shown = ranked[: _MOST_TRACEBACKS * room]
        for key in shown:
            found = self._tracebacks[key]
            when = " after a fault" if found["after_fault"] else ""
            scenarios = counted(self._times[key], "scenario")
            text = f"{found['agent']} logged a traceback{when}, in {scenarios} that passed:"
            yield Item(text, (*found["frames"], found["error"]))
        if more := len(self._notes) - len(notes) + len(ranked) - len(shown):
            yield Item(f"and {more:,} more")

    def lines(self) -> Iterator[str]:
        if items := list(self.items()):
            yield f"{HEADING}:"
        for item in items:
            yield f"  {item.text}"
            yield from (f"    {detail}" for detail in item.details)
