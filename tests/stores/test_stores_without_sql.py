"""Buckets, and stores that are known only by `start` and `read`."""

import os
import signal
import socket
from pathlib import Path

import pytest

from simmatrix_bdd import CannotTell, SimFleet
from simmatrix_bdd.bus.nats import jetstream
from simmatrix_bdd.bus.nats.protocol.wire import Publish
from simmatrix_bdd.bus.nats.real import client
from simmatrix_bdd.contract.keys.stores import Database, Store
from simmatrix_bdd.faults.chaos.broker import BrokerRestart
from simmatrix_bdd.history.tables import MissingTable
from simmatrix_bdd.network.ports import answers
from simmatrix_bdd.stores.locations import Location
from simmatrix_bdd.stores.rows import RowsDatabase, printed_rows
from tests.fleets.markets import market, run
from tests.support.rig import need_backend

pytestmark = pytest.mark.usefixtures("fresh_backends")

DOCS = Store("docs", ("databases", "docs"), Database())


def select(printed, sql=""):
    database = RowsDatabase(DOCS, Location(), lambda: printed_rows(DOCS, printed), 1)
    return database.read({"q": sql})["q"].dicts()


@pytest.mark.parametrize(
    "printed",
    [
        b'{"id": 2, "tags": ["a"]}\n{"id": 1}\n',
        b'[{"id": 1}, {"tags": ["a"], "id": 2}]',
        b'\xef\xbb\xbf{\r\n "id": 1\r\n}\r\n\r\n[{"id": 2, "tags": ["a"]}]\r\n',
    ],
)
def test_rows_are_printed_in_lines_or_in_lists(printed):
    assert select(printed) == [{"id": 1, "tags": None}, {"id": 2, "tags": '["a"]'}]
    assert select(printed, "SELECT d.id, value FROM docs AS d, json_each(tags)") == [{"id": 2, "value": "a"}]


def test_names_and_values_stay_text():
    printed = b'{"a\\"); DROP TABLE docs; --": "\'); --", "big": 99999999999999999999}'
    assert select(printed, "SELECT * FROM docs") == [{'a"); DROP TABLE docs; --': "'); --", "big": "9" * 20}]


def test_without_rows_any_column_will_do():
    assert select(b"\n", "SELECT docs.id, type FROM docs WHERE total > 1") == []
    assert select(b"[]", "SELECT count(id) AS n FROM docs") == [{"n": 0}]


@pytest.mark.parametrize(
    ("printed", "sql", "cause"),
    [
        (b'{"id": 1}\nERR unknown command\n', "", "databases.docs.read printed 'ERR unknown command'; wanted JSON"),
        (b"[[1, 2]]", "", r"printed '\[1, 2\]'; wanted JSON objects"),
        (b"\xff", "", "printed what cannot be read: 'utf-8' codec"),
        (b'{"id": 1}', "SELECT ids FROM docs", r"no such column: ids \(its one table, docs, has id\)"),
        (b"", "SELECT id FROM doc", "no such table: doc"),
        (b"", "SELECT other.id FROM docs", "no such column: other.id"),
        (b'{"id": 1}', "DELETE FROM docs", "queries can only read"),
        (b'{"id": 1}', "ATTACH ':memory:' AS other", "queries can only read"),
    ],
)
def test_what_cannot_be_read_is_named(printed, sql, cause):
    with pytest.raises(CannotTell, match=cause):
        select(printed, sql)


def test_a_bucket_shows_the_latest_value_of_each_key_that_is_left(tmp_path):
    need_backend("process")
    bus = {"jetstream": True, "quiet": "100ms", "buckets": {"name": "carts", "history": 5}}
    with SimFleet(market(tmp_path, "carts", bus=bus).contract, backend="process") as fleet:
        fleet.signal()
        order = fleet.snapshot.signals[0].json()["id"]
        assert fleet.snapshot.rows("carts") == [{"key": order, "value": '{"state": "paid"}'}]
        fleet.apply(BrokerRestart("carts", ""))
        broker = fleet.world.cluster.brokers[1]

        def put(key, value):
            client.request(broker.client_port, Publish(f"$KV.carts.{key}", client.new_inbox(), b"", value), 5)

        def held():
            return dict(fleet.world.stores.read()["carts"].rows)

        put("a.b", b"\xff")
        assert held() == {order: '{"state": "paid"}', "a.b": b"\xff"}
        jetstream.ask(broker, "STREAM.PURGE.KV_carts", {"filter": f"$KV.carts.{order}"})
        assert held() == {"a.b": b"\xff"}
        jetstream.ask(broker, "STREAM.DELETE.KV_carts")
        assert isinstance(missing := fleet.world.stores.read()["carts"], MissingTable)
        assert str(missing) == 'databases.carts: there is no bucket "carts". bus.buckets or an agent has to create it'
        jetstream.create_declared(lambda call, body: jetstream.ask(broker, call, body), fleet.contract.bus)
        put("anew", b"")
        assert held() == {"anew": ""}


def changed(folder, **keys):
    return market(folder, "cache", change=lambda contract: contract["databases"]["cache"].update(keys))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"start": ["no-such-server", "{{ port }}"]}, 'start cannot be started with "no-such-server"'),
        ({"start": ["redis-server", "--pord", "{{ port }}"]}, r"start exited with status 1. Its last output:.*pord"),
        ({"start": ["true", "{{ port }}"]}, "start exited with status 0, and has to stay in the foreground"),
        ({"read": ["no-such-client"]}, "read could not run: .*no-such-client"),
        ({"read": ["redis-cli", "-e", "-p", "{{ port }}", "NONSENSE"]}, "read exited with status 1:\nERR unknown"),
        ({"setup": ["false"]}, "setup exited with status 1"),
    ],
)
def test_a_command_that_fails_is_no_verdict(tmp_path, keys, cause):
    with pytest.raises(CannotTell, match=rf"(?s)^databases\.cache\.{cause}"):
        run(changed(tmp_path, **keys), "process")


def test_what_setup_puts_in_is_not_counted(tmp_path):
    snapshot = run(changed(tmp_path, setup=["redis-cli", "-p", "{{ db.cache.port }}", "SET", "old", "1"]), "process")
    assert (len(snapshot.rows("cache")), len(snapshot.rows("records"))) == (2, 2)


def ask_redis(port, command):
    with socket.create_connection(("127.0.0.1", port)) as line:
        line.sendall(f"{command}\r\n".encode())
        return line.recv(65536).decode()


def test_the_server_has_a_folder_of_its_own_and_ends_with_the_case(tmp_path):
    need_backend("process")
    project = market(tmp_path, "cache").write("dump.rdb", "the user's own")
    with SimFleet(project.contract, backend="process") as fleet:
        cache = fleet.world.addresses.db["cache"]
        assert ask_redis(cache["port"], "SAVE") == "+OK\r\n"
        assert Path(cache["path"], "dump.rdb").exists()
    assert project.read("dump.rdb") == "the user's own"
    assert not answers(cache["port"])
    assert not Path(cache["path"]).exists()


def test_an_agent_is_not_blamed_for_a_server_that_died(tmp_path):
    need_backend("process")
    with SimFleet(market(tmp_path, "cache").contract, backend="process") as fleet:
        fleet.signal()
        info = ask_redis(fleet.world.addresses.db["cache"]["port"], "INFO server")
        os.kill(int(info.partition("process_id:")[2].split()[0]), signal.SIGKILL)
        with pytest.raises(CannotTell, match=r"databases\.cache\.start exited with status -9"):
            fleet.signal()
