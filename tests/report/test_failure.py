"""What a failed claim shows: both runs in their true order, the line, the remedy, and last of all what to leave out."""

import json
import re

import pytest

from tests.fleets.tills import line_of, tills
from tests.support.browser import in_chromium, measured
from tests.support.rig import need_backend

TELLS_FIRST = """
    await bus.publish("sale.saved", message.data)
    await bus.flush()
    save("sales", sale)
"""


def failure(project, *options):
    done = project.simmatrix("run", "--tags=@survives", *options)
    assert done.code == 1, done.out
    results = map(json.loads, project.read("simmatrix-results/results.jsonl").splitlines())
    return done.out, next(result for result in results if result["outcome"] == "failed")["evidence"]


def told(steps):
    return [f"{step.get('from') or step.get('at') or step['kind']}: {step['text']}" for step in steps]


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    project = tills(tmp_path_factory.mktemp("crashed"))
    return project, *failure(project)


def test_the_crash_stands_between_the_commit_and_the_restart_beside_the_undisturbed_run(crashed):
    _, _, evidence = crashed
    before = ["signal: one signal is sent", "the bus: sale.made", "till-1: INSERT sales"]
    crash = 'trouble: till crashes after commit 1 for its input 1 on "sale.made"'
    assert told(evidence["sequence"]) == [*before, crash, "till-1: starts again"]
    lost = ["till-1: sale.saved", "the bus: sale.saved", "printer-1: INSERT slips"]
    assert told(evidence["undisturbed"]) == [*before, *lost]
    assert told(step for step in evidence["undisturbed"] if step.get("differs")) == lost
    assert [step["row"] for step in evidence["undisturbed"][:3]] == [step["row"] for step in evidence["sequence"][:3]]


def test_terminal_and_page_give_the_same_advice_in_the_same_order(crashed):
    project, out, _ = crashed
    place, caller = (f"shop.py:{line_of(project, text)}  " for text in ("INSERT INTO", 'save("sales"'))
    parts = ["till does not survive a crash", "undisturbed 1 row, found 0", place, caller, "outbox"]
    parts += ["Then the fleet ends as it would", "accept it with"]
    assert in_order(out, *parts)
    dom = in_chromium(project.folder / "simmatrix-results/report.html")[0]
    assert in_order(dom, parts[0], "Undisturbed", "With the trouble", *parts[1:])
    assert "0.000s" not in dom


@pytest.mark.parametrize("is_dark", [False, True])
@pytest.mark.parametrize("width", [1280, 500])
def test_the_failure_opens_the_page_and_can_be_read_at_any_width_in_light_and_dark(crashed, width, is_dark):
    script = """
        const box = selector => [...document.querySelectorAll(selector)].map(each => each.getBoundingClientRect());
        const [left, right] = box('.runs svg'), page = document.documentElement;
        const light = colour => colour.match(/\\d+/g).slice(0, 3).reduce((a, b) => a + +b, 0) / 3;
        const end = element => element.getBoundingClientRect().right;
        const labels = [...document.querySelectorAll('.runs text')];
        return {
            top: box('article h2')[0].top,
            isBeside: left.top == right.top && left.right <= right.left,
            overflow: page.scrollWidth - page.clientWidth,
            cutOff: labels.filter(text => end(text) > end(text.ownerSVGElement)).length,
            ground: light(getComputedStyle(document.querySelector('article')).backgroundColor),
            ink: light(getComputedStyle(labels[0]).fill),
        };
    """
    seen = measured(crashed[0].folder / "simmatrix-results/report.html", script, width=width, is_dark=is_dark)
    assert seen["top"] < 200
    assert (seen["isBeside"], seen["overflow"], seen["cutOff"]) == (width > 500, 0, 0)
    assert (seen["ground"] < 128) == is_dark
    assert abs(seen["ground"] - seen["ink"]) > 150


def test_a_crash_after_a_publish_follows_that_publish_and_names_its_line(tmp_path):
    project = tills(tmp_path, handler=TELLS_FIRST)
    out, evidence = failure(project)
    assert told(evidence["sequence"])[2:4] == [
        "till-1: sale.saved",
        'trouble: till crashes after publish 1 for its input 1 on "sale.made"',
    ]
    assert f"shop.py:{line_of(project, 'bus.publish')}  await bus.publish" in out


def test_the_line_is_found_where_a_library_commits_on_its_own_thread(tmp_path):
    handler = """
        import aiosqlite
        async with aiosqlite.connect(os.environ["DB"]) as db:
            await db.execute("INSERT INTO sales VALUES (?)", [sale["id"]])
            await db.commit()
        await bus.publish("sale.saved", message.data)
    """
    project = tills(tmp_path, handler=handler)
    assert f"shop.py:{line_of(project, 'db.commit')}  await db.commit()" in failure(project)[0]


def test_it_never_advises_to_ignore_all_the_tables_that_there_are(tmp_path):
    out, evidence = failure(tills(tmp_path, "duplicates"))
    assert "idempotent" in out
    assert "accept it with" not in out
    assert told(evidence["sequence"]).count("the bus: sale.made, again") == 1


def test_a_second_copy_is_shown_at_the_write_that_it_repeats_and_not_at_the_first_copys(tmp_path):
    handler = """
        with sqlite3.connect(os.environ["DB"]) as db:
            db.execute("INSERT INTO sales SELECT ? EXCEPT SELECT id FROM sales", [sale["id"]])
            db.execute("INSERT INTO slips VALUES (?)", [sale["id"]])
        db.close()
        await bus.publish("sale.saved", message.data)
    """
    project = tills(tmp_path, "duplicates", handler)
    out, evidence = failure(project)
    assert "till-1: INSERT sales, INSERT slips" in told(evidence["undisturbed"])
    assert "till-1: INSERT slips" in told(step for step in evidence["sequence"] if step.get("differs"))
    assert f"run lacks, till-1 was at:\n      shop.py:{line_of(project, 'INSERT INTO slips')}  " in out


def test_an_agent_that_only_passes_a_copy_on_is_not_the_one_to_mend(tmp_path):
    project = tills(tmp_path, "duplicates", 'await bus.publish("sale.saved", message.data)')
    out, _ = failure(project, "--stop")
    assert in_order(out, "made twice, printer-1 was at", f"shop.py:{line_of(project, 'INSERT INTO')}  ", "Mend printer")


def test_an_agent_that_passes_a_copy_on_under_a_new_id_is(tmp_path):
    handler = """
        import uuid
        await bus.publish("sale.saved", json.dumps({"id": str(uuid.uuid4())}).encode())
    """
    out, _ = failure(tills(tmp_path, "duplicates", handler))
    assert "Mend printer" not in out
    assert "till-1 was at" in out


def test_a_retry_that_repeats_an_update_is_told_to_be_idempotent(tmp_path):
    handler = """
        db = sqlite3.connect(os.environ["DB"], isolation_level=None)
        for _ in range(2):
            try:
                db.execute("UPDATE sales SET id = id || '!'")
                db.execute("INSERT INTO slips VALUES ('own')")
                break
            except sqlite3.Error:
                pass
        db.close()
        await bus.publish("sale.saved", message.data)
    """
    project = tills(tmp_path, "errors", handler)
    project.write("tables.sql", project.read("tables.sql") + "INSERT INTO sales VALUES ('sold');")
    out, _ = failure(project)
    assert "The retry does again what had been done before the error" in out
    assert "nak()" not in out


def test_what_a_restart_forgets_has_a_line_and_a_remedy(tmp_path):
    handler = """
        till.count = getattr(till, "count", 0) + 1
        save("sales", {"id": f"sale {'I' * till.count}"})
        await bus.publish("sale.saved", message.data)
    """
    project = tills(tmp_path, "restarts", handler)
    assert in_order(failure(project)[0], f"shop.py:{line_of(project, 'till.count}')}  ", "has to remember")


def test_a_long_secret_in_a_payload_is_masked_in_both_runs(tmp_path):
    secret = "".join(f"{number:x}Z" for number in range(300))
    project = tills(tmp_path).edit(
        "simmatrix.yaml", 'payload: {id: "{{ id }}"', 'payload: {t: "{{ env.API_TOKEN }}", id: "{{ id }}"'
    )
    assert project.simmatrix("run", "--tags=@survives", env={"API_TOKEN": secret}).code == 1
    page = project.read("simmatrix-results/report.html")
    assert "***" in page
    assert secret[:40] not in page + project.read("simmatrix-results/results.jsonl")


def test_an_agent_that_dies_of_the_trouble_has_an_undisturbed_run_too(tmp_path):
    project = tills(tmp_path, "duplicates").write(
        "tables.sql", "CREATE TABLE sales (id UNIQUE); CREATE TABLE slips (id);"
    )
    _, evidence = failure(project)
    assert "till-1: exited with status 1" in told(evidence["sequence"])
    assert "printer-1: INSERT slips" in told(evidence["undisturbed"])


@pytest.mark.parametrize("backend", ["process"])
def test_real_brokers_show_both_runs_and_no_line(tmp_path, backend):
    need_backend(backend)
    out, evidence = failure(tills(tmp_path, "duplicates"), f"--backend={backend}", "--stop", "--keep")
    assert in_order("\n".join(told(evidence["sequence"])), "sale.made", "comes a second time", "sale.made, again")
    assert "the bus: sale.saved" in told(evidence["undisturbed"])
    assert not re.search(r"shop\.py:\d", out)
    assert "store: sqlite3 simmatrix-results/failed-cases/" in out
