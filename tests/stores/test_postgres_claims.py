"""The claims at a relayed PostgreSQL, on a broken fleet and on its mended twin."""

import re
import shutil

import pytest

from simmatrix_bdd import CannotTell, FleetFailure
from tests.fleets.value_fleets import tried
from tests.support.needs import need
from tests.support.projects import TOY, Project
from tests.support.rig import FLEET, need_backend

pytestmark = [pytest.mark.external, pytest.mark.usefixtures("server", "fresh_backends")]
CHECKED = 'if book "${BASH_REMATCH[1]}"; then publish "$reply" +ACK; else publish "$reply" -NAK; fi'
UNCHECKED = 'book "${BASH_REMATCH[1]}"; publish "$reply" +ACK'
NAK = "return await message.nak()"
LOST = r"(?s)entries +undisturbed 1 row, found 0.*0 scenarios passed, 1 failed"
LEDGER = """
    import asyncio, json, os
    import nats, psycopg

    async def main():
        async def book(message):
            try:
                async with await psycopg.AsyncConnection.connect(os.environ["DATABASE_URL"]) as db:
                    entry = [json.loads(message.data)["id"]]
                    await db.execute("INSERT INTO entries VALUES (%s) ON CONFLICT DO NOTHING", entry)
            except psycopg.OperationalError:
                return await message.nak()
            await message.ack()

        bus = await nats.connect(os.environ["NATS_URL"])
        await bus.jetstream().subscribe("order.placed", durable="ledger", cb=book, manual_ack=True)
        await asyncio.Event().wait()

    asyncio.run(main())
"""
COMPOSE = """
    services:
      bus: {image: "${NATS_IMAGE:-nats:2}"}
      db: {image: "${POSTGRES_IMAGE:-postgres:16}", environment: {POSTGRES_PASSWORD: pw}}
      ledger:
        build: {context: ., args: {PYTHON_IMAGE: "${PYTHON_IMAGE:-python:3.12-slim}"}}
        volumes: [".:/app:ro"]
        command: [python, ledger.py]
"""
BY_THE_SERVICES_NAME = "postgresql://postgres:pw@db/{{ db.main.name }}"


@pytest.fixture
def ledger(tmp_path):
    return Project(shutil.copytree(TOY / "shell_ledger", tmp_path / "ledger"))


def in_python(project, backend):
    project.write("ledger.py", LEDGER).edit("simmatrix.yaml", "[bash, ledger.sh]", '["{{ python }}", ledger.py]')
    if backend == "docker":
        shutil.copy(FLEET / "Dockerfile", project.folder)
        project.write("compose.yml", COMPOSE).edit(
            "simmatrix.yaml", "    durable:", "    service: ledger\n    durable:"
        )
        project.edit("simmatrix.yaml", "agents:", "docker: {compose: compose.yml, broker: bus, database: db}\nagents:")
        project.edit("simmatrix.yaml", "{{ db_url }}", BY_THE_SERVICES_NAME)
    return project


def after_a_failed_commit(project, backend):
    steps = f"""
        @{backend}
        Scenario: A commit fails
          When commit 1 of ledger to "main: INSERT entries" breaks off
          And one signal is sent
          Then the fleet ends as it would have without the trouble
    """
    return project.feature(steps).behave(f"--tags=@{backend}", "--name=A commit fails").out


def test_a_shell_script_over_psql_is_caught_losing_a_write_after_a_failed_commit(ledger, nats_server):
    need(shutil.which("psql"), "psql")
    assert tried(ledger.contract, "ledger", "errors", backend="process").tried == 6
    out = after_a_failed_commit(ledger.edit("ledger.sh", CHECKED, UNCHECKED), "process")
    assert re.search(LOST, out), out


def test_in_process_an_ack_after_a_failed_write_is_caught_and_a_nak_passes(ledger):
    assert tried(in_python(ledger, "in-process").contract, "ledger", "errors").tried == 6
    ledger.edit("ledger.py", NAK, "pass").edit("simmatrix.yaml", "shell-ledger", "broken")
    with pytest.raises(FleetFailure, match=r"(?s)^ledger does not survive an error.*main.*entries"):
        tried(ledger.contract, "ledger", "errors")


def test_the_commit_of_a_container_that_names_the_service_itself_fails_and_is_made_again(ledger):
    """The scenario has no verdict unless that commit is seen."""
    need_backend("docker")
    assert "1 scenario passed, 0 failed" in (out := after_a_failed_commit(in_python(ledger, "docker"), "docker")), out


def test_an_agent_that_goes_past_its_relay_has_no_verdict_on_errors_and_a_note_on_others(ledger, nats_server, server):
    direct = server.removesuffix("postgres") + "{{ db.main.name }}"
    in_python(ledger, "process").edit("simmatrix.yaml", "{{ db_url }}", direct)
    with pytest.raises(CannotTell, match="connects to the store main past its relay"):
        tried(ledger.contract, "ledger", "errors", backend="process")
    out = ledger.feature("  Scenario: twice\n    Then ledger survives duplicates\n").behave("-Dbackend=process").out
    assert re.search(r"(?s)past its relay.*1 scenario passed", out), out
