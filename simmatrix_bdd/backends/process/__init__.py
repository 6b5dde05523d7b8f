"""Agents as operating-system processes, on real nats-server brokers."""

from .server import find_server
from .world import ProcessBackend

__all__ = ["ProcessBackend", "find_server"]
