"""A contract with no handlers: what settles by itself, what fails, and what has no verdict."""

import json
import shutil

import pytest

from simmatrix_bdd import CannotTell, ContractError, FleetFailure, SimFleet
from tests.support.projects import TOY, Project
from tests.support.rig import FLEET, need_backend

TABLES = """
    CREATE TABLE log (kind, bag);
    CREATE TABLE outbox (bag);
    CREATE TABLE washers (id INTEGER PRIMARY KEY, name, seen);
    INSERT INTO washers VALUES (1, 'front loader', 0);
"""
WASHED = """
    SELECT * FROM signals
    WHERE json_extract(payload, '$.bag') NOT IN (SELECT bag FROM log WHERE kind = 'washed')
"""
COMPOSE = """
    x-agent: &agent
      image: simmatrix-test-agent
      build: {context: ., args: {PYTHON_IMAGE: "${PYTHON_IMAGE:-python:3.12-slim}"}}
      init: true
      volumes: [".:/app:ro"]
    services:
      bus: {image: "${NATS_IMAGE:-nats:2}"}
      counter: {<<: *agent, command: [python, -c, "import asyncio, laundry; asyncio.run(laundry.counter())"]}
      washer: {<<: *agent, command: [python, -c, "import asyncio, laundry; asyncio.run(laundry.washer())"]}
"""
CORRECT = ["quick", "slow", "outbox", "heartbeat", "retry", "batch", "poller", "cycle", "late-start", "self-test"]
ON_JETSTREAM = ("retry", "batch", "poller", "no-ack", "poison")


def laundry(folder, style, backend="in-process", *, pause=None, env=(), **keys):
    """On real time all is shorter, but a pause is still several times bus.quiet."""
    is_real = backend != "in-process"
    bus = {"quiet": "200ms", "watch": "3s", "timeout": "8s"} if is_real else {}
    if style in ON_JETSTREAM:
        bus |= {"jetstream": True, "streams": {"BAGS": "bags.>"}}
    places = {"BUS": "{{ nats_url }}", "DB": "{{ db_path }}", "MONITOR": "{{ stub.monitor }}"}
    contract = {
        "version": 1,
        "fleet": "laundry",
        "backend": backend,
        "env": places | {"STYLE": style, "PAUSE": str(pause or (0.9 if is_real else 7))} | dict(env),
        "signal": {"subject": "door", "payload": {"bag": "{{ id }}"}},
        "bus": bus,
        "database": {"schema": "tables.sql"},
        "stubs": {"monitor": {"routes": {"GET /ping": {}}}},
        "promises": {"when_healthy": {"Every bag is washed": WASHED}},
        "agents": {
            "counter": {"python": "laundry:counter"},
            "washer": {"python": "laundry:washer", "survives": ["duplicates"]},
        },
    }
    shutil.copy(TOY / "laundry.py", folder)
    return Project(folder).write("tables.sql", TABLES).write("simmatrix.yaml", json.dumps(contract | keys, indent=1))


def verify(project):
    with SimFleet(project.contract) as fleet:
        fleet.run()
        fleet.verify()
    return fleet


@pytest.mark.parametrize("style", CORRECT)
def test_a_correct_fleet_passes_and_its_forgetful_twin_fails(tmp_path, style):
    done = laundry(tmp_path, style).generate().behave()
    assert "2 scenarios passed, 0 failed, 0 skipped" in done.out, done.out
    done = laundry(tmp_path, style, env={"FORGETFUL": "1"}).behave()
    assert "washer does not survive a second copy of its input" in done.out, done.out
    assert "+ kind=washed" in done.out
    assert "1 scenario passed, 1 failed" in done.out


def test_an_agent_that_is_slower_than_the_watch_is_awaited(tmp_path):
    assert verify(laundry(tmp_path, "slow", pause=75)).snapshot.promised


def test_a_timer_that_only_the_longer_run_reaches_is_not_blamed_and_hides_nothing(tmp_path):
    keys = {"promises": {}, "survives": ["duplicates", "concurrency"]}
    done = laundry(tmp_path, "expiry", **keys).generate().behave()
    assert done.code == 0, done.out
    assert "a point of duplicates" not in done.out
    assert "a timer does more for a signal after bus.watch (30s), unchecked" in done.out
    done = laundry(tmp_path, "expiry", env={"FORGETFUL": "1"}, **keys).behave("--tags=@survives-duplicates")
    assert "washer does not survive a second copy" in done.out


@pytest.mark.parametrize("style", ["slow", "outbox", "heartbeat", "retry", "batch"])
def test_on_real_brokers_each_signal_is_through_before_the_next(tmp_path, style, nats_server):
    with SimFleet(laundry(tmp_path, style, "process").contract) as fleet:
        for count in (1, 2):
            fleet.signal()
            assert len(fleet.world.stores.select("SELECT * FROM log WHERE kind = 'washed'").rows) == count
        fleet.verify()


def test_a_failure_on_real_brokers_is_repeated_without_observing_again(tmp_path, nats_server):
    project = laundry(tmp_path, "raises", "process").generate()
    project.edit("laundry.py", "async def counter():\n", 'async def counter():\n    os.system("echo >> starts")\n')
    done = project.simmatrix("run", "--tags", "@healthy", env={"SIMMATRIX_WARM": "no"})
    assert "the same when run again" in done.out, done.out
    repeats = done.out.count("again alone")
    assert (tmp_path / "starts").read_text().count("\n") == 5 + repeats  # three to observe, the scenario, its repeat


def test_containers_are_observed_too(tmp_path):
    need_backend("docker")
    tmp_path.chmod(0o755)
    shutil.copy(FLEET / "Dockerfile", tmp_path)
    agents = {"counter": {"service": "counter"}, "washer": {"service": "washer"}}
    docker = {"compose": "compose.yml", "broker": "bus", "data_dir": "/data"}
    project = laundry(tmp_path, "heartbeat", "docker", agents=agents, docker=docker).write("compose.yml", COMPOSE)
    fleet = verify(project)
    assert fleet.history.flow.agents["washer"].queue
    assert "alive.*" in fleet.history.remarks[0]


def test_a_heartbeat_that_a_short_look_misses_is_found_by_a_longer_one(tmp_path, nats_server):
    project = laundry(tmp_path, "heartbeat", "process", pause=4, bus={"watch": "5s"})
    assert "alive.*" in verify(project).history.remarks[0]


def test_the_run_says_what_it_took_for_periodic_and_a_restart_may_greet_again(tmp_path):
    project = laundry(tmp_path, "heartbeat").feature("""
        Scenario: Restart
          When washer is stopped
          And washer is started
          And one signal is sent
          Then the fleet ends as it would have without the trouble
    """)
    done = project.behave()
    assert done.code == 0, done.out
    assert "neither awaited nor compared: alive.*, hello, monitor: GET /ping, the periodic rows of log" in done.out


def test_a_heartbeats_column_is_still_compared_in_other_rows(tmp_path):
    done = laundry(tmp_path, "heartbeat", env={"MISCOUNTS": "1"}).generate().behave("--tags=@survives")
    assert "+ id=2 name=loads seen=2" in done.out, done.out


def test_a_number_that_both_a_timer_and_signals_change_has_no_verdict_until_it_is_ignored(tmp_path):
    with pytest.raises(CannotTell, match=r"washers.seen keeps changing with no signal, and signals change it too"):
        verify(laundry(tmp_path, "restock"))
    assert verify(laundry(tmp_path, "restock", state={"ignore": ["washers.seen"]})).snapshot.promised


def test_a_message_that_leaves_beside_a_heartbeat_is_compared(tmp_path):
    project = laundry(tmp_path, "heartbeat").generate()
    tell = "await bus.publish(f\"alive.{job['bag']}\", os.urandom(16).hex().encode())"
    project.edit("laundry.py", '        if job["bag"]:\n', f'        {tell}\n        if job["bag"]:\n')
    assert "messages on alive.*   undisturbed 1 message, found 2" in project.behave("--tags=@survives").out


def test_a_claim_does_not_hold_the_fleet_to_a_promise_while_its_agent_is_left_out(tmp_path):
    done = laundry(tmp_path, "quick", promises={"always": {"Washed": WASHED}}).generate().behave("--tags=@survives")
    assert "1 scenario passed, 0 failed" in done.out, done.out


def test_a_queue_group_is_observed(tmp_path):
    agents = {
        "counter": {"python": "laundry:counter"},
        "washer": {"python": "laundry:washer", "instances": [1, 2], "survives": ["duplicates"]},
    }
    project = laundry(tmp_path, "quick", agents=agents)
    project.edit("laundry.py", "def wash(bag):", "SEEN = set()\n\n\ndef wash(bag):")
    project.edit("laundry.py", 'if os.environ.get("FORGETFUL") or', "if not (bag in SEEN or SEEN.add(bag)) or")
    assert "at once and to another instance" in project.generate().behave("--tags=@survives").out


@pytest.mark.parametrize(
    ("style", "words"),
    [
        ("raises", r"(?s)washer-1 raised an exception.*laundry.py.*KeyError: 'soap'"),
        ("poison", r"(?s)washer-1 raised an exception.*KeyError: 'soap'.*deliver again to washer on bags.\*.taken"),
        ("dies-late", "washer-1 exited with status 3"),
        ("idle", "(?s)Nothing came of the signal.*It reached counter"),
    ],
)
def test_a_healthy_scenario_fails(tmp_path, style, words):
    with pytest.raises(FleetFailure, match=words):
        verify(laundry(tmp_path, style, promises={}))


def test_a_signal_that_nobody_takes_names_what_they_subscribe_to(tmp_path):
    project = laundry(tmp_path, "quick", signal={"subject": "dor"}, promises={}).generate()
    assert "No agent got it on dor. They subscribe to bags.*.taken, door." in project.behave("--tags=@healthy").out


def test_an_agent_that_never_connects_is_named(tmp_path):
    project = laundry(tmp_path, "quick").edit("simmatrix.yaml", "laundry:washer", "asleep:main")
    project.write("asleep.py", "import time\n\ndef main():\n    time.sleep(1e6)\n")
    with pytest.raises(FleetFailure, match=r"washer-1 was not ready .* a connection to the broker"):
        verify(project)


@pytest.mark.parametrize(
    ("style", "words"),
    [
        ("endless", r"washer publishes on bags.\*.taken"),
        ("stirs", "washers.seen changes"),
        ("no-ack", r"will deliver again to washer on bags.\*.taken"),
    ],
)
def test_a_fleet_that_never_settles_has_no_verdict(tmp_path, style, words):
    with pytest.raises(CannotTell, match=f"(?s)There is no verdict: the fleet did not settle.*{words}"):
        verify(laundry(tmp_path, style))


def test_what_the_contract_ignores_may_go_on(tmp_path):
    assert verify(laundry(tmp_path, "stirs", state={"ignore": ["washers.seen"]})).snapshot.promised


def test_half_a_flow_is_refused(tmp_path):
    project = laundry(tmp_path, "quick").edit(
        "simmatrix.yaml", '"laundry:counter"', '"laundry:counter", "consumes": "door"'
    )
    with pytest.raises(ContractError, match=r"nothing triggers washer, while the flow is given for counter.*discover"):
        project.generate()


@pytest.mark.parametrize("step", ["When messages from counter are dropped", "Then the fleet recovers"])
def test_a_step_that_needs_a_prediction_says_so(tmp_path, step):
    done = laundry(tmp_path, "quick").feature(f"Scenario: s\n  {step}\n").behave()
    assert done.code
    assert "needs the fleet's flow, and the contract has none" in done.out


def test_the_commands_know_that_there_is_no_matrix(tmp_path):
    project = laundry(tmp_path, "quick", faults=["dropped"])
    assert "these keys have no effect without a flow: faults" in project.simmatrix("generate").out
    assert json.loads(project.simmatrix("plan", "--json").out)["rows"]["matrix"] == 0
    assert "--full needs the fleet's flow" in project.simmatrix("run", "--full").out
    assert "All held. Scenarios: 2 passed" in project.simmatrix("run", "--tags", "@ci").out
    page = project.read("simmatrix-results/report.html")
    assert "rows under @matrix" not in page
    assert "What losing each agent costs" not in page
