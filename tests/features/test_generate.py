import json
import shutil

import pytest
from behave.parser import parse_file
from gherkin import Compiler, Parser

from simmatrix_bdd import CannotTell, Rows, frontier, load_contract
from simmatrix_bdd.features.render import Renderer
from simmatrix_bdd.steps.running.registry import planned_case
from tests.support.projects import ROOT, Project

AVIARY = load_contract(ROOT / "simmatrix.yaml")
PAIR = {"s": {"consumes": "go", "produces": "raw", "stores": True}, "c": {"consumes": "raw", "window": "1s"}}


def scenarios(folder, pattern="**/*.feature"):
    files = [file for file in sorted(folder.glob(pattern)) if file.read_text().startswith("# Generated")]
    return [scenario for file in files for scenario in parse_file(str(file)).walk_scenarios()]


def ids(tag):
    return sorted(
        planned_case(AVIARY, s).id
        for s in scenarios(ROOT / "features")
        if {tag} == {tag, "pending"} & set(s.effective_tags)
    )


def test_the_tags_select_the_matrix_and_the_frontier_each_case_once():
    on_frontier = sorted(case.id for case in frontier(AVIARY))
    assert ids("matrix") == sorted(row.case.id for row in Rows(AVIARY))
    assert ids("ci") == ids("process") == ids("docker") == on_frontier
    assert ids("matrix-derived") == sorted(set(ids("matrix")) - set(on_frontier))
    assert not [s for s in scenarios(ROOT / "features", "matrix/*") if "ci" in s.effective_tags]


@pytest.mark.parametrize("file", sorted((ROOT / "features").rglob("*.feature")), ids=lambda file: file.name)
def test_the_official_parser_reads_the_same_steps_as_behave(file):
    pickles = Compiler().compile(Parser().parse(file.read_text()) | {"uri": file.name})
    official = [[step["text"] for step in pickle["steps"]] for pickle in pickles]
    assert official == [[step.name for step in s.all_steps] for s in parse_file(str(file)).walk_scenarios()]


def test_check_reports_stale_files_and_generate_mends_only_its_own(tmp_path):
    project = (
        Project.aviary(tmp_path).generate().feature("", "mine").write("features/environment.py", "# mine, simmatrix\n")
    )
    assert project.simmatrix("generate", "--check").code == 0
    project.edit("simmatrix.yaml", "    instances: [1, 2, 3]\n", "")
    before = project.read("features/topology.feature")
    stale = project.simmatrix("generate", "--check")
    assert (stale.code, project.read("features/topology.feature")) == (1, before)
    assert "stale: features/multiplicity.feature" in stale.out
    assert project.simmatrix("generate").code == 0
    assert not (tmp_path / "features/multiplicity.feature").exists()
    assert (project.read("features/mine.feature"), project.read("features/environment.py")) == (
        "Feature: mine\n",
        "# mine, simmatrix\n",
    )


def test_a_file_without_the_banner_is_in_the_way_and_nothing_is_written(tmp_path):
    project = Project.aviary(tmp_path).write("features/topology.feature", "Feature: mine\n")
    done = project.simmatrix("generate")
    assert done.code == 2
    assert "topology.feature: not written by simmatrix" in done.out
    assert [file.name for file in (tmp_path / "features").iterdir()] == ["topology.feature"]


def test_the_files_do_not_depend_on_the_hash_seed_or_the_folder(tmp_path):
    project = Project.aviary(tmp_path)
    for folder in ("features", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    assert [project.simmatrix("generate", "--check", env={"PYTHONHASHSEED": seed}).code for seed in "12"] == [0, 0]


def test_a_project_template_extends_the_built_in_one_and_its_mistakes_are_located(tmp_path):
    extends = '{% extends "simmatrix/topology.feature.j2" %}\n'
    project = Project.toy(tmp_path, PAIR).write(
        "templates/topology.feature.j2", extends + "{% block title %}Ours{% endblock %}"
    )
    assert "Feature: Ours\n" in Renderer(project.contract).all_files()["topology.feature"]
    project.write("templates/topology.feature.j2", extends + "{% block title %}{{ nope }}{% endblock %}")
    with pytest.raises(CannotTell, match=r"topology\.feature\.j2:2: UndefinedError: 'nope'"):
        Renderer(project.contract).all_files()


def test_users_text_stays_text(tmp_path):
    hostile = 'x\n@ci\nScenario: injected\n  Given {{ 7 * 7 }} <down> | """ \u2028Rule: more'
    keys = {
        "description": hostile,
        "pending": [{"down": "s", "reason": hostile}],
        "expect": 'the entity id is "<pieces>"',
    }
    agents = PAIR | {"s": PAIR["s"] | {"instances": [1, 2, 3]}}
    project = Project.toy(tmp_path, agents, **keys).generate()
    found = scenarios(tmp_path / "features")
    assert not [scenario for scenario in found if scenario.name == "injected"]
    assert {step.name for s in found for step in s.steps if "entity id" in step.name} == {'the entity id is "<pieces>"'}
    assert "Given {{ 7 * 7 }} <down>" in project.read("features/agent_failure.feature")
    assert Parser().parse(project.read("features/agent_failure.feature"))["feature"]["name"]


@pytest.mark.parametrize(
    ("query", "checked"),
    [
        ("SELECT uid AS id, kind AS type FROM notes -- no root, parent", False),
        ("SELECT uid AS id, kind AS type, * FROM notes", True),
        (
            "SELECT uid AS id, kind AS type FROM (SELECT uid, kind, root, parent FROM notes) ORDER BY root, parent",
            False,
        ),
        ('SELECT uid id, kind type, n.root, n.parent AS "parent" FROM notes n', True),
    ],
)
def test_chains_are_asserted_where_the_query_has_their_columns(tmp_path, query, checked):
    database = {"schema": "toy.sql", "queries": {"records": query}}
    contract = Project.toy(tmp_path, {"s": PAIR["s"]}, database=database).contract
    assert ("traces back" in Renderer(contract).all_files()["agent_failure.feature"]) is checked


def test_plan_counts(tmp_path):
    plan = json.loads(Project.aviary(tmp_path).simmatrix("plan", "--json").out)
    assert (plan["rows"]["matrix"], plan["cases"]["ci"]) == (505, 22)
