"""Which agents can work on this machine."""

from .tiers import available_members, describe, missing_core, require_available

__all__ = ["available_members", "describe", "missing_core", "require_available"]
