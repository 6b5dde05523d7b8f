"""HTTP and other TCP inside the case: servers take the signal, and clients reach stubs and each other."""

import os
import socket

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from tests.support.probes import indented, probe_project
from tests.support.runs import BOTH, run, said_on

BANK = {"bank": {"routes": {"POST /charges": {"json": {"cents": "{{ input.cents }}", "id": "{{ id }}"}}}}}
CLIENTS = {
    "httpx": "import httpx\nasync with httpx.AsyncClient() as c: got = (await c.post(URL, json=BODY)).json()",
    "httpx, blocking": "import httpx\ngot = httpx.post(URL, json=BODY).json()",
    "aiohttp": (
        "import aiohttp\nasync with aiohttp.ClientSession() as c, c.post(URL, json=BODY) as r: got = await r.json()"
    ),
    "requests": "import requests\ngot = (await asyncio.to_thread(requests.post, URL, json=BODY, timeout=9)).json()",
    "urllib": "import urllib.request\ngot = json.load(urllib.request.urlopen(URL, json.dumps(BODY).encode()))",
}
PUBLISH = """
import asyncio, json, os, nats
PORT = int(os.environ["PORT"])

async def tell(body):
    bus = await nats.connect(os.environ["BUS"])
    await bus.publish("out", json.dumps(len(json.loads(body)["text"])).encode())
    await bus.close()
"""
SERVERS = {
    "uvicorn and FastAPI": """
        import anyio.from_thread, fastapi, uvicorn
        app = fastapi.FastAPI()
        @app.post("/in")
        def take(body: dict): anyio.from_thread.run(tell, json.dumps(body))
        uvicorn.run(app, port=PORT, access_log=False)
        """,
    "aiohttp": """
        from aiohttp import web
        async def take(request):
            await tell(await request.read())
            return web.Response()
        app = web.Application()
        app.router.add_post("/in", take)
        web.run_app(app, port=PORT)
        """,
    "http.server": """
        import http.server
        class Take(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                asyncio.run(tell(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.end_headers()
        http.server.ThreadingHTTPServer(("", PORT), Take).serve_forever()
        """,
}


def caller(folder, code, **keys):
    top = "URL, BODY = os.environ['BANK'] + '/charges', {'cents': 7, 'ballast': 'x' * 900_000}"
    agent = {"needs": "bank", "env": {"BANK": "{{ stub.bank }}"}}
    return probe_project(folder, code, top=top, agent=agent, **{"stubs": BANK} | keys)


@pytest.mark.parametrize("backend", BOTH)
@pytest.mark.parametrize("client", CLIENTS)
def test_a_stub_is_reached_with(tmp_path, client, backend):
    assert said_on(backend, caller(tmp_path, f"{CLIENTS[client]}\nprint(got['id'])\nawait say(got['cents'])")) == [7]


@pytest.mark.parametrize("backend", BOTH)
@pytest.mark.parametrize("server", SERVERS)
def test_the_signal_is_taken_by(tmp_path, server, backend):
    signal = {"agent": "a", "http": "POST /in", "payload": {"text": "x" * 3000}}
    agent = {"python": "probe", "consumes": "signal", "env": {"PORT": "{{ port }}"}}
    project = probe_project(tmp_path, agent=agent, signal=signal).write(
        "probe.py", PUBLISH + indented(SERVERS[server], 0)
    )
    assert said_on(backend, project) == [3000]


@pytest.mark.parametrize(("mode", "error"), [("down", "ConnectError"), ("slow", "ReadTimeout")])
def test_a_client_meets_a_stub_in_trouble(tmp_path, mode, error):
    code = """
        import httpx
        try: httpx.post(URL, json=BODY, timeout=0.1)
        except httpx.HTTPError as error: print(type(error).__name__)
        """
    project = caller(tmp_path, code, bus={"timeout": "5s"})
    project.feature(f"""
        Scenario: in trouble
          Given the outside service bank is {mode}
          When one signal is sent
          Then a has said "{error}"
        """)
    steps = """
        from behave import then

        @then('a has said "{text}"')
        def said(context, text):
            assert context.simmatrix.fleet.output("a-1").strip() == text
        """
    done = project.write("features/steps/own.py", steps).behave()
    assert done.code == 0, done.out


def test_each_instance_has_the_fixed_port_and_finds_its_broker_at_the_fixed_address(tmp_path):
    code = """
        import asyncio, os, nats

        def answer(_, writer):
            writer.write(os.environ["ME"].encode())
            writer.close()

        async def main():
            await asyncio.start_server(answer, "0.0.0.0", 8080)
            bus = await nats.connect("nats://localhost:4222")
            async for _ in (await bus.subscribe("go")).messages:
                reader, writer = await asyncio.open_connection("localhost", 8080)
                await bus.publish("out", b'"%s"' % await reader.read(3))
                writer.close()
        """
    project = probe_project(tmp_path, agent={"port": 8080}, count=2, bus={"address": "localhost:4222"})
    assert said_on("in-process", project.write("probe.py", code)) == ["a-1", "a-2"]


def test_two_instances_cannot_share_a_port_that_the_contract_does_not_know(tmp_path):
    rest = "await (await asyncio.start_server(print, '127.0.0.1', 8080)).serve_forever()"
    with pytest.raises(FleetFailure, match=r"(?is)a-2 exited.*address already in use"):
        run(probe_project(tmp_path, rest=rest, count=2))


@pytest.mark.parametrize("backend", BOTH)
def test_a_client_on_a_plain_socket_reaches_its_broker(tmp_path, backend):
    code = """
        import os, socket, urllib.parse
        url = urllib.parse.urlsplit(os.environ["BUS"])
        line = socket.create_connection((url.hostname, url.port))
        line.sendall(b'CONNECT {"verbose":false}\\r\\nSUB go 1\\r\\n')
        for text in line.makefile("rb"):
            if text.startswith(b"MSG"):
                line.sendall(b"PUB out 1\\r\\n1\\r\\n")
        """
    assert said_on(backend, probe_project(tmp_path, agent={"python": "probe"}).write("probe.py", code)) == [1]


@pytest.mark.parametrize(
    ("code", "address"),
    [
        ("await asyncio.open_connection('outside.invalid', 443)", "outside.invalid:443"),
        ("socket.create_connection(('127.0.0.1', PORT))", "127.0.0.1:{port}"),
        ("socket.socket(type=socket.SOCK_DGRAM).sendto(b'', ('127.0.0.1', PORT))", "127.0.0.1:{port}"),
    ],
)
def test_an_address_outside_the_case_is_refused_by_name_and_never_reached(tmp_path, code, address):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        port = ours.getsockname()[1]
        project = probe_project(
            tmp_path, f"try: {code}\nexcept BaseException: pass", top=f"import socket; PORT = {port}"
        )
        with pytest.raises(CannotTell, match=f"{address.format(port=port)}, which is outside the case"):
            run(project)
        ours.setblocking(False)
        with pytest.raises(BlockingIOError):
            ours.accept()


def test_a_case_leaves_no_descriptor_open(tmp_path):
    contract = caller(tmp_path, f"{CLIENTS['aiohttp']}\nawait say(1)").contract
    counts = []
    for _ in range(3):
        with SimFleet(contract) as fleet:
            fleet.run()
        counts.append(len(os.listdir("/dev/fd")))  # noqa: PTH208
    assert counts[2] <= counts[1]
