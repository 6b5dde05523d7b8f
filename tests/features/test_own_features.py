"""`generate` loses nothing that a user wrote or copied."""

import shutil

import pytest

from simmatrix_bdd import CannotTell
from simmatrix_bdd.features.checksums import RECORD_FILE
from simmatrix_bdd.features.files import pending_changes
from tests.support.projects import Project

MINE = "\n  Scenario: mine\n    When one signal is sent\n"


def generate(folder, instances=(1, 2), **keys):
    Project.toy(folder, {"a": {"consumes": "go", "stores": True, "instances": list(instances)}}, **keys).generate()
    return folder / "features"


def add_scenario(file):
    file.write_text(file.read_text() + MINE)
    return file.read_text()


@pytest.mark.parametrize("name", ["backends/smoke", "backends/docker", "matrix/my_down", "matrix/six_down", "chaos"])
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_copy_stays(tmp_path, name, is_edited):
    features = generate(tmp_path)
    copy = shutil.copy(features / "backends/process.feature", features / f"{name}.feature")
    text = add_scenario(copy) if is_edited else copy.read_text()
    assert not pending_changes(Project(tmp_path).contract).stale
    generate(tmp_path, [1])
    assert (copy.read_text(), (features / "multiplicity.feature").exists()) == (text, False)


def test_a_copy_under_a_name_that_is_wanted_later_is_in_the_way(tmp_path):
    features = generate(tmp_path)
    text = add_scenario(shutil.copy(features / "topology.feature", features / "survives.feature"))
    with pytest.raises(CannotTell, match=r"survives\.feature: not written by simmatrix"):
        generate(tmp_path, survives=["restarts"])
    assert (features / "survives.feature").read_text() == text


def test_an_edited_file_that_is_no_longer_wanted_stays(tmp_path):
    file = generate(tmp_path) / "multiplicity.feature"
    text = add_scenario(file)
    generate(tmp_path, [1])
    assert (file.read_text(), Project(tmp_path).simmatrix("generate", "--check").code) == (text, 0)


def test_each_edit_of_a_wanted_file_is_set_aside(tmp_path):
    file = generate(tmp_path) / "multiplicity.feature"
    first = add_scenario(file)
    assert "as multiplicity.feature.orig" in Project(tmp_path).simmatrix("generate").out
    add_scenario(file)
    second = add_scenario(file)
    generate(tmp_path)
    assert [spare.read_text() for spare in sorted(file.parent.glob("*.orig*"))] == [first, second]
    assert MINE not in file.read_text()


def test_crlf_and_a_bom_are_no_edit(tmp_path):
    features = generate(tmp_path)
    for file in [features / RECORD_FILE, *features.rglob("*.feature")]:
        file.write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    assert not pending_changes(Project(tmp_path).contract).stale
    generate(tmp_path, [1])
    assert [*features.glob("multiplicity*"), *features.rglob("*.orig")] == []


def test_without_a_record_nothing_is_deleted_and_nothing_outdated_runs(tmp_path):
    features = generate(tmp_path)
    (features / RECORD_FILE).unlink()
    assert not pending_changes(Project(tmp_path).contract).stale
    text = add_scenario(features / "multiplicity.feature")
    copy = shutil.copy(features / "backends/process.feature", features / "backends/smoke.feature")
    generate(tmp_path, [1])
    assert {file.name: file.read_text() for file in features.glob("multi*")} == {"multiplicity.feature.orig": text}
    assert copy.exists()


def test_a_subfolder_takes_the_generated_files_and_leaves_copies(tmp_path):
    features = generate(tmp_path)
    generate(tmp_path, subfolder="sim")
    assert list(features.glob("*.feature")) == []
    copy = shutil.copy(features / "sim/topology.feature", features / "topology.feature")
    generate(tmp_path, subfolder="sim")
    assert copy.exists()
