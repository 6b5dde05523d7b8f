"""Observers that judge the whole of a scenario and cannot act on it. Each module that defines `VALIDATOR` is one."""

from .view import View

__all__ = ["View"]
