"""The readable files of a large fleet, and lists that stand in doc strings."""

import pytest
from gherkin.parser import Parser
from gherkin.pickles.compiler import Compiler

from simmatrix_bdd.predict.frontier import frontier
from tests.support.projects import Project

NAMES = [f"inspector-number-{i}" for i in range(1, 30)]


def wide_fleet(folder, size):
    agents = {"mic": {"consumes": "go", "produces": "sound", "instances": [1, 2]}}
    agents |= {name: {"consumes": "sound", "produces": f"out.{name}", "group": "inspectors"} for name in NAMES[:size]}
    return Project.toy(folder, agents, matrix={"max_rows": 60}).generate()


def test_thirty_agents_fit_a_screen_and_every_frontier_case_is_still_there(tmp_path):
    project, tagged = wide_fleet(tmp_path, 29), 0
    for file in (tmp_path / "features").glob("*.feature"):
        lines = file.read_text().splitlines()
        assert max(map(len, lines)) <= 125, file.name
        assert len(lines) < 300, file.name
        for pickle in Compiler().compile(Parser().parse(file.read_text()) | {"uri": file.name}):
            tagged += any(tag["name"] == "@ci" for tag in pickle["tags"])
            assert not any("<" in str(step.get("argument", "")) for step in pickle["steps"])
    assert tagged == len(frontier(project.contract))


def test_wrapped_lists_pass_and_each_of_their_parts_can_fail_a_row(tmp_path):
    project, file = wide_fleet(tmp_path, 10), "features/agent_failure.feature"
    done = project.behave("--tags=@ci")
    assert done.code == 0, done.out
    text = project.read(file)
    for old, new in [(f"mic, {NAMES[0]}, ", f"mic x2, {NAMES[0]}, "), ("except <missing from published>\n", "")]:
        assert old in text
        project.write(file, text.replace(old, new))
        done = project.behave("--tags=@n-1")
        assert done.code == 1
        assert "expected  found" in done.out


def test_a_case_whose_agents_stand_in_a_doc_string_is_known_beforehand(tmp_path):
    project = wide_fleet(tmp_path, 10)
    assert "everything except:" in project.read("features/correlator_down.feature")
    case = next(case for case in frontier(project.contract) if len(case.down) == 10)
    done = project.simmatrix("run", "--tags=@all-down", "--case", case.id)
    assert done.code == 0, done.out
    assert "1 passed" in done.out


@pytest.mark.parametrize("below", ["", '"""\n"""', '"""\nmic\nmic\n"""'])
def test_a_colon_without_a_list_below_it_is_an_error(tmp_path, below):
    scenario = f"Scenario: s\nWhen one signal is sent\nThen the published messages are exactly:\n{below}\n"
    done = wide_fleet(tmp_path, 1).feature(scenario).behave("features/own.feature")
    assert done.code == 1
    assert "needs a comma list of types in a doc string" in done.out
