"""Database drivers take the classes of their connections and cursors as arguments, which is how ours get in."""

from typing import Any


def mixed_with(factory: Any, ours: type) -> Any:
    """The agent's own class goes first, so that ours is what its `super()` calls."""
    if factory in ours.__bases__:
        return ours
    if isinstance(factory, type) and not issubclass(factory, ours):
        return type(factory.__name__, (factory, ours), {})
    return factory
