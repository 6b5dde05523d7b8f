"""The orders in which the agents that have changed may be upgraded."""

from collections.abc import Sequence
from typing import NamedTuple


class Switch(NamedTuple):
    """One agent goes from one version to the other, while the rest of the fleet stays as it is."""

    agent: str
    ahead: frozenset[str]
    """The others that run the new version."""
    is_back: bool = False

    def undone(self) -> "Switch":
        return self._replace(is_back=True)


def switches_of(agent: str, changed: Sequence[str], order: Sequence[str]) -> list[Switch]:
    """As early as that order allows, and as late. An agent that it does not name may come anywhere."""
    named = [name for name in order if name in changed]
    before, after = (named[: named.index(agent)], named[named.index(agent) + 1 :]) if agent in named else ([], [])
    ways = frozenset(before), frozenset(changed) - {agent, *after}
    return [Switch(agent, ahead) for ahead in dict.fromkeys(ways)]


def whole_orders(changed: Sequence[str], order: Sequence[str]) -> list[tuple[str, ...]]:
    """Some that follow that order. Each agent that it does not name comes first in one, and last in one."""
    named = [name for name in order if name in changed]
    free = [name for name in changed if name not in named]
    return list(dict.fromkeys((*free[index:], *named, *free[:index]) for index in range(len(free), -1, -1)))
