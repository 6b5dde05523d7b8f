"""Secrets stay out of all that a run shows or saves, and masking them changes no verdict."""

import html
import json
from urllib.parse import quote, quote_plus

import pytest

from simmatrix_bdd import FleetFailure, SimFleet, masking
from simmatrix_bdd.goldens import match_golden
from simmatrix_bdd.masking import hide, mask
from tests.support.projects import Project

AGENT = """
import json, os, nats

async def main():
    bus = await nats.connect(os.environ["BUS"])
    async for message in (await bus.subscribe("go")).messages:
        for name in ("CHEF_TOKEN", "INHERITED_PASSWORD", "ELSEWHERE", "PLAIN"):
            print("ERROR", "." * 280, os.environ[name], json.dumps(os.environ[name]), flush=True)
            print(os.environ[name].rpartition(":")[2], flush=True)
        if not os.environ.get("SILENT"):
            await bus.publish("out", json.dumps({"sent": os.environ[os.environ.get("SENDS", "CHEF_TOKEN")]}).encode())
"""
SECRETS = {
    "ONE": "Zq1-taken-by-a-variable",
    "TWO": 'Zq2-"in"<a>&payload/é',
    "THREE": "Zq3-taken-by-a-header",
    "INHERITED_PASSWORD": "Zq4-never-named",
    "ELSEWHERE": "amqp://me:Zq5-in-a-url@elsewhere.invalid",
}
ENV = SECRETS | {"PLAIN": "Visible-value"}


@pytest.fixture(autouse=True)
def _nothing_hidden_yet(monkeypatch):
    monkeypatch.setattr(masking, "_secrets", {})
    monkeypatch.setattr(masking, "_public", set())


@pytest.fixture
def kitchen(tmp_path, monkeypatch):
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)
    payload = {"pad": "." * 118, "login": {"password": "{{ env.TWO }}"}}
    contract = {
        "version": 1,
        "fleet": "kitchen",
        "env": {"BUS": "{{ nats_url }}", "CHEF_TOKEN": "{{ env.ONE }}", "PLAIN": "{{ env.PLAIN }}"},
        "signal": {"subject": "go", "headers": {"Authorization": "Bearer {{ env.THREE }}"}, "payload": payload},
        "agents": {"chef": {"consumes": "go", "produces": "out", "python": "chef:main"}},
    }
    return Project(tmp_path).write("simmatrix.yaml", json.dumps(contract)).write("chef.py", AGENT)


def written(project):
    files = [file for file in project.folder.rglob("*") if file.is_file() and file.suffix != ".pyc"]
    return "".join(file.read_text() for file in files)


def with_keys(project, **keys):
    return project.write("simmatrix.yaml", json.dumps(json.loads(project.read("simmatrix.yaml")) | keys))


def test_a_red_run_shows_and_saves_no_secret(kitchen):
    with_keys(kitchen, validators=["no-errors-logged"]).generate()
    env = ENV | {"SILENT": "1"}
    run = kitchen.simmatrix("run", "--tags", "@healthy and @ci", "--allure", env=env)
    plain = kitchen.behave("--tags=@healthy and @ci", "--junit", env=env)
    assert (run.code, plain.code) == (1, 1)
    for text in (run.out, plain.out, written(kitchen)):
        assert "Zq" not in text
        assert "***" in text and "Visible-value" in text


def test_a_promise_sees_the_secret_and_its_failure_does_not_show_it(kitchen):
    sql = "SELECT payload ->> '$.login.password' AS found FROM signals WHERE found LIKE 'Z_2%'"
    with SimFleet(with_keys(kitchen, promises={"always": {"No login": sql}}).contract) as fleet:
        fleet.signal()
        with pytest.raises(FleetFailure, match=r"found=\*\*\*$"):
            fleet.verify()


def test_a_step_that_compares_a_secret_does_not_show_it(kitchen):
    kitchen.write("chef.py", AGENT.replace('publish("out"', 'publish("out." + os.environ["CHEF_TOKEN"]'))
    with pytest.raises(FleetFailure) as failure, SimFleet(kitchen.contract) as fleet:
        fleet.signal()
    assert "out.***" in str(failure.value)
    assert "Zq" not in repr(failure.value)


def test_a_golden_names_its_secrets_and_tells_them_apart(kitchen, monkeypatch):
    def match(**options):
        with SimFleet(kitchen.contract) as fleet:
            fleet.signal()
            match_golden(fleet, "dinner", **options)

    match(record=True)
    assert "<env.ONE>" in written(kitchen) and "Zq" not in written(kitchen)
    monkeypatch.setenv("ONE", "Zq6-a-new-token")
    match()
    monkeypatch.setenv("SENDS", "INHERITED_PASSWORD")
    with pytest.raises(FleetFailure, match="INHERITED_PASSWORD"):
        match()


def test_doctor_and_discover_show_no_secret(kitchen):
    probe = ["{{ python }}", "-c", "import sys; sys.exit('.' * 275 + str(sys.argv[1:]))", "--api-key", "{{ env.X }}"]
    with_keys(kitchen, agents={"chef": {"python": "chef:main"}})
    kitchen.write("chef.py", AGENT + "        raise ValueError(os.environ['CHEF_TOKEN'])\n")
    discovered = kitchen.simmatrix("discover", "--no-claims", env=ENV).out
    with_keys(kitchen, agents={"chef": {"consumes": "go", "produces": "out", "python": "chef:main", "probe": probe}})
    examined = kitchen.simmatrix("doctor", env=ENV | {"X": "Zq7-after-a-flag"}).out
    for text in (discovered, examined):
        assert "***" in text and "Zq" not in text


@pytest.mark.parametrize(
    "escape",
    [str, repr, json.dumps, quote, quote_plus, html.escape, lambda text: repr(json.dumps(text).encode())],
)
def test_an_escaped_secret_is_masked(escape):
    hide(secret := "Zq a\"b'c/d\\e<f>&é😀\nZq")
    assert mask(escape(secret)).strip("b'\"") == "***"


def test_a_short_secret_mangles_nothing():
    for secret in ("1", "post"):
        hide(secret)
    assert mask("chef-1 found 1 postcard, token=1, by post") == "chef-1 found 1 postcard, token=***, by ***"
