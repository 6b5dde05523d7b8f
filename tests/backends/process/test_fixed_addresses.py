"""Processes whose code fixes the broker's address and their own port."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.faults.troubles.outage import BrokerOutage
from simmatrix_bdd.scenario.events import SetStub
from tests.fleets.kiosks import BANK, answer_to, assert_all_hold, door, kiosk, need_namespaces, prices, till, troubles

NO_BUS = {"DB": "{{ db_path }}", "ME": "{{ instance }}"}


@pytest.fixture(autouse=True)
def namespaces():
    need_namespaces()


@pytest.fixture
def occupied():
    """Two servers of somebody else's. A connection to one would wait in its backlog."""
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=500)) for _ in range(2)]
        yield [server.getsockname()[1] for server in servers]
        for server in servers:
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()


def fixed(folder, agents, bus, port, **keys):
    """The addresses go into the code, and the contract only says what they are."""
    project = kiosk(folder, agents, env=NO_BUS, bus={"address": bus, "timeout": "20s", "quiet": "200ms"}, **keys)
    return project.edit("kiosk.py", "localhost:4222", bus).edit("kiosk.py", '"8080"', f'"{port}"')


def test_agents_share_fixed_addresses_across_hosts_and_jobs_and_leave_their_owners_alone(tmp_path, occupied):
    bus, port = occupied
    agents = {
        "door": door(port=port, instances=[1, 2], needs="prices", env={"PRICES": "{{ address.prices }}"}),
        "prices": prices(port=port, env={}, can_fail=False),
        "till": till(),
    }
    project = fixed(tmp_path, agents, f"localhost:{bus}", port, stubs={"bank": BANK}, matrix={"topology": True})
    assert len(assert_all_hold(project.generate(), "--tags", "@ci")) >= 10


def test_the_fixed_address_leads_to_the_instances_own_host(tmp_path):
    agents = {"door": door(port=8080, env={}), "till": till()}
    project = fixed(tmp_path, agents, "localhost:4222", 8080, stubs={"bank": BANK}).feature("""
      Scenario: cut
        Given the agents run on a host each
        When the host of till is cut off
        And one signal is sent
        Then the stored records are exactly order
    """)
    assert_all_hold(project)


def test_a_stub_that_is_down_and_a_broker_that_is_away_refuse_connections(tmp_path):
    agents = {"door": door(port=8080, env={}), "till": till()}
    project = fixed(tmp_path, agents, "localhost:4222", 8080, stubs={"bank": BANK})
    with SimFleet(project.contract) as fleet:
        for mode in ("down", "up", "down"):
            fleet.apply(SetStub("bank", mode))
            fleet.signal()
        assert fleet.output("till-1").count("Connection refused") == 2
        fleet.apply(SetStub("bank", "up"))
        fleet.apply(BrokerOutage("till", "200ms"))
        fleet.signal()
        assert len(fleet.snapshot.calls) == 2


@pytest.mark.parametrize("bus", ["nats:4222", "10.9.8.7:4222", "127.0.0.1:422"])
def test_the_address_may_be_a_name_another_machine_or_a_low_port(tmp_path, bus):
    assert answer_to(fixed(tmp_path, {"door": door(port=80, env={})}, bus, 80))["by"] == "door-1"


def test_an_agent_finds_one_that_it_needs_at_its_fixed_port(tmp_path):
    agents = {
        "door": door(port=8080, needs="prices", env={"PRICES": "localhost:9090"}),
        "prices": prices(port=9090, env={"PORT": "9090"}),
    }
    assert answer_to(fixed(tmp_path, agents, "localhost:4222", 8080))["price"] == 4


def test_an_agent_that_looks_for_another_broker_fails_without_reaching_it(tmp_path, occupied):
    project = fixed(tmp_path, {"door": door(port=8080, env={})}, "localhost:4222", 8080)
    project.edit("kiosk.py", "localhost:4222", f"localhost:{occupied[0]}").edit("simmatrix.yaml", "20s", "8s")
    with pytest.raises((FleetFailure, CannotTell), match="door-1"):
        answer_to(project)


def test_reaches_opens_a_way_to_another_server(tmp_path):
    server = subprocess.Popen(
        [sys.executable, "-um", "http.server", "--bind", "127.0.0.1", "0"], cwd=tmp_path, stdout=subprocess.PIPE
    )
    with server, ExitStack() as stack:
        stack.callback(server.kill)
        address = f"127.0.0.1:{int(server.stdout.readline().split()[5])}"
        agents = {"door": door(port=8080, env={"PRICES": address})}
        (tmp_path / "tea").write_text('{"price": 9}')
        assert answer_to(fixed(tmp_path, agents, "localhost:4222", 8080, reaches=address))["price"] == 9
        with pytest.raises(FleetFailure, match="no prices"):
            answer_to(fixed(tmp_path, agents, "localhost:4222", 8080).edit("simmatrix.yaml", "20s", "8s"))


def test_a_machine_without_namespaces_is_told_what_to_do_instead(tmp_path, occupied):
    project = fixed(tmp_path, {"door": door(port=8080, env={})}, f"localhost:{occupied[0]}", 8080).generate()
    project.write("bin/unshare", "#!/bin/sh\necho 'unshare: Operation not permitted' >&2\nexit 1\n")
    (tmp_path / "bin/unshare").chmod(0o755)
    path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    (trouble,) = troubles(project, "--tags", "@ci and @healthy", env={"PATH": path}).values()
    assert trouble.startswith("error")
    assert "Operation not permitted" in trouble
    assert "{{ nats_url }} and {{ port }}" in trouble
