"""The README's contract, steps and make targets. Its `simmatrix` commands run from the wheel, in test_installed."""

import re

from tests.adoption.documents import blocks
from tests.projects import ROOT, Project

BLOCKS = blocks((ROOT / "README.md").read_text())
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


def test_its_contract_runs(tmp_path):
    (contract,) = shown("yaml")
    project = Project(tmp_path).write("simmatrix.yaml", contract).write("shop/__init__.py", "")
    passing = 'await bus.publish("orders.accepted", message.data)'
    project.write("shop/intake.py", SERVICE.format(subscription='"orders.new"', action=passing))
    project.write("shop/billing.py", SERVICE.format(subscription='"orders.accepted", "billing"', action=BILL))
    done = project.generate().behave("--tags=@ci")
    assert done.code == 0, done.out


def test_its_scenario_holds_for_the_reference_fleet(tmp_path):
    (scenario,) = shown("gherkin")
    done = Project.aviary(tmp_path).feature(scenario).behave()
    assert done.code == 0, done.out
    assert "2 scenarios passed" in done.out


def test_its_make_targets_exist():
    targets = re.findall(r"^make ([\w-]+)", "".join(shown("sh")), re.MULTILINE)
    assert targets
    assert set(targets) <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
