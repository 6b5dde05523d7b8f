"""What each library raises for each error. The simulator has to agree with real brokers and real sockets."""

import json

import pytest

from simmatrix_bdd import SimFleet
from simmatrix_bdd.faults.troubles.fail import Fail
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL
from tests.support.projects import Project
from tests.support.rig import need_backend

AGENTS = """
    import asyncio, inspect, os, sqlite3, httpx, nats, requests

    async def helper():
        bus = await nats.connect(os.environ["BUS"])
        async for message in (await bus.subscribe("help")).messages:
            await message.respond(b"")

    async def asker():
        bus, bank = await nats.connect(os.environ["BUS"]), os.environ["BANK"] + "/pay"
        stream, db = bus.jetstream(timeout=1), sqlite3.connect(os.environ["DB"], timeout=0.1)
        bucket = await stream.key_value("notes")
        with_httpx = httpx.Client(timeout=1)
        asks = {
            "requests": lambda: requests.post(bank, timeout=1).raise_for_status(),
            "httpx": lambda: with_httpx.post(bank).raise_for_status(),
            "request": lambda: bus.request("help", timeout=1),
            "publish": lambda: stream.publish("kept"),
            "put": lambda: bucket.put("key", b""),
            "sqlite": lambda: db.execute("INSERT INTO rows VALUES (1)"),
        }
        async for message in (await bus.subscribe("go")).messages:
            for _ in range(int(os.environ["TIMES"])):
                try:
                    if inspect.isawaitable(result := asks[os.environ["ASK"]]()):
                        await result
                except Exception as error:
                    response = getattr(error, "response", None)
                    more = [response.status_code, response.headers.get("Retry-After")] if response is not None else []
                    print(*filter(None, [type(error).__name__, *more, getattr(error, "sqlite_errorname", "")]))
            print("done", flush=True)
"""
ON_THE_BUS = "finds no responders", "is never answered"
HTTP = "breaks off", "gets a 503", "gets a 429", "loses its answer", "is never answered"
CASES = {
    "requests": ("call", "bank", HTTP, "ConnectionError, HTTPError 503, HTTPError 429 1, ConnectionError, ReadTimeout"),
    "httpx": (
        "call",
        "bank: POST /pay",
        HTTP,
        "RemoteProtocolError, HTTPStatusError 503, HTTPStatusError 429 1, RemoteProtocolError, ReadTimeout",
    ),
    "request": ("request", "helper: help", ON_THE_BUS, "NoRespondersError, TimeoutError"),
    "publish": ("publish", "JetStream: kept", ON_THE_BUS, "NoStreamResponseError, TimeoutError"),
    "put": ("command", "notes: put", ON_THE_BUS, "NoStreamResponseError, TimeoutError"),
}


def raised(folder, backend, ask, kind, target, ways):
    """It asks once more than there are errors, and the last time all is well."""
    env = {"BUS": "{{ nats_url }}", "DB": "{{ db_path }}", "BANK": "{{ stub.bank }}"}
    contract = {
        "version": 1,
        "fleet": "askers",
        "env": env | {"ASK": ask, "TIMES": str(len(ways) + 1)},
        "signal": {"subject": "go"},
        "bus": {"jetstream": True, "streams": {"KEPT": ["kept"]}, "buckets": ["notes"], "quiet": "200ms"},
        "database": {"schema": "rows.sql"},
        "stubs": {"bank": {"routes": {"POST /pay": {"counted": False}}}},
        "agents": {
            "asker": {"python": "askers:asker", "consumes": "go", "needs": "helper"}
            | ({"produces": "kept"} if ask == "publish" else {}),
            "helper": {"python": "askers:helper", "serves": "help"},
        },
    }
    project = Project(folder).write("askers.py", AGENTS).write("rows.sql", "CREATE TABLE rows (n);")
    contract = project.write("simmatrix.yaml", json.dumps(contract)).contract
    errors = [Fail("asker", kind, k, target, way) for k, way in enumerate(ways, 1)]
    with SimFleet(contract, CaseBuilder(contract).then(*errors, SIGNAL).build(), backend=backend) as fleet:
        fleet.run()
        assert fleet.wait(lambda: "done" in fleet.output("asker-1"))
        return ", ".join(fleet.output("asker-1").splitlines()[:-1])


@pytest.mark.parametrize("backend", ["in-process", "process"])
@pytest.mark.parametrize("ask", CASES)
def test_each_way_raises_what_the_library_does(tmp_path, backend, ask):
    need_backend(backend)
    *step, errors = CASES[ask]
    assert raised(tmp_path, backend, ask, *step) == errors


def test_a_locked_store_and_a_refused_connection_in_process(tmp_path):
    locked = raised(tmp_path, "in-process", "sqlite", "statement", "main: INSERT rows", ["finds the store locked"])
    assert locked == "OperationalError SQLITE_BUSY"
    assert raised(tmp_path / "b", "in-process", "httpx", "connection", "bank", ["is refused"]) == "ConnectError"
