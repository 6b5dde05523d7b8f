"""Today's product on what the releases wrote. Nothing here may import from below `simmatrix_bdd`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import simmatrix_bdd
from tests.support.projects import Project

SAMPLES = Path(__file__).parent / "samples"
ONE_NAME = ("firewatch.py", 'os.environ["NAME"]', '"sensor-1"')
CAUSE = "sensor has 2 or more instances"


@pytest.fixture(autouse=True, params=["86e5b7b", "8fad2c1"])
def release(request, tmp_path, monkeypatch):
    """Each test runs in a copy of that release's project."""
    shutil.copytree(SAMPLES / request.param, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "project")
    return SAMPLES / request.param


def case_ids(of):
    return json.loads(Path("../case_ids.json").read_text())[of]


def python(*arguments, code=0):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def simmatrix(*arguments, code=0):
    done = Project(Path.cwd()).simmatrix(*arguments)
    assert done.code == code, done.out
    return done.out


def behave(*arguments, code=0):
    done = Project(Path.cwd()).behave(*arguments)
    assert done.code == code, done.out
    return done.out


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def results(folder, kind="scenario"):
    lines = map(json.loads, Path(folder, "results.jsonl").read_text().splitlines())
    return [line for line in lines if line["kind"] == kind]


def test_the_features_pass_as_the_same_cases():
    simmatrix("run", "--out", "out")
    ran = {f"{line['feature']}:{line['line']}": line for line in results("out") if line["case"]}
    assert {place: line["case"] for place, line in ran.items()} == case_ids("scenarios")
    in_process = [line for place, line in ran.items() if "backends/" not in place]
    (pending,) = [line for line in in_process if line["outcome"] != "passed"]
    assert (pending["outcome"], "undecided" in pending["pending"]) == ("skipped", True)
    assert {line["outcome"] for line in results("out", "validator") if line["name"] == "small"} == {"passed"}


@pytest.mark.parametrize(
    ("tag", "defect", "said"),
    [
        ("@ci", ONE_NAME, "sensors 2 1 missing"),
        ("@healthy", ("firewatch.py", '"parent": cause["id"]', '"parent": "x"'), "back to its signal ... failed"),
        ("@chaos-broker", ("firewatch.py", "max_reconnect_attempts=-1", "allow_reconnect=False"), "... failed"),
        ("@healthy", ("simmatrix.yaml", "limit: 4096", "limit: 10"), "too big"),
        ("@pending", ("features/agent_failure.feature", "exactly 1 entity", "exactly 0 entities"), "no longer pending"),
        ("@own-step", ("firewatch.py", '"room": room}', '"room": "attic"}'), "the alarms name ['attic']"),
        ("@golden", ("firewatch.py", '"room": room}', '"room": "attic"}'), '"room": "attic"'),
    ],
    ids=["evidence", "chain", "chaos", "validator", "pending", "own step", "golden"],
)
def test_the_features_go_red_for_a_planted_defect(tag, defect, said):
    edit(*defect)
    assert said in " ".join(behave(f"--tags={tag}", code=1).split())


def test_the_golden_matches_and_the_checkpoint_restores():
    assert "2 scenarios passed" in behave("--tags=@golden,@checkpoint")


def test_a_changed_checkpoint_is_refused():
    (database,) = Path("checkpoints/one-alarm").rglob("fleet.db")
    database.write_bytes(database.read_bytes().replace(b"room-07", b"room-08"))
    assert "fleet.db" in behave("--tags=@checkpoint", code=1)


def test_the_other_phrases_are_still_defined():
    feature = shutil.copy("../other_phrases.feature", "features")
    assert "undefined" not in behave("--dry-run", feature)
    edit(feature, "times out", "dozes off")
    assert "undefined" in behave("--dry-run", feature, code=1)


def test_generate_replaces_its_own_features_and_no_other(release):
    edit("simmatrix.yaml", "instances: [1, 2]", "instances: [1, 3]")
    simmatrix("generate", "--check", code=1)
    assert "wrote features/multiplicity.feature" in simmatrix("generate")
    simmatrix("generate", "--check")
    for own in ("features/phrases.feature", "features/steps/firewatch_steps.py"):
        assert Path(own).read_bytes() == (release / "project" / own).read_bytes()
    assert "from 3 sensors" in Path("features/multiplicity.feature").read_text()
    assert "running 3 times" in behave("--tags=@ci")


def test_rows_and_frontier_keep_their_case_ids():
    contract = simmatrix_bdd.load_contract("simmatrix.yaml")
    assert [row.case.id for row in simmatrix_bdd.Rows(contract)] == case_ids("rows")
    assert set(case_ids("frontier")) <= {case.id for case in simmatrix_bdd.frontier(contract)}


def test_explain_reads_the_results():
    said = simmatrix("explain", "../results")
    assert CAUSE in said
    assert any(line["case"] in said for line in results("../results") if line["outcome"] == "failed")


def test_merge_reads_the_shards():
    assert CAUSE in simmatrix("merge", "../shards/1", "../shards/2", "--out", "whole", code=1)
    outcomes = [sorted((line["case"], line["outcome"]) for line in results(run)) for run in ("whole", "../results")]
    assert outcomes[0] == outcomes[1]
    assert "fire.smoke" in Path("whole/report.html").read_text()
    assert "<failure" in Path("whole/junit.xml").read_text()


def test_the_script_passes_and_can_fail():
    assert "The script passed." in python("script.py")
    edit(*ONE_NAME)
    assert "missing" in python("script.py", code=1)


@pytest.mark.parametrize("release", ["8fad2c1"], indirect=True)
def test_claims_and_troubles_are_the_same_cases_with_the_same_verdicts(monkeypatch):
    def verdicts(folder):
        return [(line["feature"], line["line"], line["case"], line["outcome"]) for line in results(folder)]

    monkeypatch.chdir("../claims")
    simmatrix("run", "--out", "correct")
    edit("simmatrix.yaml", 'BUG: "none"', 'BUG: "duplicates"')
    simmatrix("run", "--out", "broken", code=1)
    assert sorted(verdicts("broken")) == sorted(verdicts("../claim_results"))


@pytest.mark.parametrize("release", ["8fad2c1"], indirect=True)
def test_results_with_claims_and_troubles_are_explained_and_merged():
    cause = "biller does not survive duplicates. That also breaks this claim: gate survives duplicates"
    assert cause in simmatrix("explain", "../claim_results")
    assert cause in simmatrix(
        "merge", "../claim_results", "--contract", "../claims/simmatrix.yaml", "--out", "out", code=1
    )
    assert "a second copy of its input" in Path("out/report.html").read_text()
