"""Outside HTTP services, played by the harness."""

from .services import Stubs

__all__ = ["Stubs"]
