"""One agent whose code a test writes, on the in-process backend or on a real one."""

import textwrap

from simmatrix_bdd import SimFleet
from tests.support.projects import Project

AGENT = """
import asyncio, atexit, json, logging, os, signal, sqlite3, sys, time
import nats
{top}

async def main():
    bus = await nats.connect(os.environ["BUS"])
    async def say(value):
        await bus.publish("out", json.dumps(value).encode())
    async def handle(message):
{handle}
    await bus.subscribe("go", cb=handle)
{rest}
"""
FOR_EVER = "await asyncio.Event().wait()"


def indented(text, depth=4):
    return textwrap.indent(textwrap.dedent(text), " " * depth)


def probe_project(folder, handle="await say(1)", *, top="", rest=FOR_EVER, count=1, agent=None, **keys):
    probe = {"consumes": "go", "produces": "out", "python": "probe:main", "instances": [count]} | (agent or {})
    code = AGENT.format(top=textwrap.dedent(top), handle=indented(handle, 8), rest=indented(rest))
    return Project.toy(folder, {"a": probe}, **keys).write("probe.py", code)


def said(project, backend="in-process"):
    with SimFleet(project.contract, backend=backend) as fleet:
        return [message.json() for message in fleet.run().messages]
