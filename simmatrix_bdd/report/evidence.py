"""A failed case's evidence, cut down to what a report can show."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..history.output.text import printable
from ..history.timeline import Happening, Pair, side_by_side
from .record import Evidence

_MOST_ROWS, _ROWS_BEFORE, _MOST_ITEMS = 80, 24, 60
_TEXT, _PAYLOAD, _OUTPUT = 200, 160, 2000


def summarize(evidence: Evidence) -> dict[str, Any]:
    """`sequence` has the steps of the run, and `undisturbed` those of the one beside it. Each step has its `row`."""
    if evidence.undisturbed:
        pairs = side_by_side(evidence.undisturbed, evidence.timeline)
    else:
        pairs = [Pair(None, each, differs=False) for each in evidence.timeline]
    first = next((row for row, pair in enumerate(pairs) if pair.differs), 0)
    start = max(0, min(first - _ROWS_BEFORE, len(pairs) - _MOST_ROWS))
    shown = list(enumerate(pairs[start : start + _MOST_ROWS]))
    summary = {
        "title": evidence.title,
        "items": [[printable(str(cell))[:_TEXT] for cell in item] for item in evidence.items[:_MOST_ITEMS]],
        "sequence": [_step(pair.found, row, pair.differs) for row, pair in shown if pair.found],
        "undisturbed": [_step(pair.undisturbed, row, pair.differs) for row, pair in shown if pair.undisturbed],
        "left_out_before": start,
        "left_out": len(pairs) - start - len(shown),
        "outputs": {name: text[-_OUTPUT:] for name, text in list(evidence.outputs.items())[:_MOST_ITEMS]},
    }
    if evidence.advice:
        summary["advice"] = {key: list(map(printable, lines)) for key, lines in asdict(evidence.advice).items()}
    return summary


def _step(happening: Happening, row: int, differs: bool) -> dict[str, Any]:
    text = printable(happening.text)[:_TEXT]
    step: dict[str, Any] = {"time": round(happening.time, 4), "kind": happening.kind, "text": text, "row": row}
    if happening.receiver:
        payload = printable(happening.payload.decode(errors="replace"))[:_PAYLOAD]
        step |= {"from": happening.sender, "to": [happening.receiver], "payload": payload}
    elif happening.kind in ("commit", "life"):
        step["at"] = happening.sender
    if happening.place:
        step["place"] = printable(f"{Path(happening.place.file).name}:{happening.place.line}")
    return step | {"differs": True} if differs else step
