"""What `check` says of `earlier`, `may_refuse`, `vary`, `journeys` and `sometimes`."""

import pytest

from simmatrix_bdd.contract import ContractError
from simmatrix_bdd.explore.drawn.values import check_schemas
from simmatrix_bdd.predict.rows import Rows
from tests.fleets.inns import inn
from tests.support.projects import Project

GUEST = "{type: string, minLength: 1, maxLength: 20}"
BOOKING = "earlier.signal.answer.booking"


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("    guest: {", "    gest: {", 12, 'the payload has no field "gest"; did you mean "guest"'),
        (GUEST, "{type: string, minLength: 3, maxLength: 2}", 12, "no value can be drawn from this schema"),
        ("minimum: 0.01, maximum: 999", "minimum: 0.011, maximum: 0.019", 14, "no value satisfies this schema"),
        (GUEST, "{type: [string, null]}", 12, '"null" needs its quotes'),
        (GUEST, "{minLength: 1}", 12, "it has no type"),
        (GUEST, "{type: string, format: emial}", 12, 'did you mean "email"'),
        (GUEST, "{type: text}", 12, "this is no JSON Schema"),
        (GUEST, "{type: string, maxLenght: 2}", 12, 'no keyword "maxLenght"; did you mean "maxLength"'),
        (GUEST, "{$ref: 'other.json'}", 12, "a $ref has to stay within its schema"),
        (BOOKING, "earlier.signl.answer.booking", 19, 'unknown signal "signl"; did you mean "signal"'),
        (BOOKING, "earlier.signal.booking", 19, "wanted earlier.NAME.answer or earlier.NAME.payload"),
        (BOOKING, "earlier.mail.answer", 19, '"mail" is only published, so it has no answer'),
        (BOOKING, "earlier.pay.answer", 16, "so none is first"),
        ("guest: Ada", 'guest: "{{ earlier.mail.payload }}"', 10, "the usual signal comes first"),
        ("request: false,", "request: false, may_refuse: 404,", 26, "only published has no answer"),
        ("[signal, pay, cancel]", "[pay, signal]", 28, '"pay" uses earlier.signal; wanted signal before it'),
        ("[signal, pay, cancel]", "[signal, cancle]", 28, 'did you mean "cancel"'),
        ("[signal, pay, cancel]", "[{wait: 1h}]", 28, "wanted a signal in it"),
        ("{wait: 1h}", "{wait: 60}", 29, "a duration with a unit"),
        ("{wait: 1h}", "{sleep: 1h}", 29, "a wait such as {wait: 24h}"),
    ],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, old, new, line, said):
    project = inn(tmp_path).edit("simmatrix.yaml", old, new)
    with pytest.raises(ContractError) as caught:
        check_schemas(project.contract)
    assert any(f"simmatrix.yaml:{line}:" in each and said in each for each in str(caught.value).splitlines())


@pytest.mark.slow
def test_check_reads_the_schemas_and_the_sql_and_leaves_nothing_behind(tmp_path):
    project = inn(tmp_path)
    assert project.simmatrix("check").code == 0
    assert not (tmp_path / ".hypothesis").exists()
    done = project.edit("simmatrix.yaml", GUEST, "{enum: []}").simmatrix("check")
    assert (done.code, "simmatrix.yaml:12" in done.out) == (2, True)
    done = project.edit("simmatrix.yaml", "SELECT * FROM refunds\n", "SELECT * FROM refund\n").simmatrix("check")
    assert 'there is no table or query "refund"' in done.out


def test_vary_is_inherited_only_with_the_payload(tmp_path):
    contract = inn(tmp_path).edit("simmatrix.yaml", "  mail: {", "  vip: {headers: {Vip: 'yes'}}\n  mail: {").contract
    assert contract.signal_named("vip").vary == contract.signal.vary
    assert contract.signal_named("pay").vary == {}


def test_a_signal_that_uses_earlier_adds_no_row_and_needs_no_handler(tmp_path):
    agents = {"a": {"consumes": "go", "stores": True}}
    rows = Rows(Project.toy(tmp_path, agents).contract).total
    later = {"subject": "undo", "payload": "{{ earlier.signal.payload }}"}
    assert Rows(Project.toy(tmp_path, agents, signals={"undo": later}).contract).total == rows
