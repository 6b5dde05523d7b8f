"""Checkpoints: a fleet's database and files, saved under a name for other scenarios to start from."""

from .store import open_checkpoint, save_checkpoint

__all__ = ["open_checkpoint", "save_checkpoint"]
