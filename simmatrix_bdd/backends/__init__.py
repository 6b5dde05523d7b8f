"""Where a fleet runs. Each backend is imported only when it is asked for."""

from collections.abc import Callable
from importlib import import_module

from ..contract import BackendName, Contract
from .base import Backend

_CLASSES = {"in-process": "InProcessBackend", "process": "ProcessBackend", "docker": "DockerBackend"}


def make_backend(name: BackendName, contract: Contract) -> Backend:
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    backend: Callable[[Contract], Backend] = getattr(module, _CLASSES[name])
    return backend(contract)
