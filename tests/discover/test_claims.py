"""`discover` tries each claim, writes those that held, and comments on the rest."""

import pytest
from ruamel.yaml import YAML

from simmatrix_bdd.discover.discovery import discover_contract
from tests.fleets.value_fleets import ONE_VERSION
from tests.support.projects import Project

pytestmark = pytest.mark.usefixtures("fresh_backends")

SKELETON = """
    version: 1
    fleet: museum
    env: {BUS: "{{ nats_url }}", DB: "{{ db_path }}"}
    signal: {subject: entered, payload: {id: "{{ id }}"}}
    database: {schema: museum.sql}
    agents:
"""
SCHEMA = "CREATE TABLE tickets (id PRIMARY KEY); CREATE TABLE visits (id); CREATE TABLE attempts (id)"
AGENTS = """
    import contextlib, json, os, sqlite3, nats

    async def serve(*statements, tries=2):
        bus = await nats.connect(os.environ["BUS"], max_reconnect_attempts=-1)
        async for message in (await bus.subscribe("entered")).messages:
            for _ in range(tries):
                with contextlib.suppress(sqlite3.OperationalError):
                    with contextlib.closing(sqlite3.connect(os.environ["DB"])) as db, db:
                        for sql in statements:
                            db.execute(sql, json.loads(message.data))
                    break

    async def careful():
        await serve("INSERT OR IGNORE INTO tickets VALUES (:id)")

    async def careless():
        await serve("INSERT INTO visits VALUES (:id)", tries=1)

    async def scribbling():
        await serve("INSERT OR IGNORE INTO tickets VALUES (:id)", "INSERT INTO attempts VALUES (:id)")
"""


def museum(folder, *agents, keys=""):
    project = Project(folder).write("museum.py", AGENTS).write("museum.sql", SCHEMA).write("simmatrix.yaml", SKELETON)
    entries = "".join(f"  {name}:\n    python: museum:{name}\n" for name in agents)
    return project.write("simmatrix.yaml", project.read("simmatrix.yaml") + entries + keys)


def discover(project, **options):
    return discover_contract(project.folder / "simmatrix.yaml", None, None, **options)


def test_what_held_is_claimed_and_passes_and_the_rest_is_a_comment(tmp_path):
    project = museum(tmp_path, "careful", "careless")
    done = project.simmatrix("discover", "--out", "found.yaml")
    assert done.code == 0, done.out
    assert "note: the fleet does not meet 2 of 14 claims" in done.out
    text = project.read("found.yaml")
    assert '#   careless, duplicates: a second copy of its input on "entered", at once\n#     Differs: visits' in text
    assert '#   careless, errors: an error: its statement to "main: INSERT visits" finds the store locked' in text
    contract = project.write("simmatrix.yaml", text).contract
    assert contract.claims_of("careful") == ONE_VERSION
    assert contract.claims_of("careless") == tuple(
        claim for claim in ONE_VERSION if claim not in ("duplicates", "errors")
    )
    done = project.generate().behave("--tags=@survives-duplicates or @survives-restarts")
    assert done.code == 0, done.out
    assert "\n3 scenarios passed" in done.out


def test_a_written_list_is_kept_and_a_claim_in_it_that_fails_is_no_success(tmp_path):
    found = discover(museum(tmp_path, "careless", keys="survives: [duplicates]\n"))
    assert "The contract claims what did not hold. careless, duplicates" in found.trouble
    keys = YAML(typ="safe").load(found.text)
    assert (keys["survives"], "survives" in keys["agents"]["careless"]) == (["duplicates"], False)
    assert "# Claims that held, and that your lists leave out:\n#   careless, reordering, concurrency" in found.text


def test_ignoring_a_scratch_table_is_offered_and_left_to_the_owner(tmp_path):
    found = discover(museum(tmp_path, "scribbling"))
    assert "If that is scratch, it holds with state: {ignore: [attempts]}" in found.text
    keys = YAML(typ="safe").load(found.text)
    assert ("duplicates" in keys["survives"], "state" in keys, found.trouble) == (False, False, None)


@pytest.mark.parametrize(("keys", "options"), [("", {"claims": False}), ("    can_fail: false\n", {})])
def test_nothing_is_claimed_that_was_not_tried(tmp_path, keys, options):
    found = discover(museum(tmp_path, "careful", keys=keys), **options)
    assert found.trouble is None
    assert "survives" not in found.text
