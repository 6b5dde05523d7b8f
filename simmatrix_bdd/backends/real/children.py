"""Starts and ends programs on this machine, each in a process group of its own.

A program's output goes to a named pipe, which all its descendants inherit. While that has a writer, something of the
group is alive, so the group's number cannot have passed to a stranger. That is what makes it safe to kill by number.
"""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Protocol

from ...errors import CannotTell
from ...history.output.capture import Output
from .log_pipe import LogPipe, has_writer

CASE_VARIABLE = "SIMMATRIX_CASE"
"""Holds the case's folder. It marks the descendants of an agent that have left its process group."""


class Process(Protocol):
    pid: int

    def poll(self) -> int | None: ...

    def wait(self) -> int: ...


Forking = Callable[[int], Process | None]
"""Given the pipe for its output, makes the process without running the command, if it can."""


class Child:
    """A program that can be started again after it ended."""

    def __init__(self, name: str, folder: Path) -> None:
        self._name = name
        self._folder = folder
        self._starts = 0
        self._log: LogPipe | None = None
        self._process: Process | None = None
        self.is_forked = False
        self._asked_to_end = False

    def start(
        self,
        command: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        output: Output,
        stdin: IO[bytes] | None = None,
        forking: Forking | None = None,
    ) -> int:
        self.close()
        self._starts += 1
        log = self._folder / f"{self._name}.{self._starts}.log"
        self._log = LogPipe(log, output)
        writer = self._log.writer
        try:
            forked = forking(writer) if forking else None
            self.is_forked = forked is not None
            self._process = forked or subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=stdin or subprocess.DEVNULL,
                stdout=writer,
                stderr=writer,
                process_group=0,
            )
        except (OSError, ValueError) as error:
            self._process = None
            raise CannotTell(f'{self._name} cannot be started with "{command[0]}": {error}') from None
        finally:
            os.close(writer)
        log.with_suffix(".group").write_text(str(self._process.pid))
        return self._process.pid

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    def signal(self, number: int) -> None:
        if self._process and (self._process.poll() is None or self.catch_up()):
            _signal_group(self._process.pid, number)

    def terminate(self) -> None:
        self._asked_to_end = True
        self.signal(signal.SIGTERM)

    def kill(self) -> None:
        self._asked_to_end = True
        self.signal(signal.SIGKILL)

    def pause(self) -> None:
        self.signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.signal(signal.SIGCONT)

    def status(self) -> int | None:
        status = self._process.poll() if self._process else None
        # A wrapper script dies of SIGTERM at once, while the agent under it is still finishing its work.
        if self._process and self._asked_to_end and self.catch_up() and _signal_group(self._process.pid, 0):
            return None
        return status

    def catch_up(self) -> bool:
        """Take in its output so far, and say whether it or a descendant can still write."""
        return self._log is not None and self._log.catch_up()

    def close(self) -> None:
        if self._process:
            self.kill()
            self._process.wait()
            self.catch_up()
            self._asked_to_end = False


def kill_recorded(folder: Path) -> list[int]:
    """Kill the groups that were started under a run's folder and are still alive."""
    killed = {}
    for record in folder.glob("*/logs/*.group"):
        log, group = record.with_suffix(".log"), record.read_text()
        if group.isdigit() and has_writer(log) and _signal_group(int(group), signal.SIGKILL):
            killed[int(group)] = log
    deadline = time.monotonic() + 5
    while any(map(has_writer, killed.values())) and time.monotonic() < deadline:
        time.sleep(0.005)
    return list(killed)


def kill_strays(folder: Path) -> list[int]:
    """Kill what descends from the agents of that case or run, where /proc shows it."""
    marks, killed = [os.fsencode(f"\0{CASE_VARIABLE}={folder}{end}") for end in "\0/"], []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            variables = b"\0" + (process / "environ").read_bytes()
            if any(mark in variables for mark in marks):
                os.kill(pid := int(process.name), signal.SIGKILL)
                killed.append(pid)
    return killed


def _signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True
