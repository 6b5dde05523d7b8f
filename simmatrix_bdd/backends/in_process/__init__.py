"""Unmodified asyncio agents in this process, on virtual time, against in-memory brokers."""

from .world import InProcessBackend

__all__ = ["InProcessBackend"]
