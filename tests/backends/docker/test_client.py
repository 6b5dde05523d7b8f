"""An engine that only seems to answer. The real one cannot be made to deadlock, so a small server stands in."""

import json
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingUnixStreamServer

import pytest

from simmatrix_bdd.backends.docker.engine import client
from simmatrix_bdd.errors import CannotTell


@contextmanager
def engine(*, deadlocked):
    ended = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            wants_networks = "/networks" in self.path
            if wants_networks and deadlocked:
                ended.wait()
                return
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(json.dumps([] if wants_networks else {"ApiVersion": "1.41"}).encode())

    with tempfile.TemporaryDirectory() as folder, ThreadingUnixStreamServer(f"{folder}/engine", Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"unix://{folder}/engine"
        finally:
            ended.set()
            server.shutdown()


def test_an_engine_that_lists_its_networks_is_used():
    with engine(deadlocked=False) as address, client.connect(address) as api:
        assert api.api_version == "1.41"


def test_an_engine_that_tells_only_its_version_is_refused(monkeypatch):
    monkeypatch.setattr(client, "_PATIENCE", 3)
    with engine(deadlocked=True) as address, pytest.raises(CannotTell, match="does not list its networks: restart it"):
        client.connect(address)
