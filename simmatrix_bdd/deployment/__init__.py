"""A running fleet on any backend: starting and ending its instances, sending it signals, and waiting for it."""

from .deployment import Deployment
from .identities import Comparable

__all__ = ["Comparable", "Deployment"]
