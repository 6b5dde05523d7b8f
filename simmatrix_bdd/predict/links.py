"""Works out which of the inputs of a correlator fuse with each other."""

from collections.abc import Collection, Sequence


def linked_groups(arrived: Sequence[str], links: Sequence[Collection[str]]) -> list[set[str]]:
    """Only a name that has arrived joins two lists. The groups are in the order of their first names."""
    groups = [{name} for name in dict.fromkeys(arrived)]
    for names in links or [arrived]:
        if touched := [group for group in groups if not group.isdisjoint(names)]:
            groups = [group for group in groups if group not in touched[1:]]
            touched[0].update(*touched[1:])
    return groups
