"""How far a run is: a bar on a terminal, and a plain line now and then anywhere else."""

import sys
import time
from collections import Counter
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from ..report.results import Result, went_wrong

_LINE_EVERY, _FAILURES_NAMED = 15.0, 5


class Bar:
    def __init__(self, *, is_live: bool = True) -> None:
        """A bar that is drawn again and again would wipe out a debugger's prompt."""
        self._said = time.monotonic()
        self._console = Console(
            force_terminal=is_live and sys.stdout.isatty(), markup=False, highlight=False, emoji=False
        )
        columns = BarColumn(bar_width=24), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=self._console, transient=True, refresh_per_second=4)
        self._task = self._bar.add_task("starting", total=1)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True)

    def show(self, share: float, status: str) -> None:
        if self._console.is_terminal:
            self._bar.update(self._task, completed=share, description=status)
        elif time.monotonic() - self._said >= _LINE_EVERY:
            self._said = time.monotonic()
            print(status, flush=True)


class Meter(Bar):
    def __init__(self, total: int, done: int, *, is_live: bool = True) -> None:
        super().__init__(is_live=is_live)
        self._total, self._done, self._before = total, done, done
        self._began = time.monotonic()
        self._wrong: Counter[str] = Counter()

    def advance(self, results: list[Result]) -> None:
        self._done += 1
        for result in filter(went_wrong, results):
            self._wrong[result["outcome"]] += 1
            if self._wrong.total() <= _FAILURES_NAMED:
                name = ": validator ".join(filter(None, [result.get("scenario"), result["name"]]))
                self.say(f"{result['outcome']}: {name}")
        self.show(self._done / max(1, self._total), self._status())

    def _status(self) -> str:
        left = (time.monotonic() - self._began) / (self._done - self._before) * max(0, self._total - self._done)
        wrong = "".join(f", {count:,} {outcome}" for outcome, count in sorted(self._wrong.items()))
        time_left = timedelta(seconds=round(left)) if left < 3e9 else "over a century"
        return f"{self._done:,} of {self._total:,}{wrong}, {time_left} left"
