"""Lays out a case's sequence diagram."""

from collections import Counter
from typing import Any

from ...history.entries import HARNESS

LETTER, _STEP, _MARGIN = 7.4, 30, 70


def sequence(steps: list[dict[str, Any]], placement: dict[str, list[int]]) -> dict[str, Any]:
    """A lifeline for each instance, also one that stayed silent. A message has an arrowhead at each who got it."""
    hosts = {f"{name}-{n}": host for name, own in placement.items() for n, host in enumerate(own, 1)}
    talkers = Counter(name for step in steps if "from" in step for name in (step["from"], *step["to"]))
    names = list(dict.fromkeys([HARNESS, *hosts, *talkers]))
    pitch = max(110, round(max(map(len, names)) * LETTER) + 12)
    x = {name: _MARGIN + pitch // 2 + column * pitch for column, name in enumerate(names)}
    rows = []
    for number, step in enumerate(steps):
        row = step | {"y": 70 + number * _STEP}
        if "from" in step:
            row |= {"x": x[step["from"]], "ends": [x[name] for name in dict.fromkeys(step["to"])]}
        rows.append(row)
    lifelines = [{"name": name, "x": x[name], "host": hosts.get(name)} for name in names]
    width = _MARGIN + len(names) * pitch + 120
    return {"width": width, "height": 60 + len(steps) * _STEP, "lifelines": lifelines, "rows": rows}
