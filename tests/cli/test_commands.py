"""init, plan and schema."""

import json
import re
from importlib.metadata import version

import pytest
from jsonschema import Draft202012Validator

from simmatrix_bdd.contract.reader import read_document
from simmatrix_bdd.contract.schema import SCHEMA_FILE, schema_text
from tests.predict.test_shapes import SHAPES
from tests.support.projects import ROOT, Project


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_init_writes_a_project_that_passes_and_can_fail(tmp_path):
    assert Project(tmp_path).simmatrix("init", "my fleet").code == 0
    project = Project(tmp_path / "my fleet")
    assert project.simmatrix("generate", "--check").code == 0
    done = project.behave("--tags=@ci")
    assert done.code == 0, done.out
    assert "thermometer survives duplicates" in done.out
    assert "values went unchecked" not in done.out
    assert json.loads(project.simmatrix("plan", "--json").out)["claims"] == 17
    done = project.edit("greenhouse.py", "TOO_HOT = 35", "TOO_HOT = 0").behave("--tags=@ci and not @survives")
    assert done.code == 1
    assert "1 failed" in done.out


@pytest.mark.parametrize("name", ["simmatrix.yaml", "schema.sql", "features/topology.feature", "features"])
def test_init_writes_nothing_when_a_file_is_in_the_way(tmp_path, name):
    project = Project(tmp_path).write(name, "mine")
    done = project.simmatrix("init")
    assert done.code == 2
    assert name in done.out
    assert files(tmp_path) == {tmp_path / name: b"mine"}


def test_init_leaves_a_projects_own_hooks(tmp_path):
    project = Project(tmp_path).write("features/environment.py", "# mine")
    assert "environment.py was left alone" in project.simmatrix("init").out
    assert project.read("features/environment.py") == "# mine"


def test_plan_draws_each_handler_once(tmp_path):
    done = Project.toy(tmp_path, SHAPES["all"]).simmatrix("plan")
    assert done.out.splitlines()[:12] == [
        "go",
        "└─ [source] x1/2, stores source",
        "   ├─ left",
        "   │  └─ [a]",
        "   │     └─ done.a",
        "   │        └─ [join] all of 2, stores join",
        "   │           └─ joined",
        "   └─ right",
        "      └─ [b] stores b",
        "         └─ done.b",
        "            └─ [join] (above)",
        "",
    ]
    assert "89 rows in the matrix" in done.out


def test_names_stay_text_in_mermaid(tmp_path):
    agents = {"end": {"consumes": "go", "produces": 'a"]-->x|<b>`#', "needs": "graph"}, "graph": {"serves": "ask.>"}}
    assert Project.toy(tmp_path, agents).simmatrix("plan", "--mermaid").out.splitlines() == [
        "flowchart LR",
        '  signal(["signal"])',
        '  a0["end"]',
        '  a1["graph"]',
        '  signal -->|"go"| a0',
        '  a0 --> s1(["a#34;#93;--#62;x#124;#60;b#62;#96;#35;"])',
        '  a0 -.->|"ask.#62;"| a1',
    ]


def test_plan_counts_a_matrix_that_could_never_be_listed(tmp_path):
    """Ten layers of five agents, in which one signal becomes millions of messages."""
    agents = {
        f"a{i}": {"consumes": f"s{i // 5}.*" if i >= 5 else "go", "produces": f"s{i // 5 + 1}.{i}"} for i in range(50)
    }
    counts = json.loads(Project.toy(tmp_path, agents).simmatrix("plan", "--json").out)
    bell = [1]  # a row of Bell's triangle; the rows of n agents are the partitions of n + 1 things
    for _ in range(50):
        bell = [bell[-1] + sum(bell[:k]) for k in range(len(bell) + 1)]
    assert counts["rows"]["matrix"] == bell[-1]
    assert counts["cases"]["ci"] == 2 + 3 * 50


def test_the_published_schema_is_fresh():
    assert (ROOT / SCHEMA_FILE).read_text() == schema_text(), f"run: simmatrix schema > {SCHEMA_FILE}"


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(schema_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize(
    "file",
    [ROOT / "simmatrix.yaml", *ROOT.glob("examples/*/simmatrix.yaml"), *ROOT.glob("simmatrix_bdd/**/simmatrix.yaml")],
    ids=lambda file: file.parent.name,
)
def test_the_schema_accepts_our_contracts(validator, file):
    validator.validate(read_document(file).data | {"x-mine": 1})


@pytest.mark.parametrize(
    "wrong", [{"fleets": "x"}, {"bus": {"quiet": 3}}, {"backend": "cloud"}, {"agents": {"a": {"instances": [0]}}}]
)
def test_the_schema_refuses_a_mistake(validator, wrong):
    assert not validator.is_valid(read_document(ROOT / "simmatrix.yaml").data | wrong)


def test_the_schema_explains_keys_in_the_contracts_own_spelling():
    assert re.search(r'"schema": \{[^$]*?A SQL file', schema_text())


def test_the_version_is_the_installed_one(tmp_path):
    done = Project(tmp_path).simmatrix("--version")
    assert (done.code, done.out) == (0, f"simmatrix {version('simmatrix-bdd')}\n")
