"""Lays out the fleet's graph.

The boxes stand in one column, in the order of the flow. Arrows that skip boxes run down the right side, and arrows back
run up the left. So no arrow ever crosses a box, whatever the fleet's size and shape.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...history.entries import HARNESS
from .sequence import LETTER

_HEIGHT, _ROW, _LANE, _BEND, _PORT = 30, 50, 18, 6, 6
_MOST_ALIKE = 3


class Link(NamedTuple):
    sender: str
    to: str
    kind: str


class _Trunk(NamedTuple):
    """The arrows of one kind from one box, on one side. They share a line."""

    sender: int
    kind: str
    targets: list[int]

    @property
    def rows(self) -> set[int]:
        return set(range(min(self.sender, *self.targets), max(self.sender, *self.targets) + 1))


def graph(fleet: dict[str, Any]) -> dict[str, Any]:
    agents = fleet["agents"]
    links = [Link(HARNESS, name, "feeds") for name in fleet["sources"]]
    links += [Link(name, to, kind) for name, each in agents.items() for kind in ("feeds", "needs") for to in each[kind]]
    labels = {HARNESS: "signal"} | _labels(fleet, links)
    links = [link for link in links if link.sender in labels and link.to in labels and link.sender != link.to]
    rows = {name: row for row, name in enumerate(_in_flow_order(list(labels), links))}
    straight = {(rows[link.sender], link.kind) for link in links if rows[link.to] == rows[link.sender] + 1}
    ahead = _lanes(_trunks([link for link in links if rows[link.to] > rows[link.sender] + 1], rows))
    back = _lanes(_trunks([link for link in links if rows[link.to] < rows[link.sender]], rows))
    left, width = 4 + (len(back) + bool(back)) * _LANE, round(max(map(len, labels.values())) * LETTER) + 24
    arrows = [_straight(row, kind, left + width // 2) for row, kind in sorted(straight)]
    arrows += [*_beside(ahead, left + width, 1), *_beside(back, left, -1)]
    return {
        "width": left + width + (len(ahead) + 1) * _LANE + 4,
        "height": len(rows) * _ROW,
        "box": _HEIGHT,
        "boxes": {name: {"x": left, "y": _y(row), "width": width, "label": labels[name]} for name, row in rows.items()},
        "arrows": arrows,
    }


def _labels(fleet: dict[str, Any], links: list[Link]) -> dict[str, str]:
    """Many agents with the same arrows get one box, which is that of the first."""
    alike: dict[object, list[str]] = defaultdict(list)
    for name, agent in fleet["agents"].items():
        coming = frozenset((link.sender, link.kind) for link in links if link.to == name)
        going = frozenset((link.to, link.kind) for link in links if link.sender == name)
        alike[coming, going, agent["loses_entity"]].append(name)
    labels = {}
    for names in alike.values():
        if len(names) > _MOST_ALIKE:
            labels[names[0]] = f"{names[0]} and {len(names) - 1} more like it"
        else:
            labels |= {name: name for name in names}
    return labels | {name: name for name in fleet.get("stubs", ())}


def _in_flow_order(names: list[str], links: list[Link]) -> list[str]:
    """Each after all that lead to it, except by a way back. Those that the signal never reaches come last."""
    seen: set[str] = set()

    def from_the_end(name: str) -> Iterator[str]:
        if name not in seen:
            seen.add(name)
            own = sorted((link for link in links if link.sender == name), key=lambda link: link.kind != "needs")
            for link in reversed(own):
                yield from from_the_end(link.to)
            yield name

    return [name for start in names for name in reversed(list(from_the_end(start)))]


def _trunks(links: list[Link], rows: dict[str, int]) -> list[_Trunk]:
    targets: dict[tuple[int, str], list[int]] = defaultdict(list)
    for link in links:
        targets[rows[link.sender], link.kind].append(rows[link.to])
    return [_Trunk(sender, kind, own) for (sender, kind), own in targets.items()]


def _lanes(trunks: list[_Trunk]) -> list[list[_Trunk]]:
    """Short ones stay near the boxes. Those that pass no row in common share a lane."""
    lanes: list[list[_Trunk]] = []
    for trunk in sorted(trunks, key=lambda trunk: len(trunk.rows)):
        free = next((lane for lane in lanes if not any(trunk.rows & other.rows for other in lane)), None)
        if free is None:
            lanes.append([trunk])
        else:
            free.append(trunk)
    return lanes


def _y(row: int) -> int:
    return row * _ROW + _ROW // 2


def _straight(row: int, kind: str, middle: int) -> dict[str, str]:
    x = middle + _LANE if kind == "needs" else middle
    return {"path": f"M{x},{_y(row) + _HEIGHT // 2} V{_y(row + 1) - _HEIGHT // 2}", "kind": kind}


def _beside(lanes: list[list[_Trunk]], edge: int, side: int) -> Iterator[dict[str, str]]:
    """`side` is 1 on the right, where arrows run down, and -1 on the left, where they run up."""
    bend, port = side * _BEND, side * _PORT
    for number, lane in enumerate(lanes, 1):
        x = edge + side * (number * _LANE + _BEND)
        for trunk in lane:
            start = _y(trunk.sender) + port
            for end in (_y(target) - port for target in trunk.targets):
                out = f"M{edge},{start} H{x - bend} Q{x},{start} {x},{start + bend}"
                yield {"path": f"{out} V{end - bend} Q{x},{end} {x - bend},{end} H{edge}", "kind": trunk.kind}
