"""Unmodified Python agents in this process, on virtual time, against in-memory brokers."""

from .backend import InProcessBackend

__all__ = ["InProcessBackend"]
