"""The features that a product owner reads: their titles, and their tables of outcomes."""

import re
import shutil

import pytest
from behave.parser import parse_feature, parse_file

from simmatrix_bdd import ContractError, load_contract
from simmatrix_bdd.features.render import Renderer
from tests.support.projects import ROOT, Project

CHAIN = {
    "desk": {"consumes": "go", "produces": "taken", "type": "order", "stores": True},
    "till": {"consumes": "taken", "produces": "paid", "type": "invoice", "stores": True},
    "post": {"consumes": "paid", "produces": "mailed", "type": "mail"},
}


def titles_in(text):
    return re.findall(r"(?m)^ *(?:Rule|Scenario|Scenario Outline|Examples): (.*)", text)


def titles(contract, file="agent_failure.feature"):
    return titles_in(Renderer(contract).all_files()[file])


def test_a_title_says_what_is_kept_and_lost_in_the_fleets_nouns(tmp_path):
    agents = CHAIN | {"till": CHAIN["till"] | {"description": "the cash desk"}}
    found = titles(Project.toy(tmp_path, agents, types={"invoice": {"description": "the bill"}}).contract)
    assert "With <down> down, the fleet keeps order" in found
    assert "With <agent> stopped for a while, what is missing is lost" in found
    alone = {name: keys | {"can_fail": name == "till"} for name, keys in agents.items()}
    found = titles(Project.toy(tmp_path / "alone", alone, types={"invoice": {"description": "the bill"}}).contract)
    assert "With the cash desk stopped for a while, the fleet keeps order; it loses the bill" in found


def test_what_a_stream_keeps_is_never_called_lost():
    found = titles(load_contract(ROOT / "examples/orders/simmatrix.yaml"))
    assert "With the dispatch stopped for a while, the fleet delays the parcel" in found
    assert [
        title for title in found if re.search("loses|is lost", title) and not re.search("bank|outside", title)
    ] == []


def test_what_a_plain_agent_loses_is_lost_although_a_durable_one_is_down_too(tmp_path):
    agents = CHAIN | {"till": CHAIN["till"] | {"durable": True}}
    found = titles(Project.toy(tmp_path, agents, bus={"jetstream": True, "streams": {"S": ["taken"]}}).contract)
    assert "With till down: for now the fleet lacks invoice" in found
    assert "With <down> down, the fleet keeps nothing; it loses order and invoice" in found


def test_evidence_that_never_arrives_is_lost_although_it_was_stored(tmp_path):
    ears = {name: {"consumes": "go", "produces": f"heard.{name}", "stores": True} for name in ("left", "right")}
    found = titles(
        Project.toy(tmp_path, ears | {"brain": {"consumes": "heard.*", "window": "1s"}}).contract, "topology.feature"
    )
    assert "With the host of <agent> cut off, what is missing is lost" in found


@pytest.mark.parametrize("text", ["It takes the money.", "the <down> one", "x\n@ci\nScenario: injected " * 3])
def test_a_description_that_fits_no_title_is_only_listed(tmp_path, text):
    project = Project.toy(tmp_path, CHAIN | {"till": CHAIN["till"] | {"description": text}}).generate()
    feature = parse_file(str(tmp_path / "features/agent_failure.feature"))
    assert f"Agents: till ({' '.join(text.split())})" in feature.description
    assert [title for title in titles(project.contract) if re.search("money|the <down> one|injected", title)] == []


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


def test_the_examples_frontier_is_a_few_outlines_on_two_screens():
    text = (ROOT / "features/agent_failure.feature").read_text()
    assert len(text.splitlines()) <= 120
    assert (text.count("Scenario Outline:"), text.count("Scenario:")) == (4, 0)
    assert re.search(r"\| bird-detection +\| crow.analyzed, audio.classified ", text)


def test_the_glossary_and_the_promises_stand_once():
    files = Renderer(load_contract(ROOT / "examples/orders/simmatrix.yaml")).all_files()
    for words in ("stock (the warehouse)", "- No order stays pending", "A signal is what sets the fleet off"):
        assert [name for name, text in files.items() if words in text] == ["agent_failure.feature"]


@pytest.mark.parametrize("folder", [".", "examples/orders", "examples/rentals", "examples/helpdesk", None])
def test_a_title_has_at_most_sixteen_words(tmp_path, folder):
    wordy = {name: keys | {"description": f"the one who is at the {name} all day long"} for name, keys in CHAIN.items()}
    contract = load_contract(ROOT / folder / "simmatrix.yaml") if folder else Project.toy(tmp_path, wordy).contract
    for file, text in Renderer(contract).all_files().items():
        if not file.startswith("matrix/"):
            rows = [each.name.partition(" -- @")[0] for each in parse_feature(text).walk_scenarios()]
            assert [title for title in (*titles_in(text), *rows) if len(title.split()) > 16] == []


def wrong(cell):
    if number := re.search(r"\d+", cell):
        return cell.replace(number[0], str(int(number[0]) + 1), 1)
    others = {"accepted": "refused", "refused": "accepted", "none": "crow.analyzed"}
    return others.get(cell) or cell.partition(", ")[2] or "none"


def with_wrong(cell):
    return cell.string[: cell.start(1)] + wrong(cell[1]) + cell.string[cell.end(1) :]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "title"),
    [("aviary", "With <agent> stopped"), ("aviary", "With <down> down"), ("orders", "With the warehouse stopped")],
)
def test_every_cell_can_fail_its_scenario(tmp_path, example, title):
    """Those of its tables of outcomes, and those of each row of its Examples."""
    if example == "aviary":
        project = Project.aviary(tmp_path)
    else:
        project = Project(shutil.copytree(ROOT / "examples/orders", tmp_path / "orders"))
    text = project.generate().read("features/agent_failure.feature")
    steps, heading, table = re.search(
        rf"(?s)(Scenario(?: Outline)?: {title}.*?\n)\n(?: *@.*?(Examples:.*?\n.*?\n)(.*?\n)\n)?", text
    ).groups("")
    if "Outline" not in steps:
        heading = table = ""
    rows = table.splitlines(keepends=True)[:2] or [""]
    changed = [with_wrong(cell) + heading + rows[0] for cell in re.finditer(r"(?<=\| )([^|<\n]*?) *\|\n", steps)]
    for row in rows:
        changed += [steps + heading + with_wrong(cell) for cell in list(re.finditer(r"(?<=\| )([^|]*?) *\|", row))[1:]]
    own = project.feature("".join([steps, heading, *rows, *changed]))
    done = own.behave("-Dbackend=in-process", "features/own.feature")
    assert len(changed) >= 3
    assert re.search(rf"\n{len(rows)} scenarios? passed, {len(changed)} failed", done.out), done.out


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
