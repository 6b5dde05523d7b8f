"""Settings of the interpreter or of a library that an instance has changed. They hold during its turns only."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any


@dataclass
class _Swap:
    read: Callable[[], Any]
    write: Callable[[Any], object]
    other: Any
    """During a turn the shared value, and between turns the instance's."""


class OwnSettings:
    def __init__(self) -> None:
        self._swaps: dict[Hashable, _Swap] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._swaps

    def claim(self, key: Hashable, read: Callable[[], Any], write: Callable[[Any], object]) -> None:
        """In the instance's turn, before it changes that setting."""
        if key not in self._swaps:
            self._swaps[key] = _Swap(read, write, read())

    def swap(self) -> None:
        """At the start and at the end of each turn."""
        for swap in self._swaps.values():
            current = swap.read()
            if current is not swap.other:
                swap.write(swap.other)
            swap.other = current

    def clear(self) -> None:
        """Between turns."""
        self._swaps.clear()
