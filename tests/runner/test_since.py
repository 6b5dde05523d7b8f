"""`--since`, and the files that a failed case leaves beside the results."""

import json
import sqlite3
from contextlib import closing

from tests.fleets.tills import PLAIN, tills

ONCE = "CREATE TABLE sales (id UNIQUE ON CONFLICT IGNORE); CREATE TABLE slips (id UNIQUE ON CONFLICT IGNORE);"
CLAIMS = ("run", "--tags=@survives")


def test_failures_are_new_known_or_mended_and_the_exit_code_stays(tmp_path):
    project = tills(tmp_path, "duplicates, crashes")
    assert project.simmatrix("run", "--tags=@survives-duplicates", "--out=before").code == 1
    done = project.simmatrix(*CLAIMS, "--since=before")
    assert done.code == 1
    assert "Since before: 1 new, 1 known, 0 mended.\n  new: till survives crashes\n" in done.out
    assert done.out.count("[new]") == done.out.count("[known]") == 1
    page = project.read("simmatrix-results/report.html")
    assert '<span class="badge known">' in page
    assert '<span class="badge new">' in page

    done = project.write("tables.sql", ONCE).simmatrix(*CLAIMS, "--since=simmatrix-results")
    assert done.code == 1
    assert "0 new, 1 known, 1 mended.\n  mended: till survives duplicates\n" in done.out
    assert "mended</span> till survives duplicates" in project.read("simmatrix-results/report.html")
    assert "1 mended" in project.simmatrix("explain").out

    done = project.simmatrix("run", "--tags=@healthy", "--since=before")
    assert done.code == 0
    assert "0 new, 0 known, 0 mended; 1 that went wrong there did not run." in done.out


def test_a_generated_scenario_is_known_by_its_case_though_its_title_has_changed(tmp_path):
    project = tills(tmp_path, "", handler="pass")
    assert project.simmatrix("run", "--tags=@healthy", "--out=before").code == 1
    project.edit("features/agent_failure.feature", "Examples: The healthy", "Examples: The sound")
    project.write(
        "features/agent_failure.feature", project.read("features/agent_failure.feature").replace("With ", "Given ")
    )
    assert "0 new, 1 known" in project.simmatrix("run", "--tags=@healthy", "--since=before").out


def test_a_folder_with_no_run_of_this_fleet_is_refused_and_nothing_is_replaced(tmp_path):
    project = tills(tmp_path)
    assert project.simmatrix(*CLAIMS).code == 1
    results = project.read("simmatrix-results/results.jsonl")
    done = project.simmatrix(*CLAIMS, "--since=nowhere")
    assert (done.code, done.out.partition(":")[0]) == (2, "nowhere holds no run")
    done = project.edit("simmatrix.yaml", "fleet: tills", "fleet: other").simmatrix(
        *CLAIMS, "--since=simmatrix-results"
    )
    assert done.code == 2
    assert "a run of the fleet tills, and not of other" in done.out
    assert project.read("simmatrix-results/results.jsonl") == results


def test_allure_gets_the_tags(tmp_path):
    tills(tmp_path).simmatrix(*CLAIMS, "--allure")
    (file,) = tmp_path.glob("simmatrix-results/allure-results/*-result.json")
    tags = {label["value"] for label in json.loads(file.read_text())["labels"] if label["name"] == "tag"}
    assert tags == {"ci", "survives", "survives-crashes"}


def test_a_failed_case_keeps_its_whole_output_and_on_request_its_stores(tmp_path):
    handler = f"""
    print("first", "x" * 50_000, os.environ["API_TOKEN"], "last"){PLAIN}"""
    project, secret = tills(tmp_path, "duplicates", handler), {"API_TOKEN": "hunter2-0123456789"}
    done = project.simmatrix(*CLAIMS, env=secret)
    (case,) = (tmp_path / "simmatrix-results/failed-cases").iterdir()
    assert (case / "till-1.log").read_text() == f"first {'x' * 50_000} *** last\n" * 2
    assert "output: simmatrix-results/failed-cases/0/*.log" in done.out
    assert not list(case.glob("*.db"))
    done = project.simmatrix(*CLAIMS, "--keep", env=secret)
    assert "store: sqlite3 simmatrix-results/failed-cases/0/main.db" in done.out
    with closing(sqlite3.connect(case / "main.db")) as kept:
        assert kept.execute("SELECT count(*) FROM sales").fetchone() == (2,)


def test_the_next_run_removes_what_was_kept_and_nothing_else(tmp_path):
    project = tills(tmp_path, "duplicates")
    project.simmatrix(*CLAIMS, "--keep")
    project.write("simmatrix-results/failed-cases/0/notes.txt", "mine").write(
        "simmatrix-results/failed-cases/a/b.log", ""
    )
    assert project.write("tables.sql", ONCE).simmatrix(*CLAIMS).code == 0
    left = [file.name for file in tmp_path.glob("simmatrix-results/failed-cases/*/*")]
    assert sorted(left) == ["b.log", "notes.txt"]


def test_a_file_of_the_users_is_not_overwritten_by_a_kept_one(tmp_path):
    project = tills(tmp_path, "duplicates").write("simmatrix-results/failed-cases/0/printer-1.log", "mine")
    for _ in range(2):
        done = project.simmatrix(*CLAIMS)
        assert done.code == 1
        assert "the files of a failed case could not be kept" in done.out
        assert project.read("simmatrix-results/failed-cases/0/printer-1.log") == "mine"


def test_a_merge_takes_the_shards_files_and_their_marks(tmp_path):
    project = tills(tmp_path, "duplicates, crashes")
    project.simmatrix(*CLAIMS, "--out=before")
    for shard in (1, 2):
        project.simmatrix(*CLAIMS, f"--shard={shard}/2", f"--out=shard{shard}", "--keep", "--since=before")
    assert "0 new, 2 known" in project.simmatrix("merge", "shard1", "shard2").out
    assert len(list(tmp_path.glob("simmatrix-results/failed-cases/*/main.db"))) == 2
