"""`bus.max_payload`, `bus.address` in-process, and mistakes in the bus section."""

import pytest

from simmatrix_bdd import CannotTell, ContractError, FleetFailure
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL, Cut
from simmatrix_bdd.scenario.placement import HOST_EACH
from tests.fleets.markets import run
from tests.support.projects import Project

CHAIN = {"first": {"consumes": "go", "produces": "half"}, "second": {"consumes": "half", "produces": "done"}}
CONTRACT = """
    version: 1
    fleet: f
    signal: {subject: go}
    agents:
      a: {consumes: go, produces: out, serves: price.ask, python: "a:main"}
    bus:
      jetstream: true
"""


def bulky(folder, size, **bus):
    signal = {"subject": "go", "payload": {"id": "{{ id }}", "bulk": f"{{{{ 'x' * {size} }}}}"}}
    return Project.toy(folder, CHAIN, signal=signal, bus={"quiet": "100ms"} | bus)


@pytest.mark.parametrize("backend", ["in-process", "process"])
def test_large_messages_pass_only_with_a_larger_limit(tmp_path, backend):
    assert len(run(bulky(tmp_path, 3_000_000, max_payload="8MB"), backend).messages[-1].payload) > 3_000_000
    with pytest.raises(CannotTell, match=r"did not take 3000\d+ bytes on go"):
        run(bulky(tmp_path, 3_000_000), backend)


@pytest.mark.parametrize("backend", ["in-process", "process"])
def test_an_agent_that_goes_over_a_smaller_limit_fails(tmp_path, backend):
    with pytest.raises(FleetFailure, match=r"(?s)first +1 +0 +missing.*MaxPayloadError"):
        run(bulky(tmp_path, 950, max_payload="1KB", timeout="10s"), backend)


def fixed(folder, url, **bus):
    return Project.toy(folder, CHAIN, env={"BUS": url, "ME": "{{ instance }}"}, bus=bus)


@pytest.mark.parametrize(
    ("url", "address"), [("nats://127.0.0.1:4222", "localhost:4222"), ("nats://Bus:4333", "nats://bus:4333")]
)
def test_in_process_a_fixed_address_leads_to_each_hosts_own_broker(tmp_path, url, address):
    project = fixed(tmp_path, url, address=address)
    assert [message.subject for message in run(project, "in-process").messages] == ["half", "done"]
    apart = CaseBuilder(project.contract).place(HOST_EACH).then(Cut("second"), SIGNAL).build()
    assert [message.subject for message in run(project, "in-process", apart).messages] == ["half"]


@pytest.mark.parametrize("bus", [{}, {"address": "localhost:4223"}, {"address": "bus:4222"}])
def test_in_process_any_other_address_is_refused(tmp_path, bus):
    with pytest.raises(CannotTell, match=r"connects to 127.0.0.1:4222, which is outside the case.*bus\.address"):
        run(fixed(tmp_path, "nats://localhost:4222", **bus), "in-process")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("max_payload: 65MB", 'bus.max_payload: got "65MB", wanted a size from 1KB to 64MB'),
        ("max_payload: lots", "wanted a size"),
        ("streams: {a.b: x}", "wanted a stream's name"),
        ("streams: {A: []}", "wanted at least one item"),
        ("streams: {A: [x..y]}", "wanted a NATS subject"),
        ("streams: {A: {subjects: x, replicas: 6}}", "bus.streams.A.replicas: got 6, wanted at most"),
        ("streams: {A: {subjects: x, replica: 3}}", 'did you mean "replicas"'),
        ("streams: {A: {subjects: x, settings: {name: B}}}", "bus.streams.A.settings.name: this follows from"),
        ("streams: {A: x.>, B: x.y}", 'bus.streams.B: "x.y" overlaps "x.>" of A'),
        ("streams: {A: '>'}", "the requests to JetStream"),
        ("streams: {A: price.*}", r"the requests to a \(price.ask\), so the stream would answer them"),
        ("buckets: [a, a]", r'bus.buckets\[1\]: "a" is listed twice'),
        ("buckets: a.b", "wanted a bucket's name"),
        ("buckets: [{name: a, histroy: 3}]", 'did you mean "history"'),
    ],
)
def test_a_mistake_has_its_line_and_cause(tmp_path, keys, cause):
    project = Project(tmp_path).write("simmatrix.yaml", f"{CONTRACT}      {keys}\n")
    with pytest.raises(ContractError, match=rf"simmatrix.yaml:8: .*{cause}"):
        _ = project.contract


@pytest.mark.parametrize("keys", ["streams: {A: x}", "buckets: a", "brokers: 3"])
def test_what_needs_jetstream_says_so(tmp_path, keys):
    project = Project(tmp_path).write("simmatrix.yaml", CONTRACT.replace("jetstream: true", keys))
    with pytest.raises(ContractError, match=r"simmatrix.yaml:7: bus.\w+: bus.\w+ needs bus.jetstream: true"):
        _ = project.contract


def test_check_says_that_the_default_backend_cannot_run_the_fleet(tmp_path):
    project = Project(tmp_path).write("simmatrix.yaml", CONTRACT)
    assert "cannot run" not in project.simmatrix("check").out
    project.edit("simmatrix.yaml", 'python: "a:main"', "command: [a]")
    assert "in-process, cannot run it: no python or stand_in is given for a" in project.simmatrix("check").out
    assert "cannot run" not in project.edit("simmatrix.yaml", "bus:", "backend: process\nbus:").simmatrix("check").out
