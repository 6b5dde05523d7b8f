"""How each start of a Python agent is made: fresh while its imports are noted, then forked, or plainly fresh.

The notes and the interpreters' sockets lie in one folder, which the workers of a run share.
"""

import fcntl
import hashlib
import marshal
import os
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from ....errors import CannotTell
from ...cleanup import RunFolder
from ..children import CASE_VARIABLE, Forking
from .commands import PythonCommand, library_folders, python_command
from .forked import fork_from
from .simmatrix_start.serving import PADDING

SWITCH = "SIMMATRIX_WARM"
_LIFELINE = "lifeline"
_READ_BY_THE_INTERPRETER = ("PYTHON", "LD_", "LC_", "LANG", "TZ")
_MOST_NEW_SERVERS = 2
"""In one case, from which their imports take CPU."""
_PATIENCE, _LOOK_AGAIN = 10.0, 0.02


def is_switched_on() -> bool:
    if (value := os.environ.get(SWITCH) or "yes") not in ("yes", "no"):
        raise CannotTell(f'{SWITCH} is "{value}"; wanted yes or no')
    return value == "yes" and sys.platform == "linux"  # macOS's own libraries do not bear a fork


def make_warm_folder(run: RunFolder) -> Path:
    """Its interpreters end when that run does, however it ends."""
    folder = run.folder / "warm"
    folder.mkdir()
    os.mkfifo(folder / _LIFELINE, 0o600)
    run.undo.callback(os.close, os.open(folder / _LIFELINE, os.O_RDWR))
    return folder


@dataclass(frozen=True)
class AgentStart:
    instance: str
    agent: str
    command: Sequence[str]
    folder: Path
    env: Mapping[str, str]
    varying: Collection[str]
    """The variables whose values are those of one case or one instance."""

    @cached_property
    def own_variables(self) -> dict[str, str]:
        keys = sorted(key for key in self.varying if not key.startswith(_READ_BY_THE_INTERPRETER))
        return {key: self.env[key] for key in (CASE_VARIABLE, *keys)}

    @cached_property
    def shared_variables(self) -> dict[str, str]:
        return {key: value for key, value in sorted(self.env.items()) if key not in self.own_variables}

    @property
    def has_random_hashes(self) -> bool:
        """Forks have their server's, so two that should differ in them cannot come from one."""
        return self.env.get("PYTHONHASHSEED", "") in ("", "random")


class WarmStarts:
    """Of one case."""

    def __init__(self, shared: Path, logs: Path, has_begun: Callable[[], object]) -> None:
        """Once the case `has_begun`, a start must not keep it waiting."""
        self._shared, self._logs, self._has_begun = shared, logs, has_begun
        self._noting: dict[str, tuple[Path, Path]] = {}
        """For an instance: the file that it writes, and where that goes."""
        self._started: set[str] = set()
        self._new_servers = 0

    def prepare(self, start: AgentStart) -> tuple[Sequence[str], Forking | None]:
        """The command for a fresh interpreter, and what to try before it."""
        python = python_command(start.command, start.folder, start.env)
        is_restart = start.instance in self._started
        self._started.add(start.instance)
        if not python or (is_restart and start.has_random_hashes):
            return start.command, None
        surroundings = python.options, str(start.folder), start.shared_variables, list(start.own_variables)
        notes = self._shared / f"{_digest(start.agent, surroundings)}.notes"
        if not notes.exists():
            return self._noting_command(start, python, notes), None
        lines = [line.split() for line in notes.read_text(encoding="utf-8").splitlines()]
        libraries = [name for kind, name in lines if kind == "library"]
        own = sorted({*python.own_packages, *(name for kind, name in lines if kind == "own")})
        whose = start.instance if start.has_random_hashes else ""
        address = self._shared / _digest(libraries, _contested(own), surroundings, whose)
        if self._new_servers < _MOST_NEW_SERVERS:
            self._new_servers += _open_server(address, start, python, libraries, own)
        if not self._has_begun():
            _await_server(address)
        return start.command, partial(fork_from, address, start.command, python.words, start.own_variables)

    def _noting_command(self, start: AgentStart, python: PythonCommand, notes: Path) -> list[str]:
        draft = self._logs / f"{start.instance}.notes"
        draft.write_bytes(b"")
        self._noting[start.instance] = draft, notes
        folders, own = os.pathsep.join(library_folders()), " ".join(python.own_packages)
        return python.through("noting", str(draft), folders, own, *python.words)

    def has_connected(self, instance: str) -> None:
        """What it imports from here on may depend on the case."""
        if instance in self._noting:
            draft, notes = self._noting.pop(instance)
            with suppress(FileExistsError):
                notes.hardlink_to(draft)
            draft.unlink()


def _contested(own: list[str]) -> list[str]:
    """Agents share a server if their own modules have the same top-level names."""
    return sorted({name.partition(".")[0] for name in own})


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:24]


def _open_server(address: Path, start: AgentStart, python: PythonCommand, libraries: list[str], own: list[str]) -> bool:
    """False if that has been done before."""
    order = {"libraries": libraries, "own": own, "folders": library_folders(), "varying": list(start.own_variables)}
    room = " " * 16_000
    with ExitStack() as descriptors:
        try:
            file = descriptors.enter_context(address.with_suffix(".order").open("xb", buffering=0))
        except FileExistsError:
            return False
        fcntl.flock(file, fcntl.LOCK_EX)  # the server keeps that until it listens, or gives up
        marshal.dump(order, file)
        lifeline = os.open(address.parent / _LIFELINE, os.O_RDONLY | os.O_NONBLOCK)
        reader, writer = os.pipe()  # an agent's output is a pipe, and Python's streams remember their kind
        for descriptor in (lifeline, reader, writer):
            descriptors.callback(os.close, descriptor)
        subprocess.run(
            python.through("serving", str(address), str(lifeline), str(file.fileno()), room[:1000]),
            cwd=start.folder,
            env=start.shared_variables | {CASE_VARIABLE: str(address.parent), PADDING: room},
            stdin=subprocess.DEVNULL,
            stdout=writer,
            stderr=writer,
            pass_fds=[lifeline, file.fileno()],
            process_group=0,
        )
    return True


def _await_server(address: Path) -> None:
    """While it imports. Fresh interpreters would each import the same, and take the cores from it."""
    with suppress(FileNotFoundError), address.with_suffix(".order").open("rb") as order:
        while time.time() < os.fstat(order.fileno()).st_mtime + _PATIENCE:
            with suppress(BlockingIOError):
                return fcntl.flock(order, fcntl.LOCK_SH | fcntl.LOCK_NB)
            time.sleep(_LOOK_AGAIN)
