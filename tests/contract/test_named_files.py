"""A file that the contract names and that cannot be used is a mistake in the contract."""

import pytest

from simmatrix_bdd import ContractError, SimFleet
from tests.support.projects import Project

AGENTS = {"a": {"consumes": "go", "stores": True}}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
@pytest.mark.parametrize("name", ["toy.sql", "{{ contract_dir }}/toy.sql"])
def test_a_schema_that_is_not_utf8_is_named(tmp_path, encoding, name):
    project = Project.toy(tmp_path, AGENTS).edit("simmatrix.yaml", "toy.sql", name)
    comment = "-- café\n" if encoding == "latin-1" else ""
    (tmp_path / "toy.sql").write_text(comment + project.read("toy.sql"), encoding)
    with pytest.raises(ContractError, match=r'database\.schema: ".*toy\.sql" is not UTF-8 text'):
        SimFleet(tmp_path / "simmatrix.yaml")


def test_a_bom_and_crlf_make_no_difference(tmp_path):
    project = Project.toy(tmp_path, AGENTS)
    (tmp_path / "toy.sql").write_text(project.read("toy.sql"), "utf-8-sig", newline="\r\n")
    with SimFleet(project.contract) as fleet:
        assert len(fleet.run().rows("records")) == 1


def test_check_names_a_missing_compose_file(tmp_path):
    project = Project.toy(tmp_path, AGENTS, docker={"compose": "compose.yml", "broker": "nats", "data_dir": "/data"})
    done = project.simmatrix("check")
    assert (done.code, 'docker.compose: there is no file "compose.yml"' in done.out) == (2, True)
    assert project.write("compose.yml", "services: {}").simmatrix("check").code == 0
