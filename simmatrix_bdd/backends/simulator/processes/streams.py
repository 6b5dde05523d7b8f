"""stdout and stderr, and all else that leads to them. A stream that is kept writes to whoever has the turn."""

import faulthandler
import io
import os
import sys
from typing import Any

from ..patches.files import note_opening
from .turn_state import SUBSTITUTES, TurnState, current_process, substitute
from .virtual_process import VirtualProcess


class _Stream(io.IOBase):
    """What a text stream and the bytes beneath it have in common. Nobody can close it, because all share it."""

    def __init__(self, descriptor: int, name: str) -> None:
        self._descriptor, self.name = descriptor, name

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        process = current_process()
        return process.descriptors.stand_in_for(self._descriptor) if process else self._descriptor

    def close(self) -> None:
        pass


class _Bytes(_Stream, io.BufferedIOBase):
    mode = "wb"

    def write(self, data: Any) -> int:
        written = bytes(data)
        if process := current_process():
            process.write(written)
        return len(written)


class _Text(_Stream, io.TextIOBase):
    encoding, errors, mode, line_buffering = "utf-8", "backslashreplace", "w", True

    def __init__(self, descriptor: int, name: str) -> None:
        super().__init__(descriptor, name)
        self.buffer = _Bytes(descriptor, name)

    def write(self, text: str) -> int:
        self.buffer.write(str.encode(text, errors="backslashreplace"))
        return len(text)

    def detach(self) -> Any:
        return self.buffer

    def reconfigure(self, **options: Any) -> None:
        pass


STDOUT, STDERR = _Text(1, "<stdout>"), _Text(2, "<stderr>")


def _print_unraisable(report: Any) -> None:
    process = current_process()
    if process and process.ending is None and process.status is None:
        process.write(b"Exception ignored:\n")
        process.print_error(report.exc_value)


SUBSTITUTES.extend((sys, name, STDOUT) for name in ("stdout", "__stdout__"))
SUBSTITUTES.extend((sys, name, STDERR) for name in ("stderr", "__stderr__"))
SUBSTITUTES.append((sys, "unraisablehook", _print_unraisable))

# These set up the whole interpreter, and would outlast the instance and its descriptor.
for _name in ("enable", "disable", "register", "unregister", "dump_traceback_later", "cancel_dump_traceback_later"):
    substitute(faulthandler, _name)(lambda *args, **options: None)


@substitute(os, "write")
def _write(state: TurnState, process: VirtualProcess, original: Any, descriptor: int, data: Any, /) -> Any:
    return STDOUT.buffer.write(data) if process.descriptors.is_output(descriptor) else original(descriptor, data)


@substitute(os, "dup2")
def _dup2(state: TurnState, process: VirtualProcess, original: Any, fd: int, fd2: int, inheritable: bool = True) -> Any:
    return fd2 if process.descriptors.is_output(fd2) else original(fd, fd2, inheritable)


@substitute(os, "close")
def _close(state: TurnState, process: VirtualProcess, original: Any, fd: int) -> None:
    if fd not in (0, 1, 2):
        original(fd)


@substitute(io, "open", (sys.modules["builtins"], "open"))
def _open(state: TurnState, process: VirtualProcess, original: Any, file: Any, *args: Any, **options: Any) -> Any:
    """A file object closes its descriptor when it is collected, so it gets one of its own."""
    if isinstance(file, int) and process.descriptors.is_output(file):
        file = process.descriptors.stand_in_for(2)
        closes = args[5] if len(args) > 5 else options.get("closefd", True)
        file = os.dup(file) if closes else file
    note_opening(process, file, args[0] if args else options.get("mode", "r"))
    return original(file, *args, **options)
