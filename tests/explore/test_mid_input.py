"""The points in the middle of an input at which nothing crashes: a graceful stop, and a delay before a commit."""

import json
import re
import shutil
from pathlib import Path

import pytest

from simmatrix_bdd.errors import FleetFailure
from tests.fleets.tollroads import scenario
from tests.fleets.value_fleets import tried
from tests.support.projects import Project
from tests.support.rig import need_backend


def archive(folder, on_sigterm="finishes", order="commits first", *, durable=True):
    shutil.copy(Path(__file__).with_name("graceful.py"), folder)
    settings = {"ON_SIGTERM": on_sigterm, "ORDER": order, "DURABLE": str(durable)}
    archivist = {"consumes": "go", "produces": "filed", "stores": True, "durable": durable}
    contract = {
        "version": 1,
        "fleet": "archive",
        "env": {"BUS": "{{ nats_url }}", "DB": "{{ db_path }}"} | settings,
        "signal": {"subject": "go", "payload": {"id": "{{ id }}"}},
        "bus": {"jetstream": True, "streams": {"GO": ["go"]}} if durable else {},
        "database": {"schema": "rows.sql", "queries": {"records": "SELECT * FROM rows"}},
        "agents": {
            "archivist": archivist | {"python": "graceful:archivist"},
            "indexer": {"consumes": "filed", "stores": True, "python": "graceful:indexer"},
        },
    }
    return (
        Project(folder).write("rows.sql", "CREATE TABLE rows (id, type);").write("simmatrix.yaml", json.dumps(contract))
    )


def failure_of(project, claim):
    with pytest.raises(FleetFailure, match=r"^archivist does not survive") as failure:
        tried(project.contract, "archivist", claim)
    return str(failure.value)


def pasted(text):
    return scenario(*re.search(r"(?s)Paste to repeat it:\n(.*?Then [^\n]*)", text)[1].splitlines())


@pytest.mark.parametrize("durable", [True, False])
@pytest.mark.parametrize("on_sigterm", ["finishes", "hands it back"])
def test_an_agent_that_finishes_its_input_or_hands_it_back_survives_restarts(tmp_path, on_sigterm, durable):
    result = tried(archive(tmp_path, on_sigterm, durable=durable).contract, "archivist", "restarts")
    assert result.tried == (5 if durable else 4)


@pytest.mark.parametrize("durable", [True, False])
@pytest.mark.parametrize(
    ("on_sigterm", "point"),
    [("dies", "between its commit and its publish on filed"), ("exits without a flush", 'during its input on "go"')],
)
def test_one_that_leaves_it_half_done_does_not_and_is_told_what_to_do(tmp_path, on_sigterm, point, durable):
    text = failure_of(archive(tmp_path, on_sigterm, durable=durable), "restarts")
    assert f"a graceful stop {point}" in text
    assert "finish the input that it has begun, or hand it back" in text
    assert ("It was ended by SIGTERM" in text) == (on_sigterm == "dies")
    assert "0 scenarios passed, 1 failed" in Project(tmp_path).feature(pasted(text)).behave().out
    assert "1 scenario passed" in archive(tmp_path, durable=durable).behave().out


@pytest.mark.parametrize("backend", ["process"])
def test_a_stop_in_the_middle_tells_them_apart_on_real_brokers(tmp_path, backend):
    need_backend(backend)
    steps = 'When archivist is restarted during its input 1 on "go"', "And one signal is sent"
    feature = scenario(*steps, "Then the stored records are exactly archivist, indexer")
    done = archive(tmp_path).feature(feature).behave(f"-Dbackend={backend}")
    assert "1 scenario passed" in done.out, done.out
    done = archive(tmp_path, "exits without a flush").behave(f"-Dbackend={backend}")
    assert re.search(r"archivist +1 +2", done.out), done.out


def test_a_message_that_overtakes_its_commit_is_found_with_one_signal(tmp_path):
    text = failure_of(archive(tmp_path, order="publishes first"), "concurrency")
    assert "a delay between its publish on filed and its commit" in text
    assert text.count("signal is sent") == 1
    assert "0 scenarios passed, 1 failed" in Project(tmp_path).feature(pasted(text)).behave().out
    done = archive(tmp_path).behave()
    assert "1 scenario passed" in done.out, done.out
    assert "was not held up, since it told nobody anything before that commit" in done.out
