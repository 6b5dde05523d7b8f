"""Lays out a case's sequence diagrams: the failing run, and row by row beside it the undisturbed one."""

import textwrap
from collections.abc import Iterator
from typing import Any

from ...history.entries import HARNESS
from ...history.timeline import BUS

LETTER, _SMALL_LETTER = 7.4, 6.4
_HEAD, _ROW, _LINE, _MARGIN, _LEAST_PITCH, _LEAST_WIDTH, _LONGEST_LABEL = 44, 30, 15, 56, 84, 500, 44
Step = dict[str, Any]


def sequences(evidence: dict[str, Any], placement: dict[str, list[int]]) -> dict[str, Any]:
    """Both have the same lifelines. A run that stands alone also has one for each instance that stayed silent."""
    failing = [{"row": row} | step for row, step in enumerate(evidence["sequence"])]
    undisturbed = evidence.get("undisturbed", [])
    hosts = {f"{name}-{n}": host for name, own in placement.items() for n, host in enumerate(own, 1)}
    active = dict.fromkeys(name for step in (*failing, *undisturbed) for name in _lifelines_of(step))
    names = [name for name in (HARNESS, BUS, *hosts) if name in active or (name in hosts and not undisturbed)]
    names = list(dict.fromkeys([*names, *active]))
    x, width = _columns(names)
    runs = [[_placed(step, x, width) for step in run] for run in (undisturbed, failing)]
    height = _set_heights([step for run in runs for step in run])
    is_spread = len(set(hosts.values())) > 1
    lifelines = [{"name": _label(name), "x": x[name], "host": is_spread and hosts.get(name)} for name in names]
    return {
        "width": width,
        "height": height,
        "lifelines": lifelines,
        "undisturbed": list(_with_pauses(runs[0])),
        "failing": list(_with_pauses(runs[1])),
        "parting": min((step["top"] for run in runs for step in run if step.get("differs")), default=None),
    }


def _lifelines_of(step: Step) -> list[str]:
    return [step["from"], *step["to"]] if "from" in step else [step["at"]] if "at" in step else []


def _label(name: str) -> str:
    return "caller" if name == HARNESS else name


def _columns(names: list[str]) -> tuple[dict[str, int], int]:
    """The middle of each, and the width of all."""
    x, edge = {}, _MARGIN
    for name in names:
        pitch = max(_LEAST_PITCH, (_LEAST_WIDTH - _MARGIN) // len(names), round(len(_label(name)) * LETTER) + 12)
        x[name], edge = edge + pitch // 2, edge + pitch
    return x, max(edge, _LEAST_WIDTH)


def _placed(step: Step, x: dict[str, int], width: int) -> Step:
    """A label begins at the left end of its arrow, or further left if it would pass the edge."""
    if not (lifelines := _lifelines_of(step)):
        return step | {"lines": textwrap.wrap(step["text"], int((width - _MARGIN - 16) / _SMALL_LETTER))}
    label = f"commit {step['text']}".strip() if step["kind"] == "commit" else step["text"]
    label = label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"
    length = round(len(label) * _SMALL_LETTER) + 14
    own, *ends = (x[name] for name in lifelines)
    left = own - length // 2 if "at" in step else min([own, *ends])
    return step | {
        "label": label,
        "x": own,
        "ends": ends,
        "left": max(_MARGIN, min(left, width - length)),
        "length": length,
    }


def _set_heights(steps: list[Step]) -> int:
    """Gives each step its `top` and `height`, which are the same in both runs. Returns that of the whole."""
    heights: dict[int, int] = {}
    for step in steps:
        heights[step["row"]] = max(heights.get(step["row"], 0), _ROW + _LINE * (len(step.get("lines") or "x") - 1))
    tops, top = {}, _HEAD
    for row in sorted(heights):
        tops[row], top = top, top + heights[row]
    for step in steps:
        step["top"], step["height"] = tops[step["row"]], heights[step["row"]]
    return top + 6


def _with_pauses(steps: list[Step]) -> Iterator[Step]:
    """In-process, work takes no time. So a step shows only how long nothing had happened, if that was a while."""
    for before, step in zip([*steps[:1], *steps], steps, strict=False):
        yield step | {"pause": _duration(step["time"] - before["time"])}


def _duration(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= length:
            return f"+{seconds / length:.2g} {unit}" if seconds / length < 10 else f"+{seconds / length:.0f} {unit}"
    return f"+{seconds * 1000:.0f} ms" if seconds >= 0.001 else ""
