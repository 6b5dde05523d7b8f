"""The lines that a check looks for in an output, saved from the middle of one that is too long to keep."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

_MOST_LINES = 8
_LONGEST_LINE, _OVERLAP = 65_536, 4096


class LineFinder(Protocol):
    """Those that look for the same are equal."""

    def lines_in(self, text: str) -> Iterator[str]: ...


@dataclass(frozen=True)
class ReadyLines:
    pattern: str

    def lines_in(self, text: str) -> Iterator[str]:
        for found in re.finditer(self.pattern, text, re.MULTILINE):
            start = text.rfind("\n", 0, found.start()) + 1
            yield text[start : found.end()] + text[found.end() :].partition("\n")[0]


_finders: set[LineFinder] = set()


def watch_for(finder: LineFinder) -> None:
    """From now on, in every output of this process."""
    _finders.add(finder)


class WatchedLines:
    """Reads one output as it comes, and keeps the first few lines for each finder."""

    def __init__(self) -> None:
        self._found: dict[LineFinder, list[str]] = {}
        self._unfinished = b""

    @property
    def lines(self) -> list[str]:
        return list(dict.fromkeys(line for lines in self._found.values() for line in lines))

    def read(self, data: bytes) -> None:
        if not _finders:
            return
        whole, _, self._unfinished = (self._unfinished + data).rpartition(b"\n")
        if whole:
            self._search(whole + b"\n")
        if len(self._unfinished) > _LONGEST_LINE:
            self._search(self._unfinished)
            self._unfinished = self._unfinished[-_OVERLAP:]

    def _search(self, data: bytes) -> None:
        text = data.decode(errors="replace")
        for finder in tuple(_finders):
            found = self._found.setdefault(finder, [])
            found += islice(finder.lines_in(text), _MOST_LINES - len(found))
