"""The features that a product owner reads: their titles, and their tables of outcomes."""

import re
import shutil

import pytest
from behave.parser import parse_file

from simmatrix_bdd import ContractError, load_contract
from simmatrix_bdd.features.render import Renderer
from tests.support.projects import ROOT, Project

CHAIN = {
    "desk": {"consumes": "go", "produces": "taken", "type": "order", "stores": True},
    "till": {"consumes": "taken", "produces": "paid", "type": "invoice", "stores": True},
    "post": {"consumes": "paid", "produces": "mailed", "type": "mail"},
}


def titles(contract, file="agent_failure.feature"):
    return re.findall(r"Scenario(?: Outline)?: (.*)", Renderer(contract).all_files()[file])


def test_a_title_says_what_is_kept_and_lost_in_the_fleets_nouns(tmp_path):
    agents = CHAIN | {"till": CHAIN["till"] | {"description": "the cash desk"}}
    found = titles(Project.toy(tmp_path, agents, types={"invoice": {"description": "the bill"}}).contract)
    assert "With everything up, the fleet keeps order and the bill" in found
    assert "With the cash desk down, the fleet keeps order; it loses the bill" in found
    assert "With post stopped for a while, the fleet keeps order and the bill; it loses mail" in found


def test_what_a_stream_keeps_is_never_called_lost():
    found = titles(load_contract(ROOT / "examples/orders/simmatrix.yaml"))
    assert any(
        re.fullmatch("With the dispatch stopped for a while, .*; it delays the parcel", title) for title in found
    )
    assert [title for title in found if "loses" in title and not title.startswith("With bank")] == []


def test_what_a_plain_agent_loses_is_lost_although_a_durable_one_is_down_too(tmp_path):
    agents = CHAIN | {"till": CHAIN["till"] | {"durable": True}}
    found = titles(Project.toy(tmp_path, agents, bus={"jetstream": True, "streams": {"S": ["taken"]}}).contract)
    assert "With till down, the fleet keeps order; for now it lacks invoice" in found
    assert [title for title in found if "keeps nothing; for now" in title] == []


def test_evidence_that_never_arrives_is_lost_although_it_was_stored(tmp_path):
    ears = {name: {"consumes": "go", "produces": f"heard.{name}", "stores": True} for name in ("left", "right")}
    found = titles(
        Project.toy(tmp_path, ears | {"brain": {"consumes": "heard.*", "window": "1s"}}).contract, "topology.feature"
    )
    assert "With the host of left cut off, the fleet keeps the entity; it loses the output of left as evidence" in found


@pytest.mark.parametrize("text", ["It takes the money.", "the <down> one", "x\n@ci\nScenario: injected " * 3])
def test_a_description_that_fits_no_title_is_only_listed(tmp_path, text):
    project = Project.toy(tmp_path, CHAIN | {"till": CHAIN["till"] | {"description": text}}).generate()
    feature = parse_file(str(tmp_path / "features/agent_failure.feature"))
    assert f"- The agent till: {' '.join(text.split())}" in feature.description
    assert "With till down, the fleet keeps order; it loses invoice" in titles(project.contract)


def test_words_for_a_type_that_does_not_exist_are_refused(tmp_path):
    with pytest.raises(ContractError, match='no handler has the type "invoise"; did you mean "invoice"'):
        Project.toy(tmp_path, CHAIN, types={"invoise": {"description": "the bill"}}).generate()


@pytest.mark.parametrize("folder", [".", "examples/orders"])
def test_no_readable_scenario_is_long_or_asks_for_arithmetic(folder):
    for name in ("agent_failure", "multiplicity", "topology"):
        for scenario in parse_file(str(ROOT / folder / f"features/{name}.feature")).walk_scenarios():
            assert len(scenario.steps) <= 8, scenario.name
            assert not re.search(
                " (except|plus) ", str([(s.name, s.table and s.table.rows) for s in scenario.steps[1:]])
            )


def wrong(cell):
    if number := re.search(r"\d+", cell):
        return cell.replace(number[0], str(int(number[0]) + 1), 1)
    return {"accepted": "refused", "refused": "accepted"}.get(cell) or cell.partition(", ")[2] or "none"


@pytest.mark.slow
@pytest.mark.parametrize(("example", "agent"), [("aviary", "the crow classifier"), ("orders", "the warehouse")])
def test_every_cell_of_a_restart_can_fail_it(tmp_path, example, agent):
    if example == "aviary":
        project = Project.aviary(tmp_path)
    else:
        project = Project(shutil.copytree(ROOT / "examples/orders", tmp_path / "orders"))
    text = project.generate().read("features/agent_failure.feature")
    scenario = re.search(rf"(?s)Scenario: With {agent} stopped.*?(?:\n\n|\Z)", text)[0] + "\n"
    cells = list(re.finditer(r"(?<=\| )([^|\n]*?) *\|\n", scenario))
    changed = [scenario[: cell.start(1)] + wrong(cell[1]) + scenario[cell.end(1) :] for cell in cells]
    done = project.feature("".join([scenario, *changed])).behave("-Dbackend=in-process", "features/own.feature")
    assert len(cells) >= 9
    assert f"1 scenario passed, {len(cells)} failed" in done.out, done.out


def test_a_table_is_about_the_latest_signal_and_misses_nothing_of_an_earlier_one(tmp_path):
    scenario = """
        Scenario: s
          Given one signal has had its usual outcome
          When till is stopped and one signal is sent
          Then that leads to exactly:
            | stored    | order |
            | published | order |
          When till is started and one signal is sent
          Then that leads to exactly:
            | stored | order,  |
            |        | invoice |
    """
    assert Project.toy(tmp_path / "a", CHAIN).feature(scenario).behave().code == 0
    broken = CHAIN | {"till": CHAIN["till"] | {"x-does": {"stores": False}}}
    done = Project.toy(tmp_path / "b", broken).feature(scenario).behave()
    assert "0 steps passed, 1 failed" in done.out, done.out
    done = Project.toy(tmp_path / "c", CHAIN).feature(scenario.replace("| invoice |", "| order |")).behave()
    assert "4 steps passed, 1 failed" in done.out, done.out
    assert "These counts include the earlier signals." in done.out


def test_the_usual_outcome_is_checked_where_no_table_follows(tmp_path):
    scenario = "Scenario: s\nGiven one signal has had its usual outcome\n"
    assert Project.toy(tmp_path / "a", CHAIN).feature(scenario).behave().code == 0
    broken = CHAIN | {"till": CHAIN["till"] | {"x-does": {"stores": False}}}
    done = Project.toy(tmp_path / "b", broken).feature(scenario).behave()
    assert "0 scenarios passed, 1 failed" in done.out, done.out
    assert re.search(r"invoice +1 +0 +missing", done.out), done.out


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("Then that leads to exactly:", "needs a table below it"),
        ("Then that leads to exactly:\n| stord | order |", 'no row "stord"; did you mean "stored"'),
        ("Then that leads to exactly:\n| stored | |", "wanted a comma list of types"),
        ("Then that leads to exactly:\n| stored |", "needs two columns"),
        ("Then that leads to exactly:\n| entities | some |", "wanted a number"),
        (
            "Given one signal has had its usual outcome\nThen that leads to exactly:\n| stored | none |",
            "the first thing",
        ),
        ("Then every promise is kept", "would check nothing"),
    ],
)
def test_a_step_that_could_check_nothing_is_an_error(tmp_path, steps, cause):
    done = Project.toy(tmp_path, CHAIN).feature(f"Scenario: s\nWhen one signal is sent\n{steps}\n").behave()
    assert cause in done.out
    assert "0 scenarios passed, 0 failed, 1 error" in done.out
