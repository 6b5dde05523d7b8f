"""The ways between containers and this machine: to the broker under any fixed address, and to and from any port."""

import json
import os
import select
import socket
from contextlib import closing

import pytest

from simmatrix_bdd import CannotTell
from simmatrix_bdd.backends.docker.network.relay_image import VARIABLE
from tests.support.rig import DOCKER, Rig, need_backend, puppet_contract

A, B, C = "puppet-1", "puppet-2", "puppet-3"
pytestmark = pytest.mark.parametrize("backend", ["docker"])


def fixed_fleet(folder, url, service=None, **keys):
    """The puppets' service fixes the URL, and the contract does not set it."""
    service = {"environment": {"BUS": url}} | (service or {})
    (folder / "more.yml").write_text(json.dumps({"services": {"puppet": service}}))
    docker = DOCKER | {"compose": [DOCKER["compose"], "more.yml"]}
    return puppet_contract(folder, docker=docker, env={"ME": "{{ instance }}"}, **keys)


def was_called(server, patience=0):
    return bool(select.select([server], [], [], patience)[0])


def each_finds_its_own_hosts_broker_through_its_proxy(show):
    show.world.cut(2)
    show.ready()
    for host in (1, 2):
        show.publish(host, "news", b"on host %d" % host)
    assert [show.hears(A, "on host 1"), show.hears(B, "on host 2")] == [["on host 1"], ["on host 2"]]
    show.world.kill(B)
    show.ended(B)
    show.start(B)
    assert show.deliver(B, "news", b"by its proxy")
    show.hears(B, "by its proxy")
    assert show.heard(A) == ["on host 1"]


@pytest.mark.parametrize("host", ["bus", "localhost", "127.0.0.1", "host.docker.internal"])
def test_a_fixed_address_leads_to_the_runs_broker_and_never_to_a_server_on_this_machine(tmp_path, backend, host):
    need_backend(backend)
    try:
        live = socket.create_server(("0.0.0.0", 4222 if host == "bus" else 0))
    except OSError:
        pytest.skip("port 4222 has a server that is not this test's")
    with live:
        address = f"{host}:{live.getsockname()[1]}"
        ways_out = [f"{name}:host-gateway" for name in ("machine", "bus", "host.docker.internal")]
        service = {"extra_hosts": ways_out, "hostname": "stage", "expose": ["80"], "dns_search": ["stage.invalid"]}
        contract = fixed_fleet(
            tmp_path, f"nats://{address}", service, bus={} if host == "bus" else {"address": address}
        )
        with closing(Rig(backend, contract)) as rig, rig.case(1, 2) as show:
            each_finds_its_own_hosts_broker_through_its_proxy(show)
            assert show.do(A, "greeting", "bus", 4222) == "INFO"
            assert show.do(A, "read", "/etc/hostname") == "stage\n"
            assert not show.world.answers(A, 80)
            show.do(A, "echo", 80)
            assert call(show.world.reach(A, 80), b"") == A.encode()
            assert not was_called(live)

            show.tell(A, "greeting", "machine", live.getsockname()[1])
            assert was_called(live, 60)


@pytest.mark.parametrize(
    ("address", "words"),
    [("192.0.2.7:4222", "192.0.2.7 would lead out of the run"), ("puppet:4222", 'a name of the service "puppet"')],
)
def test_a_fixed_address_that_cannot_be_the_brokers_is_refused(tmp_path, backend, address, words):
    with pytest.raises(CannotTell, match=f"bus.address: .*{words}"):
        Rig(backend, puppet_contract(tmp_path, bus={"address": address}))


def test_the_brokers_name_leads_to_the_monitoring_port_of_each_instances_own(rig):
    with rig.case(1, 2) as show:
        reports = [json.loads(show.do(name, "fetch", "http://bus:8222/varz")) for name in (A, B)]
        assert [report["server_name"] for report in reports] == ["host-1", "host-2"]


def call(port, data):
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection, connection.makefile("rb") as answer:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return answer.read()


def test_a_port_of_an_instance_is_reached_over_restarts_and_never_leads_to_another_instance(rig):
    with rig.case(1, 1) as show:
        world, data = show.world, os.urandom(5_000_000)
        ports = {name: world.reach(name, 3000) for name in (A, B, C)}
        assert not world.answers(A, 3000)
        for name in (A, B):
            show.do(name, "echo", 3000)
            assert world.answers(name, 3000)
            assert call(ports[name], data) == name.encode() + data
        assert call(ports[C], b"") == b""

        for name in (A, B):
            world.kill(name)
            show.ended(name)
        for name in (B, A):  # the engine hands out the lowest free address
            assert not world.answers(name, 3000)
            assert call(ports[name], b"") == b""
            show.start(name)
            show.do(name, "echo", 3000)
        assert [call(ports[name], b"") for name in (A, B)] == [A.encode(), B.encode()]
    with pytest.raises(ConnectionRefusedError):
        call(ports[A], b"")


def test_a_port_of_this_machine_is_exposed_for_one_case_only(rig):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        with rig.case(1) as show:
            host, port = show.world.expose(server.getsockname()[1]).split(":")
            order = show.tell(A, "greeting", host, int(port))
            with server.accept()[0] as caller:
                caller.sendall(b"mine")
                assert show.result(A, order) == "mine"
        with rig.case(1) as show:
            assert show.do(A, "greeting", host, int(port)) == "ConnectionRefusedError"


def test_a_paused_instance_with_a_backlog_holds_up_no_other(rig):
    with rig.case(1, 1) as show:
        show.world.pause(A)
        for _ in range(30):
            show.publish(1, "news", b"x" * 1_000_000)
        show.publish(1, "news", b"last")
        assert len(show.hears(B, "last")) == 31
        show.world.resume(A)
        assert len(show.hears(A, "last")) == 31


def test_a_relay_that_dies_is_no_verdict_on_the_fleet(tmp_path, backend):
    with closing(Rig(backend, puppet_contract(tmp_path))) as rig, rig.case(1) as show:
        rig.backend.api.kill(rig.backend.network.relay.name)
        with pytest.raises(CannotTell, match="the relay container has ended"):
            show.until(lambda: False)


def test_the_relay_runs_in_any_image_with_python_and_says_so_of_one_without(rig, tmp_path, monkeypatch):
    images = {name: rig.backend.models[name]["Config"]["Image"] for name in ("puppet", "bus")}
    monkeypatch.setenv(VARIABLE, images["puppet"])
    with closing(Rig("docker", puppet_contract(tmp_path))) as other, other.case(1) as show:
        relay = other.backend.api.inspect_container(other.backend.network.relay.name)
        assert (relay["Config"]["Image"], show.do(A, "variable", "ME")) == (images["puppet"], A)
    monkeypatch.setenv(VARIABLE, images["bus"])
    with pytest.raises(CannotTell, match=f"could not start the relay .{VARIABLE} can name"):
        Rig("docker", puppet_contract(tmp_path))
