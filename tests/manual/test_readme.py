"""The README's defect, contract, scenario and make targets. Its first project runs in test_installed."""

import re
import sys
from pathlib import Path

from tests.support.documents import blocks, follow
from tests.support.projects import ROOT, Project

README = (ROOT / "README.md").read_text()
BLOCKS = blocks(README)
SERVICE = """
    import os, nats, sqlalchemy

    async def main():
        engine = sqlalchemy.create_engine(os.environ["DATABASE_URL"])
        with engine.begin() as db:
            db.exec_driver_sql("CREATE TABLE IF NOT EXISTS ledger (order_id, kind)")
        bus = await nats.connect(os.environ["NATS_URL"])
        async for message in (await bus.subscribe({subscription})).messages:
            {action}
"""
BILL = """with engine.begin() as db: db.exec_driver_sql("INSERT INTO ledger VALUES (?, 'billing')", (message.data,))"""


def shown(kind):
    return [block["text"] for block in BLOCKS if block["kind"] == kind]


def test_it_opens_with_the_failure_that_a_reader_gets(tmp_path):
    assert follow(README, Project(tmp_path), Path(sys.executable).parent) == 2


def test_its_contract_runs(tmp_path):
    _, contract = shown("yaml")
    project = Project(tmp_path).write("simmatrix.yaml", contract).write("shop/__init__.py", "")
    passing = 'await bus.publish("orders.accepted", message.data)'
    project.write("shop/intake.py", SERVICE.format(subscription='"orders.new"', action=passing))
    project.write("shop/billing.py", SERVICE.format(subscription='"orders.accepted", "billing"', action=BILL))
    done = project.generate().behave("--tags=@ci")
    assert done.code == 0, done.out


def test_its_scenario_holds_for_the_reference_fleet(tmp_path):
    _, scenario = shown("gherkin")
    assert " ".join(scenario.split()) in " ".join((ROOT / "features/agent_failure.feature").read_text().split())
    done = Project.aviary(tmp_path).feature(scenario).behave()
    assert done.code == 0, done.out
    assert "\n1 scenario passed" in done.out


def test_its_make_targets_exist():
    targets = re.findall(r"^make ([\w-]+)", "".join(shown("sh")), re.MULTILINE)
    assert targets
    assert set(targets) <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
