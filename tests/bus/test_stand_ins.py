import pytest

from simmatrix_bdd import ContractError, FleetFailure, Rows, SimFleet, frontier
from tests.predict.test_shapes import REJECTING, SHAPES, check
from tests.support.projects import Project
from tests.support.rig import DOCKER, REAL, need_backend

pytestmark = pytest.mark.usefixtures("fresh_backends")

PAYLOAD = {"id": "{{ id }}", "root": "{{ input.root }}", "sensor": "{{ input.sensor }}", "kind": "{{ agent }}"}
PLAYED = {"payload": PAYLOAD, "origin": "{{ input.root }} {{ input.sensor }}"}


def playing(shape, name, stand_in):
    return SHAPES[shape] | {name: SHAPES[shape][name] | {"stand_in": stand_in}}


@pytest.mark.parametrize(
    ("shape", "name"),
    [
        ("any", "join"),
        ("all", "join"),
        ("correlator", "b"),
        ("handlers", "worker"),
        ("requests", "worker"),
        ("requests", "lookup"),
    ],
)
def test_a_stand_in_does_what_the_contract_says(tmp_path, shape, name):
    contract = Project.toy(tmp_path, playing(shape, name, {"payload": {}} if name == "lookup" else PLAYED)).contract
    for case in [*Rows(contract)[::3], *frontier(contract)]:
        check(contract, case)


def test_a_stand_in_without_its_server_publishes_nothing(tmp_path):
    agents = playing("requests", "worker", PLAYED)
    agents["worker"]["produces"] = "worked"
    with SimFleet(Project.toy(tmp_path, agents).contract) as fleet:
        fleet.signal()
        fleet.kill("lookup")
        fleet.signal()
        assert [message.subject for message in fleet.snapshot.messages].count("worked") == 1


@pytest.mark.parametrize(
    ("drops", "failure"),
    [
        ("{{ 'reject' in input }}", None),
        ("{{ false }}", "unexpected"),
        ("{{ input.reject }}", "wanted one expression that is true or false"),
    ],
)
def test_a_stand_in_drops_what_its_test_says(tmp_path, drops, failure):
    contract = Project.toy(tmp_path, playing("all", "a", PLAYED | {"drops": drops}), signals=REJECTING).contract
    with SimFleet(contract) as fleet:
        fleet.signal("odd")
        fleet.signal()
        if failure:
            with pytest.raises(FleetFailure, match=failure):
                fleet.verify()
        else:
            fleet.verify()


def test_a_stand_in_in_dropped_by_needs_a_test(tmp_path):
    with pytest.raises(ContractError, match=r"agents\.a\.stand_in: .*add drops"):
        _ = Project.toy(tmp_path, playing("all", "a", PLAYED), signals=REJECTING).contract


def test_a_payload_that_cannot_be_filled_in_names_the_key(tmp_path):
    contract = Project.toy(tmp_path, playing("all", "a", {"payload": "{{ input.colour }}"})).contract
    with pytest.raises(FleetFailure, match='"colour" is not set'):
        check(contract)


def test_the_run_says_which_records_went_unchecked(tmp_path):
    done = Project.toy(tmp_path, playing("all", "b", PLAYED)).generate().behave("--tags=@healthy", "--tags=@ci")
    assert done.code == 0, done.out
    assert "the stored records of b went unchecked" in done.out


@pytest.mark.parametrize("backend", REAL)
def test_a_durable_stand_in_catches_up(tmp_path, backend):
    need_backend(backend)
    agents = {"slow": {"consumes": "go", "produces": "out", "durable": True, "stand_in": {"payload": "{{ input }}"}}}
    contract = Project.toy(tmp_path, agents, bus={"jetstream": True, "timeout": "2m"}, docker=DOCKER).contract
    with SimFleet(contract, backend=backend) as fleet:
        fleet.signal()
        fleet.stop("slow")
        fleet.signal()
        assert len(fleet.snapshot.messages) == 1
        fleet.start("slow")
        assert [m.json() for m in fleet.snapshot.messages] == [m.json() for m in fleet.snapshot.signals]
