"""Long outputs are read whole, checkpoints hold no HOME, and a signal in-process leaves nothing behind."""

import json
import os
import signal
import subprocess
import sys

import pytest
from sqlalchemy import Engine, event

from simmatrix_bdd import FleetFailure, SimFleet
from simmatrix_bdd.checkpoints import save_checkpoint
from simmatrix_bdd.history.output.capture import LEFT_OUT
from simmatrix_bdd.stores import make_template
from tests.support.postgres import databases, postgres_url  # noqa: F401
from tests.support.projects import Project
from tests.support.rig import need_backend

AGENT = """
import os, pathlib, nats

def flood():
    print(("." * 999 + "\\n") * 1500, end="", flush=True)

async def main():
    bus = await nats.connect(os.environ["BUS"])
    inbox = await bus.subscribe("go")
    {start}
    async for message in inbox.messages:
        await bus.publish("out", b"{{}}")
"""


def fleet_that(folder, start, agent=None, **keys):
    contract = {
        "version": 1,
        "fleet": "mill",
        "env": {"BUS": "{{ nats_url }}", "FILES": "{{ case_dir }}"},
        "signal": {"subject": "go"},
        "agents": {"miller": {"consumes": "go", "produces": "out", "python": "miller:main"} | (agent or {})},
    }
    project = Project(folder).write("simmatrix.yaml", json.dumps(contract | keys))
    return project.write("miller.py", AGENT.format(start=start))


@pytest.mark.parametrize("backend", ["in-process", "process"])
def test_an_error_and_a_ready_line_are_seen_in_the_middle_of_a_long_output(tmp_path, backend):
    need_backend(backend)
    start = "flood(); print('wheel turns'); print('ERROR no grain'); flood()"
    project = fleet_that(tmp_path, start, {"ready_log": "^wheel turns$"}, validators=["no-errors-logged"])
    with SimFleet(project.contract, backend=backend) as fleet:
        fleet.signal()
        assert LEFT_OUT in fleet.output("miller-1")
        with pytest.raises(FleetFailure, match=r"\(1\):\nmiller-1: ERROR no grain"):
            fleet.verify()


def test_allowed_errors_in_a_long_output_pass_and_crowd_out_no_other(tmp_path):
    validators = [{"use": "no-errors-logged", "settings": {"allow": "known"}}]
    start = "flood(); print('ERROR known\\n' * 50); {}; flood()"
    with SimFleet(fleet_that(tmp_path / "a", start.format("pass"), validators=validators).contract) as fleet:
        fleet.signal()
        fleet.verify()
    project = fleet_that(tmp_path / "b", start.format("print('FATAL new')"), validators=validators)
    with SimFleet(project.contract) as fleet, pytest.raises(FleetFailure, match="FATAL new"):
        fleet.signal()
        fleet.verify()


def test_a_checkpoint_holds_the_files_of_the_case_and_not_those_in_home(tmp_path):
    start = "pathlib.Path.home().joinpath('.netrc').touch(); pathlib.Path(os.environ['FILES'], 'flour').touch()"
    with SimFleet(fleet_that(tmp_path, start).contract) as fleet:
        fleet.signal()
        save_checkpoint(fleet, "milled")
    assert {file.name for file in tmp_path.glob("checkpoints/milled/*/files/**/*")} == {"flour", "fleet.db"}


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT], ids=lambda ending: ending.name)
@pytest.mark.parametrize(
    ("command", "awaited"),
    [(("simmatrix_bdd", "discover"), "1/7"), (("behave", "-f", "plain", "--tags=not @process"), "sent ... passed")],
    ids=["discover", "behave"],
)
def test_a_signal_in_process_leaves_no_temporary_folder(tmp_path, command, awaited, ending):
    project = fleet_that(tmp_path / "project", "pass", survives=["concurrency", "crashes"]).generate()
    if "discover" in command:
        project.edit("simmatrix.yaml", '"consumes": "go", "produces": "out", ', "")
        project.edit("simmatrix.yaml", ', "survives": ["concurrency", "crashes"]', "")
    (temporary := tmp_path / "tmp").mkdir()
    with subprocess.Popen(
        [sys.executable, "-u", "-m", *command],
        cwd=project.folder,
        env=os.environ | {"TMPDIR": str(temporary)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    ) as run:
        assert any(awaited in line for line in run.stdout)
        assert list(temporary.iterdir())
        run.send_signal(ending)
        run.communicate()
    assert (run.returncode != 0, list(temporary.iterdir())) == (True, [])


def test_ctrl_c_while_a_database_is_made_leaves_none(tmp_path, postgres_url):  # noqa: F811
    def interrupt(cursor, statement, context):
        if statement.startswith("COMMENT ON DATABASE"):
            raise KeyboardInterrupt

    contract = fleet_that(tmp_path, "pass", database={"server": postgres_url}).contract
    event.listen(Engine, "do_execute_no_params", interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            make_template(contract, contract.stores["main"])
    finally:
        event.remove(Engine, "do_execute_no_params", interrupt)
    assert databases(postgres_url) == set()
