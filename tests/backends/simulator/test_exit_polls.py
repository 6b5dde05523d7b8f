"""An idle uvicorn takes no turns, and still stops as soon as it is told to."""

import json

import pytest

from simmatrix_bdd import FleetFailure, SimFleet
from simmatrix_bdd.faults.troubles.idle import Idle
from tests.support.projects import Project

pytestmark = pytest.mark.usefixtures("fresh_backends")
SERVER = """
    import asyncio, os, threading, uvicorn

    async def app(scope, receive, send):
        await send({{"type": "http.response.start", "status": 200}})
        await send({{"type": "http.response.body"}})

    async def main():
        server = uvicorn.Server(uvicorn.Config(app, port=int(os.environ["PORT"]), lifespan="off"))
        stop = lambda: setattr(server, "should_exit", True)
        {order}
        await server.serve()
        os._exit(3)
"""


def contract(folder, order):
    keys = {
        "version": 1,
        "fleet": "web",
        "signal": {"agent": "a", "http": "GET /"},
        "agents": {"a": {"python": "web:main", "env": {"PORT": "{{ port }}"}}},
    }
    return (
        Project(folder).write("simmatrix.yaml", json.dumps(keys)).write("web.py", SERVER.format(order=order)).contract
    )


@pytest.mark.parametrize(
    "order", ["asyncio.get_running_loop().call_later(5000.05, stop)", "threading.Timer(5000.05, stop).start()"]
)
def test_it_stops_at_its_next_look(tmp_path, order):
    with SimFleet(contract(tmp_path, order)) as fleet:
        fleet.signal()
        with pytest.raises(FleetFailure, match="exited with status 3"):
            fleet.apply(Idle("1d"))
        assert 5000 < fleet.world.now() < 5001
        assert fleet.history.turns_in_waits < 100
