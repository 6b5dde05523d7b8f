"""No agent writes a line that reports an error."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ...errors import FleetFailure, Skip
from ...history.output.text import printable
from ...history.output.watched_lines import watch_for
from .view import View

_ERROR = r"""\b(ERROR|CRITICAL|FATAL|PANIC)\b|^Traceback |^panic:|(?i:\blevel["']?[:=] ?["']?(error|critical|fatal))"""


@dataclass(frozen=True)
class ErrorLines:
    pattern: re.Pattern[str]
    allow: re.Pattern[str] | None

    def lines_in(self, text: str) -> Iterator[str]:
        for line in re.sub(r"\x1b\[[0-9;]*m", "", text).splitlines():
            if self.pattern.search(line) and not (self.allow and self.allow.search(line)):
                yield line


class NoErrorsLogged:
    def __init__(self, pattern: str = _ERROR, allow: str | None = None) -> None:
        """Both are regular expressions. A line that matches `allow` is no error."""
        self._errors = ErrorLines(re.compile(pattern), re.compile(allow) if allow else None)
        watch_for(self._errors)

    def check(self, view: View) -> None:
        if not view.output:
            raise Skip("no agent ran")
        found = [
            f"{instance}: {printable(line)[:300]}"
            for instance, text in view.output.items()
            for line in self._errors.lines_in(text)
        ]
        if found:
            raise FleetFailure("\n".join([f"errors were logged ({len(found)}):", *found[:8]]))


VALIDATOR = NoErrorsLogged
