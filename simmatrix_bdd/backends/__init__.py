"""Where a fleet runs. Each backend is imported only when it is asked for."""

from collections.abc import Callable
from pkgutil import resolve_name

from ..contract import BackendName, Contract
from .base import Backend

_CLASSES = {
    "in-process": "simulator:InProcessBackend",
    "process": "process:ProcessBackend",
    "docker": "docker.backend:DockerBackend",
}


def make_backend(name: BackendName, contract: Contract) -> Backend:
    backend: Callable[[Contract], Backend] = resolve_name(f"{__name__}.{_CLASSES[name]}")
    return backend(contract)
