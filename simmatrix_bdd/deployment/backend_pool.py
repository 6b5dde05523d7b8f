"""One backend for each contract, kept for the whole run, so that templates and images are made once."""

import atexit
from contextlib import ExitStack

from ..backends import make_backend
from ..backends.base import Backend
from ..contract import BACKENDS, BackendName, Contract, did_you_mean
from ..errors import CannotTell

_open: dict[tuple[Contract, BackendName], Backend | CannotTell] = {}


def backend_named(name: str) -> BackendName:
    if name not in BACKENDS:
        raise CannotTell(f'unknown backend "{name}"; {did_you_mean(name, BACKENDS)}')
    return name


def require_runnable(contract: Contract, name: BackendName) -> None:
    if obstacle := contract.obstacle(name):
        raise CannotTell(f"the {name} backend cannot run this fleet: {obstacle}")


def backend_for(contract: Contract, name: BackendName) -> Backend:
    if (contract, name) not in _open:
        from ..backends.cleanup import interrupt_on_termination  # `generate` imports this module, on Windows too

        interrupt_on_termination()  # before a template or a folder is made
        try:
            _open[contract, name] = make_backend(name, contract)
        except CannotTell as error:  # a build that failed once is not tried again for every row
            _open[contract, name] = error
    backend = _open[contract, name]
    if isinstance(backend, CannotTell):
        raise CannotTell(str(backend))
    return backend


@atexit.register
def close_backends() -> None:
    with ExitStack() as closing:
        while _open:
            if not isinstance(backend := _open.popitem()[1], CannotTell):
                closing.callback(backend.close)


def versions_in_use() -> dict[str, str]:
    backends = [backend for backend in _open.values() if not isinstance(backend, CannotTell)]
    return {name: version for backend in backends for name, version in backend.versions.items()}
