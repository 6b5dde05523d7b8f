"""Whether one agent is installed and passes its probe. Each is examined once in a run."""

import os
import shutil
import signal
import site
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...backends.base import fixed_placeholders, private_home
from ...contract import BackendName, Contract
from ...contract.placeholders import PlaceholderError, fill_text, names_in
from ...masking import mask


@dataclass(frozen=True)
class Finding:
    available: bool
    text: str
    seconds: float


class _Missing(Exception):
    pass


@cache
def examine(contract: Contract, name: str, backend: BackendName) -> Finding:
    began = time.monotonic()
    try:
        available, text = True, _confirm(contract, name, backend)
    except (_Missing, PlaceholderError) as reason:
        available, text = False, str(reason)
    return Finding(available, text, time.monotonic() - began)


def _confirm(contract: Contract, name: str, backend: BackendName) -> str:
    agent, program = contract.agents[name], contract.program(name, backend)
    if program is None:
        raise _Missing(f"the contract gives it no program for the {backend} backend")
    if program == "stand_in":
        return "played by a stand-in"
    values = fixed_placeholders(contract) | {"agent": name}
    variables = {
        key: fill_text(text, values) for key, text in (contract.env | agent.env).items() if _is_fixed(text, values)
    }
    if program == "python":
        _find_module(contract, str(agent.python).partition(":")[0])
    elif program == "command" and _is_fixed(agent.command[0], values):
        _find_program(contract, fill_text(agent.command[0], values), variables.get("PATH"))
    installed = "a compose service" if program == "service" else "installed"
    if not agent.probe:
        return f"{installed}, has no probe"
    if failure := _probe(contract, [fill_text(argument, values) for argument in agent.probe], variables):
        raise _Missing(f"{installed}, but its probe {failure}")
    return f"{installed}, passes its probe"


def _is_fixed(text: str, values: Mapping[str, Any]) -> bool:
    """Whether it can be filled in before there is a case."""
    return names_in(text) <= values.keys()


def _find_program(contract: Contract, program: str, path: str | None) -> None:
    if os.sep in program:
        if not shutil.which(contract.folder / program):
            raise _Missing(f'not installed: "{program}" is not an executable file')
    elif not shutil.which(program, path=path):
        raise _Missing(f'not installed: "{program}" is not on PATH')


def _find_module(contract: Contract, module: str) -> None:
    """Without importing it, which would run the agent's code in the harness."""
    package, *inner = module.split(".")
    spec = PathFinder.find_spec(package, [*map(str, contract.python_folders)]) or find_spec(package)
    for part in inner:
        spec = spec and PathFinder.find_spec(part, [*(spec.submodule_search_locations or ())])
    if spec is None:
        raise _Missing(f'not installed: there is no module "{module}"')


def _probe(contract: Contract, command: list[str], variables: dict[str, str]) -> str | None:
    """How it failed. It gets an empty home, as the agent will, so that it cannot pass on a login the agent lacks."""
    search = os.pathsep.join(filter(None, [*map(str, contract.python_folders), os.environ.get("PYTHONPATH")]))
    python = {"PYTHONPATH": search, "PYTHONUSERBASE": site.getuserbase()}
    with tempfile.TemporaryDirectory(prefix="simmatrix-probe-") as folder, tempfile.TemporaryFile() as output:
        try:
            probe = subprocess.Popen(
                command,
                cwd=contract.folder,
                env={**os.environ, **python, **private_home(Path(folder)), **variables},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return f"cannot be started: {error}"
        try:
            status = probe.wait(contract.bus.timeout)
        except subprocess.TimeoutExpired:
            return f"did not end within bus.timeout ({contract.bus.timeout:g}s)"
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(probe.pid, signal.SIGKILL)
            probe.wait()
        output.seek(0)
        last_line = output.read().decode(errors="replace").strip().rpartition("\n")[2]
    said = "".join(filter(str.isprintable, mask(last_line)))[:300]
    return f"exited with status {status}{f': {said}' if said else ''}" if status else None
