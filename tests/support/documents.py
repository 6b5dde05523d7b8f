"""Follows a page of the manual as a reader would.

A code block under a line such as "`name`:" is saved as that file, or applied to it if it is a diff. A `console`
block is run: each `$` line has to exit 0, or as its `# exits N` says, and print the lines below it, in order, with
`...` for any text.
"""

import os
import re
from pathlib import Path

_BLOCK = re.compile(r"^(?:`(?P<file>[^`\n]+)`:\n\n)?```(?P<kind>\w*)\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    return [match.groupdict() for match in _BLOCK.finditer(page)]


def follow(page, project, programs=None):
    """`programs` is the folder that holds `simmatrix` and `behave`. Without it, only the files are made.

    Returns how many commands were run.
    """
    commands = 0
    for block in blocks(page):
        if block["kind"] == "diff":
            lines = block["text"].splitlines(keepends=True)
            old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
            project.edit(block["file"], old, new)
        elif block["file"]:
            project.write(block["file"], block["text"])
        elif block["kind"] == "console" and programs:
            for session in re.split(r"^\$ ", block["text"], flags=re.MULTILINE)[1:]:
                _run(project, programs, *session.splitlines())
                commands += 1
    return commands


def _run(project, programs, command, *shown):
    done = project.run("sh", "-c", command, env={"PATH": f"{Path(programs)}:{os.environ['PATH']}"})
    status = re.search(r"# exits (\d)", command)
    assert done.code == int(status[1] if status else 0), f"{command}\n{done.out}"
    position = 0
    for line in shown:
        pattern = re.compile(r"(?<!\d)" + ".*".join(map(re.escape, line.strip().split("..."))))
        match = pattern.search(done.out, position)
        assert match, f"{command} did not print {line!r}:\n{done.out}"
        position = match.end()
