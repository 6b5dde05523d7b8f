"""Mistakes in signals, stubs and addresses, and what the backends say that they cannot run."""

import pytest

from simmatrix_bdd import ContractError
from tests.contract.test_contract import load

BASE = """\
version: 1
fleet: kiosk
signal:
  agent: door
  http: POST /orders
stubs:
  bank:
    routes: {POST /charges: {status: 201}}
agents:
  door:
    command: [door, "{{ port }}"]
    consumes: signal
    produces: placed
  till:
    command: [till, "{{ stub.bank }}"]
    consumes: placed
    needs: bank
"""
HTTP = "  http: POST /orders\n"


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("agent: door", "agent: dor", 4, 'unknown agent "dor"'),
        ("POST /orders", "/orders", 5, "and a path, such as"),
        ("POST /orders", "POST http://elsewhere/orders", 5, "and a path, such as"),
        ("POST /orders", "POST /orders/{{ idd }}", 5, "idd"),
        (HTTP, "", 3, "wanted http or command"),
        (HTTP, HTTP + "  subject: go\n", 4, "both subject and agent"),
        (HTTP, HTTP + "  command: [curl]\n", 6, "both http and command"),
        (HTTP, HTTP + "  request: true\n", 6, "request goes with subject"),
        (HTTP, HTTP + "  status: 99\n", 6, "status"),
        (HTTP, HTTP + "  headers: {A B: c}\n", 6, "header"),
        (HTTP, HTTP + '  headers: {A: "b\\nC: d"}\n', 6, "on one line"),
        (HTTP, HTTP + "  payload_file: gone.bin\n", 6, 'no file "gone.bin"'),
        (HTTP, HTTP + "  files: {clip: gone.ogg}\n", 6, 'no file "gone.ogg"'),
        (HTTP, HTTP + '  payload: {a: "{{ files.clip }}"}\n', 6, 'unknown file "clip"'),
        ('[door, "{{ port }}"]', "[door]", 5, "door has no port"),
        ("{{ stub.bank }}", "{{ stub.bonk }}", 15, 'unknown stub "bonk"'),
        ("{{ stub.bank }}", "{{ address.till }}", 15, "till has no port"),
        ("    needs: bank\n", "", 7, 'no handler has "needs: bank"'),
        ("POST /charges:", '"POST /charges/{id}":', 8, "wanted * for a part"),
        ("{status: 201}", "{json: 1, text: a}", 8, "json or text"),
        ("    routes:", "    slow: 5m\n    routes:", 8, "less than bus.timeout"),
        ("stubs:", "bus: {address: localhost}\nstubs:", 6, "port"),
        ("stubs:", "bus: {address: localhost:4222}\nreaches: db:4222\nstubs:", 7, "4222 is given twice"),
        ("    consumes: signal", "    port: 70000\n    consumes: signal", 12, "port"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_mistake_gives_one_message_with_its_line(tmp_path, old, new, line, words):
    assert old in BASE
    with pytest.raises(ContractError) as caught:
        load(tmp_path, BASE.replace(old, new))
    (message,) = str(caught.value).splitlines()
    assert f"simmatrix.yaml:{line}: " in message
    assert words in message


def test_each_backend_says_what_it_cannot_run(tmp_path):
    contract = load(tmp_path, BASE)
    assert "door, till (a command needs @process" in contract.obstacle("in-process")
    assert contract.obstacle("process") is None
    played = load(tmp_path, BASE.replace('command: [till, "{{ stub.bank }}"]', "stand_in: {}"))
    assert "a stand-in only speaks NATS, so it cannot play till" in played.obstacle("process")
