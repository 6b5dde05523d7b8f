"""Tells the frames of an agent's own code from those of libraries, in a traceback that it has printed."""

import re

PYTHON_TRACEBACK = "Traceback (most recent call last)"
PYTHON_FRAME = re.compile(r'File ".*", line \d+')
_JAVASCRIPT_FRAME = re.compile(r"\s+at \S.*:\d+:\d+\)?( \{)?$")
_BOXED_FRAME = re.compile(r"│ (\S+\.py:\d+ in \S+)")  # as rich prints it
_LIBRARY = re.compile(
    r"[/\\](site-packages|dist-packages|node_modules|simmatrix_bdd[/\\]backends)[/\\]|/lib(64)?/python3[\d.]*t?/"
    r'|File "<|\.(pyx|pxi|c)", line|[( ]node:'
)
_MARGIN = " |│"


def is_own(frame: str) -> bool:
    """By the path in it, which is all that a container's output tells."""
    return not _LIBRARY.search(frame)


def with_real_lines(output: str) -> str:
    """A traceback may stand inside one line of JSON."""
    return output.replace("\\n", "\n").replace('\\"', '"') if f"{PYTHON_TRACEBACK}:\\n" in output else output


def deepest_own_frame(output: str) -> list[str]:
    """Of the latest traceback that has one: where it is, and its line of code if that was printed."""
    lines = with_real_lines(output).splitlines()
    found: list[str] = []
    is_stack_done = False
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        is_javascript = bool(_JAVASCRIPT_FRAME.match(line))
        if is_javascript and not is_stack_done and is_own(line):  # these begin with the deepest
            found, is_stack_done = [line.strip()], True
        elif PYTHON_FRAME.search(line) and is_own(line):
            has_code = "    " in following[:12] and not PYTHON_FRAME.search(following)
            found = [line.strip(_MARGIN), following.strip(_MARGIN)] if has_code else [line.strip(_MARGIN)]
        elif (boxed := _BOXED_FRAME.search(line)) and boxed[1].startswith("/") and is_own(line):
            found = [boxed[1]]
        is_stack_done = is_stack_done and line.lstrip().startswith("at ")
    return found
