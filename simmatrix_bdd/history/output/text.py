"""Makes agents' output safe to show: no control characters, and no secrets."""

import re

from ...masking import mask
from .own_frames import deepest_own_frame

_SEARCHED = 200_000
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Without colours and control characters, which would break a terminal or a JUnit file, and without secrets."""
    return mask(_UNPRINTABLE.sub("", text))


def last_output(output: str, lines: int = 12) -> str:
    """The end of a traceback is often all library frames, so the agent's own frame is added."""
    output = printable(output[-_SEARCHED:])
    tail = [line[:300] for line in output[-20_000:].rstrip().splitlines()[-lines:]]
    if not tail:
        return "It wrote no output."
    shown = ["Its last output:", *(f"  {line}" for line in tail)]
    frame = [line[:300] for line in deepest_own_frame(output)]
    if frame and not any(frame[0] in line for line in tail):
        shown += ["The deepest frame of its own code:", f"  {frame[0]}", *(f"    {code}" for code in frame[1:])]
    return "\n".join(shown)
