"""`*` in `produces`: subjects that hold an id."""

import pytest

from simmatrix_bdd import ContractError, FleetFailure, Rows, SimFleet
from tests.support.projects import Project

PUBLISH = "self.bus.publish(subject,"


def ticketing(folder, mailer="tickets.*.opened"):
    agents = {
        "desk": {"consumes": "go", "produces": ["tickets.*.opened", "tickets.*.logged"], "instances": [1, 2]},
        "mailer": {"consumes": mailer, "produces": "mail.*", "stores": True},
        "archive": {"consumes": "tickets.>", "stores": True},
        "judge": {"consumes": ["tickets.*.logged", "mail.*"], "trigger": "all", "stores": True},
    }
    return Project.toy(folder, agents).edit("toy.py", PUBLISH, 'self.bus.publish(subject.replace("*", event["id"]),')


def verify(contract, row=None):
    with SimFleet(contract, row) as fleet:
        fleet.signal()
        fleet.verify()


def test_every_row_holds(tmp_path):
    contract = ticketing(tmp_path).contract
    for row in Rows(contract):
        verify(contract, row)


@pytest.mark.parametrize("token", ['event["id"] + ".x"', '"a.b"'])
def test_a_subject_of_another_shape_fails(tmp_path, token):
    with pytest.raises(FleetFailure, match=r"tickets\.\S+\.\S+\.opened"):
        verify(ticketing(tmp_path).edit("toy.py", '"*", event["id"]', f'"*", {token}').contract)


def test_a_consumer_of_only_some_ids_is_refused(tmp_path):
    with pytest.raises(ContractError, match=r'"tickets.7.opened" takes only some of "tickets.\*.opened"'):
        verify(ticketing(tmp_path, "tickets.7.opened").contract)
