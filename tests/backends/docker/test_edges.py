"""Containers that are entered by HTTP or by a command, call each other, and call stubs."""

import json
import os
from pathlib import Path

import pytest

from simmatrix_bdd import CannotTell, FleetFailure, SimFleet
from simmatrix_bdd.backends.docker.engine.client import LABEL
from simmatrix_bdd.deployment.backend_pool import close_backends
from simmatrix_bdd.scenario.case import CaseBuilder
from tests.fleets.kiosks import BANK, ORDER, answer_to, assert_all_hold, described, door, prices, till, troubles
from tests.support.needs import need
from tests.support.rig import DOCKER, need_backend

pytestmark = pytest.mark.external
BUS = {"timeout": "30s", "quiet": "200ms"}
ONLY_IN_COMMAND = {"command": ["kiosk", "{{ port }}"], "env": {}}


@pytest.fixture(autouse=True)
def _backends_end_with_the_test():
    yield
    close_backends()


def shipped(folder, agents, services=None, **keys):
    """The kiosk, with a service for each agent that is no stand-in. `services` adds keys to them."""
    need_backend("docker")
    folder.chmod(0o755)
    compose = {}
    for name, agent in agents.items():
        if "stand_in" not in agent:
            agent["service"] = name
            own = (services or {}).get(name, {})
            compose[name] = own | {
                "image": "simmatrix-test-agent",
                "init": True,
                "volumes": [f"{folder}:/app:ro"],
                "command": ["python", "kiosk.py", name],
                "environment": {"LISTEN": "0.0.0.0"} | own.get("environment", {}),
            }
    docker = DOCKER | {"compose": [DOCKER["compose"], "kiosk.yml"]}
    project = described(folder, agents, **{"backend": "docker", "docker": docker, "bus": BUS} | keys)
    return project.write("kiosk.yml", json.dumps({"services": compose}))


def answer(project):
    close_backends()
    return answer_to(project, backend="docker")


def red(found):
    return {name: trouble.partition(":")[0] for name, trouble in found.items() if trouble}


def test_a_fleet_with_a_door_a_service_behind_it_and_a_bank_passes_its_frontier(tmp_path):
    env = {"PORT": "{{ port }}", "PRICES": "{{ address.prices }}"}
    agents = {"door": door(instances=[1, 2], needs="prices", env=env), "prices": prices(), "till": till(can_fail=False)}
    names = assert_all_hold(shipped(tmp_path, agents, stubs={"bank": BANK}).generate(), "--tags", "@ci")
    starts = {name.partition(",")[0] for name in names}
    assert {"With door down", "With bank down", "With prices stopped for a while"} <= starts


def test_defects_behind_the_door_and_towards_the_bank_turn_just_their_rows_red(tmp_path):
    agents = {
        "door": door(port=8080, needs="prices", env={}, can_fail=False),
        "prices": prices(port=8080, env={}),
        "till": till(can_fail=False),
    }
    project = shipped(tmp_path, agents, {"door": {"environment": {"PRICES": "prices:8080"}}}, stubs={"bank": BANK})
    project.edit("kiosk.py", 'return 503, {"error": "no prices"}', "price = 0")
    project.edit("kiosk.py", 'print("not charged:", error)\n            return', 'receipt = {"amount": 0}')
    found = troubles(project.generate(), "--tags", "@ci and (@healthy or @n-1 or @stub)")
    rows = {name.partition(",")[0]: outcome for name, outcome in red(found).items()}
    assert rows == dict.fromkeys(["With prices down", "With bank down", "With bank failing"], "failed")
    assert len(found) > 3


def test_instances_share_a_fixed_port_and_a_compose_name_means_the_first(tmp_path):
    agents = {
        "door": door(port=8080, instances=2, needs="prices", env={}),
        "prices": prices(port=8080, instances=2, env={}),
    }
    contract = shipped(tmp_path, agents, {"door": {"environment": {"PRICES": "prices:8080"}}}).contract
    with SimFleet(contract) as fleet:

        def ask():
            fleet.signal()
            fleet.verify()
            return fleet.snapshot.answer.instance, fleet.snapshot.answer.status

        assert [ask(), ask()] == [("door-1", 201), ("door-2", 201)]
        fleet.kill("prices-1")
        assert ask() == ("door-1", 503)
        fleet.start("prices-1")
        fleet.kill("door-2")
        assert [ask(), ask()] == [("door-1", 201)] * 2


def test_code_that_finds_everything_on_localhost_does_so_in_containers_too(tmp_path):
    agents = {
        "door": door(port=8080, needs="prices", env={"PRICES": "localhost:9090"}),
        "prices": prices(port=9090, env={"PORT": "9090"}),
        "till": till(),
    }
    keys = {"env": {"DB": "{{ db_path }}", "ME": "{{ instance }}"}, "bus": BUS | {"address": "localhost:4222"}}
    assert answer(shipped(tmp_path, agents, stubs={"bank": BANK}, **keys))["price"] == 4


@pytest.mark.parametrize("service", [{"ports": ["18080:8080", "53:53/udp"]}, {"expose": [8080]}])
def test_a_port_that_only_the_command_is_given_is_the_services_own(tmp_path, service):
    assert answer(shipped(tmp_path, {"door": door(**ONLY_IN_COMMAND)}, {"door": service}))["by"] == "door-1"


@pytest.mark.parametrize(
    ("service", "words"), [({}, "no port under ports or expose"), ({"expose": [8080, 9090]}, "the ports 8080, 9090")]
)
def test_a_port_that_is_not_known_is_asked_for(tmp_path, service, words):
    with pytest.raises(CannotTell, match=f'agents.door: the service "door" has {words}.*"port: NUMBER"'):
        answer(shipped(tmp_path, {"door": door(**ONLY_IN_COMMAND)}, {"door": service}))


def test_a_door_that_listens_on_its_own_loopback_only_is_told_where_to_listen(tmp_path):
    service = {"environment": {"LISTEN": "127.0.0.1"}}
    with pytest.raises(FleetFailure, match=r"(?s)door-1.*port 8080.*0\.0\.0\.0"):
        answer(shipped(tmp_path, {"door": door(port=8080)}, {"door": service}, bus={"timeout": "15s"}))


def test_a_signals_file_and_addresses_are_as_the_container_sees_them(tmp_path):
    payload = {"photo": "{{ files.photo }}", "back": "{{ address.door }}"}
    project = shipped(tmp_path, {"door": door()}, signal=ORDER | {"files": {"photo": "a crow.txt"}, "payload": payload})
    call_back = """__import__("socket").create_connection(order["back"].split(":")).close()"""
    project.edit("kiosk.py", "order_id = uuid", f"{call_back}; order_id = uuid")
    seen = answer(project.write("a crow.txt", "caw"))
    assert seen["photo"] == "caw"
    assert json.loads(bytes.fromhex(seen["hex"]))["photo"].startswith("/data/signals/")
    assert project.read("a crow.txt") == "caw"


def test_a_command_reaches_the_container_and_both_can_open_its_file(tmp_path):
    command = ["{{ python }}", "phone.py", "{{ port }}", "{{ files.photo }}"]
    signal = {"agent": "door", "command": command, "files": {"photo": "p"}, "payload": {"photo": "{{ files.photo }}"}}
    project = shipped(tmp_path, {"door": door(port=8080)}, signal=signal).write("p", "caw")
    project.edit("phone.py", "sys.argv[2:]", "open(sys.argv[2]).read()")
    assert answer(project) == {"arguments": "caw"}
    with pytest.raises(FleetFailure, match=r"(?s)exit status 1.*HTTP Error 500"):
        answer(project.edit("kiosk.py", "return 201, seen", "return 500, seen"))


def test_a_stub_that_is_down_refuses_the_connection_and_each_call_is_its_callers(tmp_path):
    project = shipped(tmp_path, {"door": door(), "till": till(instances=2)}, stubs={"bank": BANK})
    unless_refused = 'if "refused" not in str(error): note("charge", "perhaps")'
    project.edit("kiosk.py", 'print("not charged:", error)', unless_refused)
    project.feature("""
      Scenario: ups and downs
        When the outside service bank is now down
        And one signal is sent
        And bank is started
        And one signal is sent
        And the outside service bank is now down
        And one signal is sent
        Then bank has taken exactly 1 call
        And the stored records are exactly order x3, charge
    """)
    assert_all_hold(project)
    charge = "receipt = await asyncio.to_thread(charge, order)"
    with SimFleet(project.edit("kiosk.py", charge, f"{charge}; {charge}").contract) as fleet:
        fleet.kill("till-1")
        with pytest.raises(FleetFailure, match="till-2 called POST /charges 2 times"):
            fleet.signal()
            fleet.verify()


def test_a_stand_in_hears_a_container_and_all_that_listens_here_is_on_loopback(tmp_path):
    agents = {
        "door": door(port=8080),
        "till": till(),
        "book": {"consumes": "paid", "produces": "booked", "stand_in": {}},
    }
    contract = shipped(tmp_path, agents, stubs={"bank": BANK}).contract
    with SimFleet(contract, CaseBuilder(contract).place("a host each").build()) as fleet:
        fleet.signal()
        fleet.verify()
        assert [message.instance for message in fleet.snapshot.messages] == ["door-1", "till-1", "book-1"]

        assert listening_addresses() == {"0100007F"}
        run = fleet.world._compose
        containers = run.api.containers(filters={"label": f"{LABEL}={run.run.id}"})
        assert {port["IP"] for each in containers for port in each["Ports"] if "PublicPort" in port} == {"127.0.0.1"}


def listening_addresses():
    """Of this process's TCP servers, as Linux writes them."""
    need(Path("/proc/net/tcp").exists(), "Linux")
    sockets = {os.path.realpath(file).rpartition("/")[2] for file in Path("/proc/self/fd").iterdir()}
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}
