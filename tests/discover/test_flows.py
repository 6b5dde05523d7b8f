"""`discover` on flows as they are written. Each result passes its frontier, which a planted defect then fails."""

import json
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from simmatrix_bdd import CannotTell, FleetFailure, frontier
from simmatrix_bdd.discover.discovery import discover_contract
from simmatrix_bdd.scenario.case import CaseBuilder
from simmatrix_bdd.scenario.events import SIGNAL
from tests.predict.test_shapes import check
from tests.support.projects import Project

pytestmark = pytest.mark.usefixtures("fresh_backends")

SCHEMA = """
    CREATE TABLE loans (id TEXT, state TEXT);
    CREATE TABLE slips (id TEXT, what TEXT);
    CREATE TABLE books (id TEXT, clues TEXT);
    CREATE TABLE shelf (title TEXT, copies INTEGER);
    INSERT INTO shelf VALUES ('emma', 10);
"""
ENV = {"BUS": "{{ nats_url }}", "DB": "{{ db_path }}", "ME": "{{ instance }}"}


class Library:
    def __init__(self, folder, *agents, env=None, **keys):
        self.project = Project(folder).write("library.sql", SCHEMA)
        shutil.copy(Path(__file__).with_name("library.py"), folder)
        skeleton = {
            "version": 1,
            "fleet": "library",
            "env": ENV | (env or {}),
            "signal": {"subject": "borrow", "payload": {"id": "{{ id }}"}},
            "database": {"schema": "library.sql"},
            "agents": {name: {"python": f"library:{name}"} for name in agents},
        }
        with (folder / "skeleton.yaml").open("w") as stream:
            YAML().dump(skeleton | keys, stream)

    def discover(self, watch=None):
        skeleton = self.project.folder / "skeleton.yaml"
        self.text, notes, self.trouble = discover_contract(skeleton, None, watch, claims=False)
        self.notes = "\n".join(notes)
        self.keys = YAML(typ="safe").load(self.text)
        self.agents = self.keys["agents"]
        self.project.write("simmatrix.yaml", self.text)
        print(self.text, self.notes, sep="\n")
        return self

    def passes(self):
        assert self.trouble is None
        contract = self.project.contract
        for case in frontier(contract):
            check(contract, case, contract.backend)
        return self

    def with_fault(self, agent):
        return self.project.write(
            "simmatrix.yaml", json.dumps(self.keys | {"env": self.keys["env"] | {"FAULT": f"{agent}-1"}})
        ).contract

    def catches(self, agent):
        contract = self.with_fault(agent)
        with pytest.raises(FleetFailure, match=r"(?s)stored.*missing"):
            for case in frontier(contract):
                check(contract, case, contract.backend)


@pytest.mark.parametrize("agent", ["answering_desk", "frail_desk"])
def test_a_signal_that_is_answered_becomes_a_request(tmp_path, agent):
    found = Library(tmp_path, agent).discover().passes()
    assert found.keys["signal"]["request"] is True
    found.catches(agent)


@pytest.mark.parametrize(
    ("agent", "keys", "error"),
    [("clumsy", {}, "KeyError"), ("answering_desk", {"request": False}, "no reply subject")],
)
def test_a_fleet_that_logs_a_traceback_is_not_healthy(tmp_path, agent, keys, error):
    signal = {"subject": "borrow", "payload": {"id": "{{ id }}"}} | keys
    done = Library(tmp_path, agent, "desk", signal=signal).project.simmatrix(
        "discover", "--no-claims", "--contract", "skeleton.yaml"
    )
    assert done.code == 2
    assert f"{agent}-1 logged a traceback" in done.out
    assert error in done.out
    assert "Review the lines" not in done.out


def test_a_server_gets_the_credit_for_its_row_and_its_caller_an_otherwise(tmp_path):
    found = Library(tmp_path, "kiosk", "register").discover()
    server = found.agents["register"]
    assert (server["serves"], server["produces"], server["stores"]) == ("register.add", "loan.asked", True)
    regardless, asking = sorted(found.agents["kiosk"]["handlers"], key=lambda handler: "needs" in handler)
    assert (regardless["stores"], asking["needs"]) == (True, "register")
    assert asking["otherwise"]["subject"] == "loan.postponed"
    found.passes().catches("register")


def test_a_caller_that_tries_for_ever_is_told(tmp_path):
    found = Library(tmp_path, "stubborn", "register").discover()
    assert "with register down, stubborn gets borrow again and again" in found.notes
    assert (found.trouble, found.agents["stubborn"]["needs"]) == (None, "register")


def test_a_written_key_goes_into_the_handlers(tmp_path):
    agents = {"kiosk": {"python": "library:kiosk", "needs": "register"}, "register": {"python": "library:register"}}
    found = Library(tmp_path, agents=agents).discover().passes()
    assert "see that your `needs` is in the right one" in found.notes


def test_an_orchestrator_with_ids_counts_and_branches(tmp_path):
    usual = {"id": "{{ id }}", "books": ["emma", "ulysses"], "fines": 0}
    signals = {
        "fined": {"payload": usual | {"fines": 7}},
        "long": {"payload": usual | {"books": ["emma", "dune", "ubik"]}},
    }
    signal = {"subject": "borrow", "payload": usual}
    found = Library(tmp_path, "conductor", "stacks", "warden", signal=signal, signals=signals).discover().passes()
    split, gather, close = found.agents["conductor"]["handlers"]
    assert split["produces"] == {"subject": "find.*", "times": "{{ signal.books | length }}"}
    assert (gather["after"], gather["produces"]) == ("{{ signal.books | length }}", "loan.*.complete")
    assert (close["consumes"], close["stores"]) == ("loan.*.granted", True)
    branches = {entry["subject"]: entry["when"] for entry in found.agents["warden"]["produces"]}
    assert branches == {"loan.*.granted": "{{ signal.fines != 7 }}", "loan.*.refused": "{{ signal.fines == 7 }}"}
    found.catches("stacks")


def test_branches_after_a_count_are_one_handler_with_its_need(tmp_path):
    usual = {"id": "{{ id }}", "books": ["emma", "ulysses"], "fines": 0}
    signals = {"fined": {"payload": usual | {"books": ["emma", "dune", "ubik"], "fines": 7}}}
    agents = "conductor", "stacks", "bursar", "register"
    found = Library(tmp_path, *agents, signal={"subject": "borrow", "payload": usual}, signals=signals).discover()
    bursar = found.passes().agents["bursar"]
    assert (bursar["after"], bursar["otherwise"]["subject"]) == ("{{ signal.books | length }}", "refused")


def test_what_fits_no_rule_is_told_and_described_in_total(tmp_path):
    usual = {"id": "{{ id }}", "books": ["emma", "dune", "ubik", "kim"]}
    signal, signals = {"subject": "borrow", "payload": usual}, {"fined": {"payload": usual | {"fines": 7}}}
    found = Library(tmp_path, "conductor", "picky", signal=signal, signals=signals).discover().passes()
    assert "no rule says when picky publishes on picked" in found.notes
    picking = next(handler for handler in found.agents["picky"]["handlers"] if "after" in handler)
    assert (picking["when"], picking["produces"]["times"]) == ("{{ name != 'fined' }}", 2)


def test_a_message_without_a_cause_is_told_and_left_out(tmp_path):
    found = Library(tmp_path, "desk", "relay", "stamps", env={"STAMPS": "{{ db_path }}"}).discover().passes()
    assert "relay publishes on carded without having been handed a message" in found.notes
    assert "stores" not in found.agents["stamps"]


def test_retries_get_a_limit(tmp_path):
    found = Library(tmp_path, "caller", "absentee", "nagger").discover().passes()
    retry, give_up = found.agents["nagger"]["handlers"]
    assert (retry["limit"], give_up["after"]) == (2, 3)


@pytest.mark.parametrize("agent", ["approver", "courier"])
def test_updates_are_told_and_checked(tmp_path, agent):
    found = Library(tmp_path, "desk", "approver", "courier", "counter").discover().passes()
    assert f"{agent} updates state of loans in the store main. That is counted" in found.notes
    assert "counter updates copies of shelf in the store main. No guessed query checks that" in found.notes
    found.catches(agent)


def test_rows_that_are_deleted_again_are_not_counted(tmp_path):
    found = Library(tmp_path, "desk", "shredder").discover().passes()
    assert "shredder deletes from loans" in found.notes
    assert "stores" not in found.agents["desk"]


def test_files_that_the_skeleton_does_not_name_become_stores(tmp_path):
    env = {"CARDS": "{{ case_dir }}/cards.db", "STAMPS": "{{ case_dir }}/stamps.sqlite"}
    found = Library(tmp_path, "cards", "stamps", env=env).discover().passes()
    assert "the SQLite file stamps.sqlite, which the skeleton does not name" in found.notes
    assert [store["file"] for store in found.keys["databases"].values()] == ["cards.db", "stamps.sqlite"]
    found.catches("stamps")


def test_a_file_beside_the_contract_is_told(tmp_path):
    found = Library(tmp_path, "cards", env={"CARDS": "{{ contract_dir }}/cards.db"}).discover()
    assert "writes to cards.db beside the contract" in found.notes


def test_tables_that_agents_make_may_be_missing(tmp_path):
    env = {"CARDS": "{{ db_path }}", "STAMPS": "{{ db_path }}"}
    Library(tmp_path, "cards", "stamps", env=env).discover().passes().catches("stamps")


def test_a_binary_signal(tmp_path):
    found = Library(tmp_path, "scanner", signal={"subject": "borrow", "payload": b"\x08\xff\x01"}).discover().passes()
    assert found.agents["scanner"]["produces"] == "scanned"


def test_dead_letters_are_allowed_after_a_fault(tmp_path):
    found = Library(tmp_path, "careful", "alarm", faults=["malformed"]).discover().passes()
    assert (found.agents["careful"]["on_error"], found.agents["alarm"]["on_error"]) == ("loan.unreadable", "alarm.rang")
    done = found.project.generate().behave("features/chaos.feature")
    assert done.code == 0, done.out
    assert "malformed" in done.out


def test_bystanders(tmp_path):
    found = Library(tmp_path, "kiosk", "register", "clock", "spy", "alarm", "auditor").discover().passes()
    assert [name for name, agent in found.agents.items() if not agent.get("bystander")] == ["kiosk", "register"]
    assert found.keys["bus"]["ignore"] == "tick.*"


def test_inputs_that_fuse_only_through_a_third(tmp_path):
    readers = {name: {"python": "library:reader"} for name in ("title", "author", "barcode")}
    found = Library(tmp_path, agents=readers | {"cataloguer": {"python": "library:cataloguer"}}).discover().passes()
    assert found.agents["cataloguer"]["links"] == [["by_author", "by_barcode"], ["by_barcode", "by_title"]]
    losing = found.with_fault("nobody")
    with pytest.raises(FleetFailure, match=r"entities +2 +1"):
        check(losing, CaseBuilder(losing).take_down(["barcode"]).then(SIGNAL).build())


def test_no_contract_is_proposed_that_check_refuses(tmp_path):
    library = Library(tmp_path, "scanner")
    with pytest.raises(CannotTell, match=r"(?s)none is proposed.*nothing to assert.*scanner did nothing"):
        library.discover()


def test_http_a_need_at_a_port_and_a_bucket(tmp_path, nats_server):
    agents = {
        "portal": {
            "python": "library:portal",
            "env": {"PORT": "{{ port }}", "MEMBERS": "http://{{ address.members }}"},
        },
        "members": {"python": "library:members", "env": {"PORT": "{{ port }}"}},
        "holds": {"python": "library:holds"},
    }
    found = Library(
        tmp_path,
        agents=agents,
        bus={"jetstream": True, "buckets": ["holds"], "timeout": "10s"},
        signal={"agent": "portal", "http": "POST /", "payload": {"id": "{{ id }}", "books": ["emma"]}},
        signals={"empty": {"payload": {"books": []}}},
    ).discover(1)
    assert found.trouble is None
    assert (found.agents["portal"]["consumes"], found.agents["portal"]["needs"]) == ("signal", "members")
    assert (found.keys["signals"]["empty"]["status"], found.keys["signals"]["empty"]["dropped_by"]) == (422, "portal")
    assert "the signal empty was not accepted: it got status 422" in found.notes
    assert "the bucket holds, which the skeleton does not name" in found.notes
    found.catches("holds")


PUBLISHING = """
    import asyncio, sys, nats

    async def main():
        bus = await nats.connect(sys.argv[1])
        await bus.publish("borrow", sys.stdin.buffer.read())
        await bus.drain()

    asyncio.run(main())
"""


def test_a_signal_by_command_and_durable_agents_that_retry_or_give_up(tmp_path, nats_server):
    command = ["{{ python }}", "send.py", "{{ nats_url }}"]
    programs = {"alarm": "alarm", "biller": "biller", "quitter": "biller", "enquiries": "enquiries"}
    library = Library(
        tmp_path,
        agents={name: {"python": f"library:{function}"} for name, function in programs.items()},
        bus={"jetstream": True, "streams": {"LOANS": "borrow"}},
        signal={"agent": "alarm", "command": command, "payload": {"id": "{{ id }}"}},
    )
    library.project.write("send.py", PUBLISHING)
    found = library.discover(1)
    assert found.trouble is None
    assert (found.agents["alarm"]["consumes"], found.agents["alarm"]["produces"]) == ("signal", "borrow")
    assert (found.agents["biller"]["retries"], found.agents["quitter"]["retries"]) == (True, False)
