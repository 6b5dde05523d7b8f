"""Which agents can work on this machine."""

from .roll_call import RollCall, available_members, describe, missing_core

__all__ = ["RollCall", "available_members", "describe", "missing_core"]
