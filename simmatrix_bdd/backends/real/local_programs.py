"""The programs that a case runs on this machine: agents, stand-ins, and the commands that send signals."""

import os
import shutil
import site
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ...errors import CannotTell
from ...history.output.capture import Output
from ..base import no_proxy, private_home
from ..cleanup import uninterrupted
from .children import CASE_VARIABLE, Child, kill_strays
from .measuring import await_saving, is_measured, measuring_variables
from .warm.starts import AgentStart, WarmStarts

_RUN_FUNCTION = """\
import asyncio, inspect, pkgutil, sys
async def awaiting(result):
    await result
result = pkgutil.resolve_name(sys.argv.pop())()
if inspect.isawaitable(result):
    asyncio.run(awaiting(result))
"""


def function_command(entry_point: str) -> list[str]:
    if ":" not in entry_point:
        return [sys.executable, "-P", "-m", entry_point]
    return [sys.executable, "-P", "-c", _RUN_FUNCTION, entry_point]


@dataclass(frozen=True)
class Invocation:
    command: Sequence[str]
    folder: Path
    variables: Mapping[str, str]
    python_folders: Sequence[Path]
    wrapper: Sequence[str] = ()
    """A command that takes the real one as its last arguments, and becomes it."""
    warm_as: str | None = None
    """The agent whose warm interpreter it may come from."""
    varying: Collection[str] = ()
    """Those of its variables that are another for each case or instance."""


@dataclass(frozen=True)
class ChildErrand:
    child: Child
    written: Output

    def status(self) -> int | None:
        return self.child.status()

    def output(self) -> str:
        self.child.catch_up()
        return self.written.text()


class LocalPrograms:
    def __init__(self, folder: Path, case_dir: Path, logs: Path, warm: WarmStarts | None) -> None:
        self._folder, self._case_dir, self._logs = folder, case_dir, logs
        self._children: dict[str, Child] = {}
        self._warm = warm
        self.forked: set[str] = set()

    def start(self, name: str, invocation: Invocation, output: Output, stdin: IO[bytes] | None = None) -> Child:
        search = filter(None, [*map(str, invocation.python_folders), os.environ.get("PYTHONPATH")])
        # Packages installed with `pip --user` are found through HOME, which is about to change.
        python = {"PYTHONPATH": os.pathsep.join(search), "PYTHONUNBUFFERED": "1", "PYTHONUSERBASE": site.getuserbase()}
        home = private_home(self._case_dir)
        env = {**os.environ, **python, **home, **no_proxy(), **invocation.variables}
        env[CASE_VARIABLE] = str(self._folder)
        env |= measuring_variables(self._logs, env["PYTHONPATH"])
        program = invocation.command[0]
        place = invocation.folder / program if "/" in program else program
        if invocation.wrapper and not shutil.which(place, path=env.get("PATH")):  # it would pass for a crash
            raise CannotTell(f'{name} cannot be started with "{program}": there is no such program')
        child = self._children.setdefault(name, Child(name, self._logs))
        command, forking = invocation.command, None
        has_own_folder = invocation.folder.is_relative_to(self._folder)
        with uninterrupted():
            if (
                self._warm
                and invocation.warm_as
                and not invocation.wrapper
                and not has_own_folder
                and not is_measured()
            ):
                varying = [*home, *invocation.varying]
                command, forking = self._warm.prepare(
                    AgentStart(name, invocation.warm_as, command, invocation.folder, env, varying)
                )
            child.start([*invocation.wrapper, *command], invocation.folder, env, output, stdin, forking)
        if child.is_forked:
            self.forked.add(name)
        return child

    def has_connected(self, name: str) -> None:
        if self._warm:
            self._warm.has_connected(name)

    def run_once(self, purpose: str, invocation: Invocation, stdin: bytes) -> ChildErrand:
        output = Output()
        with tempfile.TemporaryFile(dir=self._folder) as file:
            file.write(stdin)
            file.seek(0)
            return ChildErrand(self.start(f"{purpose} ({len(self._children)})", invocation, output, file), output)

    def catch_up(self, name: str) -> None:
        if name in self._children:
            self._children[name].catch_up()

    def close(self) -> None:
        if is_measured():
            for child in self._children.values():
                child.resume()
            await_saving(self._logs)
        for child in self._children.values():
            child.kill()
        for child in self._children.values():
            child.close()
        if self._children:
            kill_strays(self._folder)
