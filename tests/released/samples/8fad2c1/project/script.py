"""Uses all of the Python API, as a project's own test would."""

from simmatrix_bdd import CannotTell, ContractError, FleetFailure, Rows, SimFleet, frontier, load_contract


def raises(kind, action):
    try:
        action()
    except kind:
        return True
    return False


contract = load_contract("simmatrix.yaml")
rows = Rows(contract)

for case in [*rows[::3], *frontier(contract)]:
    with SimFleet(contract, case, backend="in-process", seed=1) as fleet:
        fleet.run()
        fleet.verify()

with SimFleet("simmatrix.yaml") as fleet:
    fleet.signal()
    (signal,) = fleet.snapshot.signals
    sample, finding, alarm = fleet.snapshot.messages
    assert (signal.subject, signal.json()["soot"]) == ("fire.air", 9)
    assert (sample.instance, sample.subject) == ("sensor-1", "fire.sample")
    assert finding.json()["root"] == signal.json()["id"]
    assert fleet.snapshot.rows("entities") == [{"id": alarm.json()["id"], "room": "room-07"}]
    assert fleet.expected.entities == 1
    assert fleet.expected.stored == {"sample": 1, "smoke.found": 1}
    assert fleet.expected.published == {"sample": 1, "smoke.found": 1, "alarm": 1}
    assert "smoke is listening" in fleet.output("smoke-1")

spread = next(row for row in rows if row.case.hosts == 3)
with SimFleet(contract, spread) as fleet:
    fleet.signal()
    for harm, mend in [(fleet.stop, fleet.start), (fleet.kill, fleet.start), (fleet.cut_off, fleet.reconnect)]:
        alarms = len(fleet.snapshot.rows("entities"))
        harm("smoke")
        fleet.signal()
        assert len(fleet.snapshot.rows("entities")) == alarms
        mend("smoke")
        fleet.signal()
        assert len(fleet.snapshot.rows("entities")) == alarms + 1
        fleet.verify()

assert issubclass(FleetFailure, AssertionError)
assert raises(ContractError, lambda: load_contract("schema.sql"))
assert raises(CannotTell, lambda: SimFleet(contract, backend="abacus"))
print("The script passed.")
