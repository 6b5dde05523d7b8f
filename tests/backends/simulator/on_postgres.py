"""A probe that has a PostgreSQL database, and what the harness sees of it."""

from simmatrix_bdd import SimFleet
from simmatrix_bdd.rule_chain import Rule
from tests.support.probes import probe_project

SCHEMA = """
    CREATE TABLE tally (n int);
    INSERT INTO tally VALUES (0);
    CREATE FUNCTION bump() RETURNS void LANGUAGE sql AS 'UPDATE tally SET n = n + 1';
"""


def postgres_probe(folder, url, handle, *, top="", env=None, schema=SCHEMA, queries=None, agent=None, **keys):
    database = {"server": url, "schema": "tally.sql", "queries": queries or {"tally": "SELECT n FROM tally"}}
    agent = {"env": {"URL": "{{ db_url }}"} | (env or {})} | (agent or {})
    top = f"URL = os.environ['URL']\n{top}"
    project = probe_project(folder, handle, top=top, agent=agent, database=database, **keys)
    return project.write("tally.sql", schema).edit("simmatrix.yaml", '"DB": "{{ db_path }}",', "")


class Effects(Rule):
    def __init__(self):
        self.kinds = []

    def allows(self, instance, kind, subject):
        self.kinds.append(kind)
        return True


class AskedOf(Rule):
    """Lists the asks. `plan` has kinds, each with the way in which the next ask of that kind fails, or None."""

    def __init__(self, *plan):
        self.asks, self.plan = [], list(plan)

    def fails(self, ask):
        self.asks.append(ask)
        if not self.plan or self.plan[0][0] != ask.kind:
            return None
        way = self.plan.pop(0)[1]
        assert way in (None, *ask.ways)
        return way


def commits_before_each_message(project):
    """By what the probe said."""
    effects = Effects()
    with SimFleet(project.contract) as fleet:
        fleet.deployment.chain.add(effects)
        said = [message.json() for message in fleet.run().messages]
    counts = [part.count("commit") for part in " ".join(effects.kinds).split("publish")]
    return dict(zip(said, counts, strict=False))
