import platform
import subprocess
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from ..backends.tested_pythons import require_tested_python
from ..contract import BackendName, Contract, ContractError
from ..errors import CannotTell, refuse_windows
from ..load import find_contract, load_contract
from ..masking import mask
from .options import ContractOption


def doctor(file: ContractOption = None) -> None:
    """Say what can run on this machine, and how to get what is missing."""
    refuse_windows("`simmatrix doctor`")
    from ..backends.cleanup import dead_runs, interrupt_on_termination
    from ..deployment.availability import describe, missing_core

    interrupt_on_termination()
    contract = _contract(file)
    blocked = set()
    for backend, examine in _EXAMINATIONS.items():
        try:
            found = examine(contract)
            if contract and (obstacle := contract.obstacle(backend)):
                raise CannotTell(f"this machine has {found}, but {obstacle}")
            found += _redis(contract, backend) if contract else ""
            print(f"{backend:<11} yes  {found}")
        except CannotTell as error:
            blocked.add(backend)
            print(f"{backend:<11} no   {error}")
    if remains := len(list(dead_runs())):
        print(f"Killed runs have left things behind ({remains}): `simmatrix clean` removes them.")
    if not contract:
        print("No simmatrix.yaml here or above, so no fleet was looked at.")
        return
    print("", *map(mask, describe(contract)), sep="\n")
    if contract.backend in blocked:
        raise CannotTell(f"{contract.fleet} cannot run on its default backend, {contract.backend}.")
    if missing := missing_core(contract):
        raise CannotTell(f"{contract.fleet} cannot run without its core agents: {', '.join(missing)}.")


def _contract(file: Path | None) -> Contract | None:
    try:
        file = file or find_contract(Path.cwd())
    except ContractError:
        return None
    return load_contract(file)


def _redis(contract: Contract, backend: BackendName) -> str:
    """On docker, a support service may have the server."""
    from ..backends.redis_servers import find_redis

    store = next((store for store in contract.stores.values() if store.keys.redis), None)
    if not store or (backend == "docker" and contract.docker and contract.docker.support):
        return ""
    return f", with {find_redis(store)}"


def _in_process(_: Contract | None) -> str:
    require_tested_python()
    return f"Python {platform.python_version()}"


def _process(_: Contract | None) -> str:
    from ..backends.process import find_server

    server = find_server()
    try:
        done = subprocess.run([server, "--version"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise CannotTell(f"{server} does not run: {error}") from None
    return f"{done.stdout.strip().replace(': v', ' ')} at {server}"


def _docker(contract: Contract | None) -> str:
    from ..backends.docker.compose.project import Project, find_compose
    from ..backends.docker.engine.client import connect, find_engine, trying

    with closing(connect(find_engine())) as api, trying("tell its version"):
        found = f"Docker Engine {api.version()['Version']} and Compose {find_compose()[1]}"
    if contract and contract.docker:
        Project(contract)
    return found


_EXAMINATIONS: dict[BackendName, Callable[[Contract | None], str]] = {
    "in-process": _in_process,
    "process": _process,
    "docker": _docker,
}
