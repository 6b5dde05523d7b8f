"""Tracebacks in an agent's output. An agent that logs one and carries on fails no check by that alone."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from .own_frames import PYTHON_FRAME, PYTHON_TRACEBACK, is_own, with_real_lines
from .text import printable

_CHAINED = ("The above exception was the direct cause", "During handling of the above exception")
_PYTHON_ERROR = re.compile(r"[A-Za-z_][\w.<>]*(: |$)")
_MARGIN = re.compile(r"\s*\| ")  # of an exception group
_OTHER_FRAME = re.compile(r"\s+at \S|goroutine \d+ \[")
_OTHER_ERROR = re.compile(r"(Error|Exception)\b|^panic: ")
_WIDEST = 200


class Traceback(NamedTuple):
    error: str
    frames: list[str]
    """The deepest of the agent's own code, or else the innermost, in a line or two."""

    @property
    def kind(self) -> str:
        """The same for every occurrence of one defect, whatever ids its message has."""
        return " ".join([*re.findall(r"[\w.]*(?:Error|Exception)\b", self.error)[:1], *self.frames[:1]])


def tracebacks_in(output: str) -> Iterator[Traceback]:
    """Python's, also inside a line of JSON, and those of JavaScript, the JVM, .NET and Go."""
    lines = [_shortened(line) for line in with_real_lines(output).splitlines() if line.strip()]
    for index, line in enumerate(lines):
        previous = lines[index - 1] if index else ""
        if line == PYTHON_TRACEBACK:
            found, is_chained = _rest_of_python(lines, index + 1)
            if not is_chained or any(map(is_own, found.frames[:1])):  # else the next tells where the agent was
                yield found
        elif _OTHER_FRAME.match(line) and _OTHER_ERROR.search(previous) and not _OTHER_FRAME.match(previous):
            stack = takewhile(_OTHER_FRAME.match, _following(lines, index))
            yield Traceback(previous.strip(), [next(filter(is_own, stack), line).strip()])


def repeated_traceback(output: str, at_least: int) -> Traceback | None:
    """One of the commonest kind, if there are so many."""
    found = list(tracebacks_in(output))
    kinds = Counter(each.kind for each in found)
    return next((each for each in found if kinds[each.kind] >= max(at_least, *kinds.values())), None)


def _shortened(line: str) -> str:
    return PYTHON_TRACEBACK if PYTHON_TRACEBACK in line else printable(line)[:_WIDEST].rstrip()


def _following(lines: list[str], start: int) -> Iterator[str]:
    """Up to the next traceback of Python's."""
    rest = (lines[index] for index in range(start, len(lines)))
    return takewhile(lambda line: line != PYTHON_TRACEBACK, rest)


def _rest_of_python(lines: list[str], start: int) -> tuple[Traceback, bool]:
    """And whether it led to another exception."""
    rest = (line[margin.end() :] if (margin := _MARGIN.match(line)) else line for line in _following(lines, start))
    frames: list[list[str]] = []
    error = "its end is missing"
    for line in rest:
        if _PYTHON_ERROR.match(line):
            error = line
            break
        if PYTHON_FRAME.search(line):
            frames.append([line.strip()])
        elif frames:
            frames[-1].append(line.strip())
    own = [frame for frame in frames if is_own(frame[0])]
    deepest = (own or frames or [[]])[-1]
    return Traceback(error, deepest[:2]), any(line.startswith(_CHAINED) for line in rest)
