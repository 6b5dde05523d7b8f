"""How far a run is: a bar on a terminal, and a plain line now and then anywhere else."""

import sys
import time
from collections import Counter
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from ..report.results import Result, went_wrong

_LINE_EVERY, _FAILURES_NAMED = 15.0, 5


class Meter:
    def __init__(self, total: int, done: int) -> None:
        self._total, self._done, self._before = total, done, done
        self._began = self._said = time.monotonic()
        self._wrong: Counter[str] = Counter()
        self._console = Console(force_terminal=sys.stdout.isatty(), markup=False, highlight=False, emoji=False)
        columns = BarColumn(bar_width=24), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=self._console, transient=True, refresh_per_second=4)
        self._task = self._bar.add_task("starting", total=1)

    def __enter__(self) -> "Meter":
        if self._console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def advance(self, results: list[Result]) -> None:
        self._done += 1
        for result in filter(went_wrong, results):
            self._wrong[result["outcome"]] += 1
            if self._wrong.total() <= _FAILURES_NAMED:
                name = ": validator ".join(filter(None, [result.get("scenario"), result["name"]]))
                self._console.print(f"{result['outcome']}: {name}", soft_wrap=True)
        if self._console.is_terminal:
            self._bar.update(self._task, completed=self._done / self._total, description=self._status())
        elif time.monotonic() - self._said >= _LINE_EVERY:
            self._said = time.monotonic()
            print(self._status(), flush=True)

    def _status(self) -> str:
        left = (time.monotonic() - self._began) / (self._done - self._before) * max(0, self._total - self._done)
        wrong = "".join(f", {count:,} {outcome}" for outcome, count in sorted(self._wrong.items()))
        time_left = timedelta(seconds=round(left)) if left < 3e9 else "over a century"
        return f"{self._done:,} of {self._total:,}{wrong}, {time_left} left"
