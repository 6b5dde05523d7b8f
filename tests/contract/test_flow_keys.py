"""Flows that contradict themselves."""

import pytest

from simmatrix_bdd import ContractError
from tests.contract.test_contract import load

BASE = """\
version: 1
fleet: shop
signal: {subject: go, payload: {id: "{{ id }}", items: [tea], total: 3}}
signals:
  ping: {subject: ping, payload: {}}
agents:
  pong: {consumes: ping, produces: pong}
  bank: {serves: charge}
  till:
    consumes: go
    produces: paid
"""
PAID = "    produces: paid\n"


@pytest.mark.parametrize(
    ("new", "line", "words"),
    [
        ('    produces: "paid.{id}"\n', 11, "'*' for a token that varies"),
        ("    produces: {subject: paid, times: 0}\n", 11, "a number from 1"),
        ("    produces: {subject: paid, tims: 2}\n", 11, 'did you mean "times"'),
        ("    produces: {subject: paid, when: signal.total > 3}\n", 11, "one expression in quotes"),
        ('    produces: {subject: paid, when: "{{ signal.totl > 3 }}"}\n', 11, "for the usual signal"),
        ('    produces: {subject: paid, when: "{{ signal.id == 3 }}"}\n', 11, "only known in a run"),
        ('    produces: {subject: paid, when: "{{ signal.id }}"}\n', 11, "only known in a run"),
        ('    produces: {subject: paid, when: "{{ input.total }}"}\n', 11, 'unknown name "input"'),
        ('    produces: {subject: paid, times: "{{ signal.items }}"}\n', 11, "wanted a whole number"),
        ('    produces: {subject: paid, times: "{{ 9 ** (9 ** 9) }}"}\n', 11, "cannot fill in"),
        ("    produces: {subject: paid, fuses_as: coin}\n", 11, "no correlator with links"),
        ("    produces: [paid, paid]\n", 11, "listed twice"),
        ("    produces: go\n", 11, "or a limit on one of them"),
        (PAID + "    after: 2\n    trigger: any\n", 12, "both trigger and after"),
        (PAID + "    after: 2\n    limit: 2\n", 13, "both after and limit"),
        (PAID + "    otherwise: unpaid\n", 12, "wanted needs"),
        (PAID + "    retries: true\n", 12, "wanted needs"),
        (PAID + "    needs: bank\n    otherwise: no\n    retries: true\n", 14, "does not keep its input"),
        (PAID + "    links: [[a, b]]\n", 12, "the correlator's window"),
        (PAID + "    links: [a, b]\n", 12, "lists of names"),
        (PAID + "  log: {bystander: true, stores: 0}\n", 12, "a bystander"),
        (PAID + '    when: "{{ signal.total }}"\n    stand_in: {}\n', 12, "a stand-in sees its input"),
        (PAID + "  log: {serves: paid, produces: logged}\n", 11, '"needs: log"'),
        (PAID + "  log: {serves: note, produces: logged, after: 2}\n", 12, "acts on each request"),
        (PAID + "  log: {handlers: {serves: note, consumes: paid}}\n", 12, "a handler for each"),
        (PAID + "    needs: log\n  log: {handlers: [{serves: a}, {serves: b}]}\n", 12, "the subject that is asked"),
        (PAID + "    needs: log\n  log: {serves: a, produces: go}\n", 11, "a cycle"),
        (PAID + "exceptions: {down: bnk, reason: r, then: x}\n", 12, 'did you mean "bank"'),
        (PAID + "exceptions: {signal: pong, reason: r, then: x}\n", 12, 'unknown signal "pong"'),
        (PAID + "exceptions: {reason: r, then: x}\n", 12, "wanted down or signal"),
        (PAID + "exceptions: {down: bank, reason: r}\n", 12, "required"),
        (PAID + "    can_fail: false\nexceptions: {down: till, reason: r, then: x}\n", 13, "no scenario would match"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_one_mistake_gives_one_message_with_its_line(tmp_path, new, line, words):
    with pytest.raises(ContractError) as caught:
        load(tmp_path, BASE.replace(PAID, new))
    (message,) = str(caught.value).splitlines()
    assert words in message
    assert f"simmatrix.yaml:{line}: " in message


def test_an_expression_need_not_fit_a_signal_that_never_reaches_it(tmp_path):
    contract = load(
        tmp_path, BASE.replace(PAID, '    produces: {subject: paid, times: "{{ signal.items | length }}"}\n')
    )
    assert contract.signals["ping"].payload == {}
