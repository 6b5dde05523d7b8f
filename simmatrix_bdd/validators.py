"""What a project's own validators may import."""

from .checks.validators import View

__all__ = ["View"]
