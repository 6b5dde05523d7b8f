"""`redis: true`: a server for each case, and its keys as a table."""

import json
import os
import shutil
import signal
from contextlib import closing

import pytest
import redis

from simmatrix_bdd import CannotTell, SimFleet
from simmatrix_bdd.deployment.backend_pool import close_backends
from simmatrix_bdd.network.ports import answers
from tests.fleets.kiosks import need_namespaces
from tests.fleets.turnstiles import turnstiles

pytestmark = pytest.mark.usefixtures("fresh_backends")


@pytest.fixture
def project(tmp_path):
    return turnstiles(tmp_path, "count", "crashes")


def direct(fleet, **options):
    return closing(redis.from_url(fleet.world.stores.databases["tally"].url, **options))


def test_every_type_reads_as_text_or_json(project):
    with SimFleet(project.contract) as fleet, direct(fleet) as store, direct(fleet, db=3) as other:
        store.mset({"text": "é", b"\xfe": b"\xff"})
        store.hset("hash", mapping={"b": 1, "a": b"\xff"})
        store.rpush("list", "z", "a")
        store.sadd("set", *"qwerty")
        store.zadd("zset", {"low": 1.5, "high": 7, "top": "inf"})
        store.xadd("stream", {"n": 1}, id="5-0")
        other.set("text", "elsewhere")
        assert fleet.world.stores.read()["tally"].rows == [
            ("hash", "hash", json.dumps({"a": "\\xff", "b": "1"})),
            ("list", "list", '["z", "a"]'),
            ("set", "set", '["e", "q", "r", "t", "w", "y"]'),
            ("stream", "stream", '[{"id": "5-0", "fields": {"n": "1"}}]'),
            ("text", "string", "é"),
            ("zset", "zset", '{"low": 1.5, "high": 7, "top": "inf"}'),
            (b"\xfe", "string", b"\xff"),
            ("db3/text", "string", "elsewhere"),
        ]


@pytest.mark.parametrize(("visitors", "code"), [(1, 0), (0, 1)])
def test_a_promise_reads_it(project, visitors, code):
    promise = {"always": {"Few come": f"SELECT * FROM tally WHERE key = 'visitors' AND value + 0 > {visitors}"}}
    project.edit("simmatrix.yaml", '"agents"', f'"promises": {json.dumps(promise)}, "agents"')
    done = project.feature('Scenario: s\n When one signal is sent\n Then the promise "Few come" is kept').behave()
    assert (done.code, "key=visitors" in done.out) == (code, bool(code)), done.out


def test_a_server_is_emptied_for_the_next_case_unless_it_was_reconfigured(project):
    contract = project.contract

    def case(*commands):
        with SimFleet(contract) as fleet, direct(fleet) as store:
            assert store.info("keyspace") == {}
            assert (store.info()["number_of_cached_scripts"] <= 1, store.config_get("hz")) == (True, {"hz": "10"})
            for command in commands:
                store.execute_command(*command.split())
            return store.info()["process_id"], store.info()["tcp_port"]

    first = case("SET a 1", "SCRIPT LOAD return", "SELECT 2", "SET b 1")
    assert case("CONFIG SET hz 20") == first
    last = case()
    assert last != first
    close_backends()
    assert not answers(last[1])


def test_cases_that_are_open_at_once_share_nothing(project):
    contract = project.contract
    with SimFleet(contract) as one, SimFleet(contract) as other:
        one.signal()
        assert [len(each.world.stores.read()["tally"].rows) for each in (one, other)] == [2, 0]


def test_an_agent_is_not_blamed_for_a_server_that_died(tmp_path, backend):
    with SimFleet(turnstiles(tmp_path, "count", "crashes", backend).contract) as fleet:
        with direct(fleet) as store:
            os.kill(store.info()["process_id"], signal.SIGKILL)
        with pytest.raises(CannotTell, match=r"tally.*(the server|cannot be reached)"):
            fleet.signal()


def test_without_a_server_the_run_and_the_doctor_say_what_to_install(project, tmp_path, monkeypatch):
    server = shutil.which("redis-server")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CannotTell, match=r"databases\.tally\.redis needs redis-server or valkey-server on the PATH"):
        SimFleet(project.contract).__enter__()
    done = project.simmatrix("doctor", env={"PATH": str(tmp_path)})
    assert (done.code, "in-process  no   databases.tally.redis needs redis-server" in done.out) == (2, True), done.out
    (tmp_path / "valkey-server").symlink_to(server)
    with SimFleet(project.contract) as fleet:
        assert len(fleet.run().rows("records")) == 1


def test_a_fixed_address_leads_to_the_cases_server(tmp_path):
    project = turnstiles(tmp_path, "count", "crashes", "process")
    need_namespaces()
    project.edit("simmatrix.yaml", '"redis": true', '"redis": true, "address": "cache:6379"')
    project.edit("simmatrix.yaml", "{{ db.tally.url }}", "redis://cache:6379")
    with SimFleet(project.contract) as fleet:
        assert len(fleet.run().rows("records")) == 1
