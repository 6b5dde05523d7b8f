"""Keeps what an instance writes to stdout and stderr, within a bound."""

import threading

from .watched_lines import WatchedLines

KEPT_BYTES = 1024 * 1024
"""Of each start, this much of the beginning is kept, and this much of the end. Between them stand the watched lines."""

LEFT_OUT = "[simmatrix left out"
_LONGEST_LINE = 4096


class Output:
    """The output of one start. Any thread may write."""

    def __init__(self) -> None:
        self.size = 0
        """How many bytes were written, kept or not."""
        self._head = bytearray()
        self._tail = bytearray()
        self._watched: WatchedLines | None = None
        self._text: str | None = ""
        self._lock = threading.RLock()

    def write(self, data: bytes) -> None:
        if not data:
            return
        with self._lock:
            self._text = None
            self.size += len(data)
            if self.size > 2 * KEPT_BYTES:
                self._watch(data)
            room = KEPT_BYTES - len(self._head)
            self._head += data[:room]
            self._tail += data[room:][-KEPT_BYTES:]
            del self._tail[:-KEPT_BYTES]

    def _watch(self, data: bytes) -> None:
        if self._watched is None:
            self._watched = WatchedLines()
            self._watched.read(bytes(self._head + self._tail))
        self._watched.read(data)

    def text(self) -> str:
        with self._lock:
            if self._text is None:
                self._text = self._kept().decode(errors="replace")
            return self._text

    def _kept(self) -> bytearray:
        if self.size == len(self._head) + len(self._tail):
            return self._head + self._tail
        # Half a line could match a pattern that the whole line does not.
        head_end = self._head.rfind(b"\n", -_LONGEST_LINE) + 1
        tail_start = self._tail.find(b"\n", 0, _LONGEST_LINE) + 1
        head, tail = self._head[: head_end or None], self._tail[tail_start:]
        gap = f"{LEFT_OUT} {self.size - len(head) - len(tail)} bytes of output]\n".encode()
        watched = [f"{line}\n".encode() for line in self._watched.lines] if self._watched else []
        gap += b"".join(line for line in watched if not _has_line(head, line) and not _has_line(tail, line))
        return head + (gap if head_end else b"\n" + gap) + tail


def _has_line(text: bytearray, line: bytes) -> bool:
    return text.startswith(line) or b"\n" + line in text


class Outputs:
    """The output of a case's instances, start by start."""

    def __init__(self) -> None:
        self._starts: dict[str, list[Output]] = {}

    def begin(self, instance: str) -> Output:
        output = Output()
        self._starts.setdefault(instance, []).append(output)
        return output

    def whole(self, instance: str) -> str:
        return "".join([output.text() for output in self._starts.get(instance, ())])

    def latest(self, instance: str) -> str:
        return self._starts[instance][-1].text() if instance in self._starts else ""
