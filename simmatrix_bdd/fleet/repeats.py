"""Finds the write that a troubled run made once too often, and whether its agent was only handed a repeated message."""

from collections import Counter
from collections.abc import Collection, Iterator

from ..history.timeline import BUS, Happening, Timeline, agent_at


def repeated_write(found: Timeline, undisturbed: Timeline, tables: Collection[str]) -> Happening | None:
    """The first commit that writes one of these tables as its agent usually does, but more often."""
    left = Counter(write for each in undisturbed for write in _writes(each, tables))
    for each in found:
        for write in _writes(each, tables):
            if left.get(write) == 0:
                return each
            left[write] -= 1
    return None


def _writes(happening: Happening, tables: Collection[str]) -> Iterator[tuple[str, str]]:
    """A commit's text is such as `INSERT charges, UPDATE wallets`."""
    names = {table.lower() for table in tables}
    for action in happening.text.split(", ") if happening.kind == "commit" else ():
        if action.partition(" ")[2].lower() in names:
            yield agent_at(happening.sender), action


def follows_anothers_repeat(write: Happening, found: Timeline) -> bool:
    """No trouble struck its agent, which got the very same message twice. With other ids, the sender is at fault."""
    agent, before = agent_at(write.sender), found[: found.index(write)]
    struck = [agent_at(each.sender) for each in found if each.kind in ("trouble", "life")]
    if not struck or agent in struck:
        return False
    inputs = [(each.name, each.payload) for each in before if each.sender == BUS and agent_at(each.receiver) == agent]
    return len(set(inputs)) < len(inputs)
