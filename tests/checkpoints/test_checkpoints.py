"""Checkpoints: saved whole or not at all, restored privately, and refused when they cannot be trusted."""

import json
import sys
from datetime import UTC, datetime
from importlib.metadata import version

import pytest

from simmatrix_bdd import CannotTell, SimFleet
from simmatrix_bdd.checkpoints import open_checkpoint, save_checkpoint
from simmatrix_bdd.checkpoints.fingerprints import fingerprints
from tests.fleets.askers import asker_project, verdicts
from tests.support.projects import Project
from tests.support.rig import need_backend

SAVE = 'Scenario: save\n  When one signal is sent\n  And the fleet is saved as the checkpoint "day one"\n'
RESTORE = """
Scenario: restore
  Given the fleet starts from the checkpoint "day one"
  When one signal is sent
  Then the stored records are exactly asker
  And the query "answers" returns
    | diary |
    | 1     |
    | 2     |
"""


def save(project, signals=1, name="day one"):
    with SimFleet(project.contract) as fleet:
        for _ in range(signals):
            fleet.signal()
        save_checkpoint(fleet, name)
    return project


def diary(project, name="day one"):
    with open_checkpoint(project.contract, name) as state:
        return (state / "files/diary.txt").read_text()


def saved_file(project, name):
    (file,) = project.folder.glob(f"checkpoints/day one/state-*/files/{name}")
    return file


@pytest.fixture
def project(tmp_path):
    return save(asker_project(tmp_path))


@pytest.mark.parametrize(
    ("saver", "restorer"), [("in-process", "process"), ("process", "docker"), ("docker", "in-process")]
)
def test_rows_and_files_saved_on_one_backend_are_restored_privately_on_another(tmp_path, saver, restorer):
    need_backend(saver)
    need_backend(restorer)
    done = asker_project(tmp_path).feature(SAVE).behave(f"-Dbackend={saver}")
    assert done.code == 0, done.out
    before = fingerprints(tmp_path / "checkpoints")
    done = asker_project(tmp_path).feature(RESTORE * 2).behave(f"-Dbackend={restorer}")
    assert verdicts(done) == {"passed": 2}, done.out
    assert fingerprints(tmp_path / "checkpoints") == before


def test_the_manifest_has_the_versions_and_the_time(tmp_path):
    began = datetime.now(UTC)
    manifest = json.loads(save(asker_project(tmp_path)).read("checkpoints/day one/checkpoint.json"))
    assert (manifest["simmatrix_checkpoint"], manifest["product_version"]) == (1, version("simmatrix-bdd"))
    assert began <= datetime.fromisoformat(manifest["saved_at"]) <= datetime.now(UTC)


def flip_last_byte(file):
    content = file.read_bytes()
    file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


MANIFEST = "checkpoints/day one/checkpoint.json"
HARM = {
    "damaged: fleet.db has changed": lambda p: flip_last_byte(saved_file(p, "fleet.db")),
    "damaged: diary.txt has changed": lambda p: saved_file(p, "diary.txt").write_text(""),
    "damaged: fleet.db is missing": lambda p: saved_file(p, "fleet.db").unlink(),
    "damaged: fleet.db-wal was added": lambda p: saved_file(p, "fleet.db").with_suffix(".db-wal").write_text("x"),
    "damaged: .*No such file": lambda p: saved_file(p, "fleet.db").parents[1].rename(p.folder / "moved"),
    "damaged: .*checkpoint.json cannot be read": lambda p: p.write(MANIFEST, "{"),
    'damaged: .*key "state"': lambda p: p.edit(MANIFEST, '"state-', '"../state-'),
    "has format 2": lambda p: p.edit(MANIFEST, '"simmatrix_checkpoint": 1', '"simmatrix_checkpoint": 2'),
    "another schema.*table notes has changed": lambda p: p.edit("toy.sql", "parent TEXT", "parent TEXT, age INT"),
    "another schema.*index i was added": lambda p: p.edit("toy.sql", ";", "; CREATE INDEX i ON notes (uid);"),
    "another schema.*database.file": lambda p: p.edit("simmatrix.yaml", '"schema"', '"file": "b.db", "schema"'),
    "PostgreSQL": lambda p: p.edit("simmatrix.yaml", '"schema"', '"server": "postgresql://db.invalid", "schema"'),
    'no checkpoint "day one".*did you mean "day 1"': lambda p: (p.folder / MANIFEST).parent.rename(
        p.folder / "checkpoints/day 1"
    ),
}


@pytest.mark.parametrize("cause", HARM)
def test_a_checkpoint_that_cannot_be_trusted_is_refused_with_the_cause(project, cause):
    assert diary(project) == "x"
    HARM[cause](project)
    with pytest.raises(CannotTell, match=cause):
        diary(project)


def test_comments_and_layout_make_no_other_schema(project):
    assert diary(project.edit("toy.sql", "uid TEXT, kind", "uid text, -- what it's\n  kind")) == "x"


def test_saving_again_replaces_it_but_not_under_a_reader(project):
    with open_checkpoint(project.contract, "day one") as state:
        assert diary(save(project, signals=2)) == "xx"
        assert (state / "files/diary.txt").read_text() == "x"
    assert diary(save(project, signals=3)) == "xxx"
    assert len(list(project.folder.glob("checkpoints/day one/state-*"))) == 1


def test_a_save_that_is_killed_leaves_the_old_checkpoint(project):
    dies_before_the_rename = """
import os, signal
from simmatrix_bdd import SimFleet
from simmatrix_bdd.checkpoints import save_checkpoint
with SimFleet() as fleet:
    fleet.signal()
    fleet.signal()
    os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
    save_checkpoint(fleet, "day one")
"""
    assert project.run(sys.executable, "-c", dies_before_the_rename, env={"TMPDIR": str(project.folder)}).code == -9
    assert (diary(project), len(list(project.folder.glob("checkpoints/day one/state-*")))) == ("x", 2)
    assert len(list(save(project).folder.glob("checkpoints/day one/state-*"))) == 1


@pytest.mark.parametrize("file", ["weights.bin", "checkpoint.json"])
def test_a_folder_that_is_not_a_checkpoint_is_left_alone(tmp_path, file):
    project = asker_project(tmp_path).write(f"checkpoints/day one/{file}", "{}")
    before = fingerprints(tmp_path / "checkpoints")
    with pytest.raises(CannotTell, match="nothing was"):
        save(project)
    assert fingerprints(tmp_path / "checkpoints") == before


def test_a_name_stays_inside_the_folder(project):
    (project.folder / "checkpoints/link").symlink_to(project.folder)
    for name, cause in (("../out", "cannot name a file"), ("link", "symbolic link")):
        with pytest.raises(CannotTell, match=cause):
            save(project, name=name)
        with pytest.raises(CannotTell, match=cause):
            diary(project, name)


def test_the_state_validator_runs_after_a_restored_scenario_only(tmp_path):
    orphan = "CREATE TABLE a (id INTEGER PRIMARY KEY); CREATE TABLE b (a REFERENCES a); INSERT INTO b VALUES (1);"
    project = asker_project(tmp_path).edit("toy.sql", ";", f"; {orphan}")
    assert project.feature(SAVE).behave().code == 0
    done = project.feature(RESTORE).behave()
    assert (done.code, "points to a missing row of a" in done.out) == (1, True), done.out


def test_a_case_that_starts_from_its_own_checkpoint_draws_other_ids(tmp_path):
    contract = Project.toy(tmp_path, {"s": {"consumes": "go", "stores": True}}).contract
    with SimFleet(contract) as fleet:
        fleet.run()
        save_checkpoint(fleet, "saved")
    with open_checkpoint(contract, "saved") as state, SimFleet(contract, restore=state) as fleet:
        old, new = fleet.run().table("records").dicts()
        fleet.verify()
    assert (old["id"] != new["id"], old["root"] != new["root"]) == (True, True)
