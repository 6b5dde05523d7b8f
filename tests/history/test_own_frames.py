"""A failure names the deepest frame of the agent's own code, however many library frames follow it."""

import json

import pytest

from simmatrix_bdd import FleetFailure, SimFleet
from simmatrix_bdd.history.output.text import last_output
from simmatrix_bdd.history.output.tracebacks import tracebacks_in
from tests.support.probes import probe_project
from tests.support.rig import need_backend
from tests.support.runs import BOTH

TOP = """
import sqlalchemy

def save():
    sqlalchemy.create_engine("sqlite://").connect().exec_driver_sql("SELECT colour FROM nowhere")
"""


@pytest.mark.parametrize("backend", BOTH)
def test_a_failure_and_a_logged_traceback_name_it(tmp_path, backend):
    need_backend(backend)
    handle = "try:\n    save()\nexcept Exception:\n    logging.exception('lost')\n    os._exit(3)"
    with SimFleet(probe_project(tmp_path, handle, top=TOP).contract, backend=backend) as fleet:
        with pytest.raises(FleetFailure, match=r'own code:\n  File ".*probe.py", line \d+, in save\n    sqlalchemy.cr'):
            fleet.run()
        (logged,) = tracebacks_in(fleet.output("a-1"))
    assert logged.frames[0].endswith(", in save")
    assert "no such table: nowhere" in logged.error


LIBRARY = '  File "/usr/local/lib/python3.13/site-packages/orm/core.py", line 9, in run\n    step()\n' * 10
PYTHON = (
    'Traceback (most recent call last):\n  File "/app/main.py", line 2, in main\n    save()\n'
    f'  File "/app/store.py", line 5, in save\n    orm.run()\n{LIBRARY}KeyError: 1\n'
)
NODE = (
    "TypeError: no\n    at run (/app/node_modules/orm/core.js:9:1)\n    at save (/app/store.js:5:3)\n"
    + "    at main (/app/main.js:2:3)\n"
    + "    at tick (node:internal/process/task_queues:95:5)\n" * 12
)


@pytest.mark.parametrize(
    ("output", "frame"),
    [
        (PYTHON, 'File "/app/store.py", line 5, in save'),
        (json.dumps({"exception": PYTHON}), 'File "/app/store.py", line 5, in save'),
        ("".join(f"    | {line}\n" for line in PYTHON.splitlines()), 'File "/app/store.py", line 5, in save'),
        (NODE, "at save (/app/store.js:5:3)"),
    ],
    ids=["container", "json", "group", "node"],
)
def test_it_is_found_in_each_form(output, frame):
    assert f"own code:\n  {frame}" in last_output(output)
    assert [found.frames[0] for found in tracebacks_in(output)] == [frame]


def test_nothing_is_added_where_it_is_shown_already_or_there_is_none():
    assert "own code" not in last_output(PYTHON.replace(LIBRARY, ""))
    assert "own code" not in last_output(f"Traceback (most recent call last):\n{LIBRARY}KeyError: 1\n")
