"""The claim `upgrades`, on a post office whose git history each test makes."""

import json
import re
import shutil

import pytest

from tests.fleets import posts
from tests.fleets.posts import CONTRACT, CORRECT, DEFECTS, MAILER_FIRST, NO_ORDER, SAFE, changed, commit, post, upgrades
from tests.support.rig import need_backend

pytestmark = pytest.mark.slow
QUICKLY = (CONTRACT, "bus: {", "bus: {watch: 1s, quiet: 200ms, timeout: 10s, ")
NO_JOURNEY = (CONTRACT, "journeys:\n  A parcel is recalled: [signal, recall]\n", "")
NO_RECALL = (
    CONTRACT,
    'signals:\n  recall: {subject: desk.recall, payload: {id: "{{ earlier.signal.payload.id }}"}}\n',
    "",
)
NO_SORTER = (CONTRACT, '  sorter: {python: "sorter:main"}\n', "")
SMALL = (QUICKLY, NO_JOURNEY, NO_RECALL, NO_SORTER)


def advice_in(done):
    return re.findall(r"Upgrades: (.*)", done.out)


def pasted(done):
    steps = re.search(r"Paste to repeat it:\n(.*?Then [^\n]*)", done.out, re.DOTALL)[1]
    return f"  Scenario: pasted\n{steps}\n"


@pytest.mark.parametrize("name", DEFECTS)
def test_a_defect_is_red_with_advice_and_so_is_the_scenario_to_paste(tmp_path, name):
    project = changed(tmp_path, DEFECTS[name])
    done = upgrades(project)
    (advice,) = advice_in(done)
    assert (done.code, DEFECTS[name].advice in advice, " error" in done.out.splitlines()[-3]) == (1, True, False), (
        done.out
    )
    again = project.feature(pasted(done)).behave("features/own.feature")
    assert "\n0 scenarios passed, 1 failed" in again.out, again.out


@pytest.mark.parametrize("name", CORRECT)
def test_the_compatible_form_is_green(tmp_path, name):
    done = upgrades(changed(tmp_path, CORRECT[name]))
    assert "\n3 scenarios passed, 0 failed" in done.out, done.out
    assert [CORRECT[name].advice in advice for advice in advice_in(done)] == [True]
    assert "a point of upgrades" not in done.out


def test_an_unchanged_agent_costs_no_points_and_the_summary_has_the_advice(tmp_path):
    project = changed(tmp_path, CORRECT["writes both and reads both"]).generate()
    done = project.simmatrix("run", "--tags", "@survives-upgrades", "--jobs", "2")
    assert (done.code, advice_in(done)) == (0, [SAFE]), done.out
    claims = [
        json.loads(line)["values"]["claim"] for line in project.read("simmatrix-results/results.jsonl").splitlines()
    ]
    assert {each["agent"]: each["points"] > 0 for each in claims} == {"desk": True, "mailer": True, "sorter": False}
    assert SAFE in project.read("simmatrix-results/report.html")
    assert advice_in(project.behave("--name", "mailer survives")) == []


def test_a_change_to_no_agent_has_nothing_to_upgrade(tmp_path):
    done = upgrades(commit(commit(post(tmp_path)).write("README.md", "Post").write("tests/test_desk.py", "")))
    assert (done.code, advice_in(done)[0].partition(":")[0]) == (0, "Nothing to upgrade"), done.out


def test_the_wrong_order_fails_and_names_the_right_one(tmp_path):
    order = (CONTRACT, "HEAD~1}", "HEAD~1, order: [desk, mailer]}")
    done = upgrades(commit(commit(post(tmp_path)), posts.NEW_NAME, posts.READS_BOTH, order))
    assert advice_in(done) == [f"{MAILER_FIRST} That takes another order: previous.order: [mailer, desk]."], done.out


def test_the_advice_finds_a_chain_leaves_out_who_is_free_and_can_be_followed(tmp_path):
    needs_sack = ("sorter.py", '["id"]', '["sack"]'), ("desk.py", 'news = {"id"', 'news = {"sack": asked["id"], "id"')
    project = commit(commit(post(tmp_path)), posts.NEW_NAME, posts.READS_BOTH, *needs_sack)
    assert advice_in(upgrades(project))[0].startswith("Upgrade mailer before desk, and desk before sorter.")
    project.edit(CONTRACT, "HEAD~1}", "HEAD~1, order: [mailer, desk, sorter]}")
    assert upgrades(project).code == 0
    project.edit("sorter.py", '["sack"]', '.get("id")')
    project.edit(CONTRACT, ", order: [mailer, desk, sorter]", "")
    assert advice_in(upgrades(project))[0].endswith("previous.order: [mailer, desk].")


def test_a_new_agent_is_started_by_its_upgrade(tmp_path):
    """The desk has done the sorter's work until now."""
    sorts = ("desk.py", "        news = {", '        sql("INSERT INTO sacks VALUES (:id)", **asked)\n        news = {')
    project = commit(post(tmp_path), sorts, NO_SORTER)
    commit(project, (sorts[0], sorts[2], sorts[1]), (CONTRACT, "agents:\n", f"agents:\n{NO_SORTER[1]}"))
    assert advice_in(upgrades(project))[0].startswith(NO_ORDER)
    project.edit(*sorts).edit("sorter.py", "sacks (parcel)", "refunds (parcel)")
    done = upgrades(project)
    assert (advice_in(done), "the previous version has no sorter" in done.out) == ([SAFE], True), done.out


def test_an_agent_that_is_retired_still_counts_at_the_previous_version(tmp_path):
    """The desk takes over what the sorter has published until now."""
    tells = (
        "sorter.py",
        "        sql(",
        '        await (await connect()).publish("sorted", message.data)\n        # sql(',
    )
    project = commit(post(tmp_path), tells).write("idle.py", "import threading\n\nthreading.Event().wait()\n")
    retired = (CONTRACT, '"sorter:main"', "idle, bystander: true")
    takes_over = (
        "desk.py",
        "        await bus.jetstream()",
        '        await bus.publish("sorted", b"by the desk")\n        await bus.jetstream()',
    )
    done = upgrades(commit(project, retired, takes_over))
    assert advice_in(done)[0].startswith(NO_ORDER), done.out


def test_what_the_old_version_of_one_wrote_reaches_the_new_version_of_another(tmp_path):
    moved = [
        ("desk.py", '    await bus.subscribe("desk.recall", cb=recall)\n', ""),
        ("sorter.py", "    await (await", RECALLS + "    await (await"),
    ]
    project = commit(post(tmp_path), *moved, ("sorter.py", "STATUS", "IN ('taken', 'accepted')"))
    order = (CONTRACT, "HEAD~1}", "HEAD~1, order: [desk, sorter]}")
    done = upgrades(commit(project, posts.NEW_STATUS, ("sorter.py", "IN ('taken', 'accepted')", "= 'accepted'"), order))
    assert "does not survive an upgrade of the whole fleet between two signals" in done.out, done.out


RECALLS = """\
    async def recall(message):
        sql("INSERT INTO refunds SELECT id, euros FROM parcels WHERE status STATUS")
        await message.respond(b"{}")

    await (await connect()).subscribe("desk.recall", cb=recall)
"""


def test_an_answer_that_a_later_signal_lacks_is_red_and_not_left_out(tmp_path):
    again = '  again: {subject: desk.recall, payload: {id: "{{ earlier.recall.answer.id }}"}}\njourneys:'
    answers = (
        '**asked)\n        await message.respond(b"{}")',
        '**asked)\n            return await message.respond(message.data)\n        await message.respond(b"{}")',
    )
    project = commit(
        post(tmp_path), (CONTRACT, "journeys:", again), (CONTRACT, "recall]", "recall, again]"), ("desk.py", *answers)
    )
    project.edit(*posts.NEW_STATUS).edit("desk.py", "= 'taken'", "= 'accepted'")
    done = upgrades(commit(project))
    assert "desk does not survive an upgrade between two signals" in done.out, done.out


def test_a_promise_holds_throughout_unless_the_previous_version_never_made_it(tmp_path):
    promise = (
        CONTRACT,
        "previous:",
        "promises: {always: {Plain: SELECT * FROM letters WHERE email LIKE '<%'}}\nprevious:",
    )
    brackets = CORRECT["words its letters anew"].edits[0]
    plain = brackets[0], brackets[2], brackets[1]
    done = upgrades(commit(commit(post(tmp_path / "made"), brackets, promise), plain))
    assert "The previous version breaks it by itself too" in done.out, done.out
    done = upgrades(commit(commit(post(tmp_path / "new"), brackets), plain, promise))
    assert (done.code, 'does not keep the promise "Plain"' in done.out) == (0, True), done.out


def test_a_flow_describes_the_new_version_only(tmp_path):
    queries = "schema: post.sql, queries: {records: \"SELECT parcel AS id, 'sorter' AS type FROM sacks\"}"
    flow = [
        NO_JOURNEY,
        NO_RECALL,
        (CONTRACT, "bus: {", "bus: {ignore: desk.recall, "),
        (CONTRACT, "schema: post.sql", queries),
        (CONTRACT, '"desk:main"', '"desk:main", serves: desk.send, produces: parcels.taken'),
        (CONTRACT, '"mailer:main"', '"mailer:main", consumes: parcels.taken, durable: true, queue: true'),
        (CONTRACT, '"sorter:main"', '"sorter:main", consumes: parcels.taken, stores: true, queue: true'),
    ]
    project = commit(post(tmp_path), *flow)
    for name in (CONTRACT, "desk.py", "mailer.py", "sorter.py"):
        project.write(name, project.read(name).replace("parcels.taken", "parcels.accepted"))
    done = upgrades(commit(project))
    assert advice_in(done)[0].startswith(NO_ORDER), done.out


def _as_folder(project, *edits):
    shutil.copytree(project.folder, project.folder / "releases/1", ignore=shutil.ignore_patterns("*.y*ml"))
    for edit in ((CONTRACT, "git: HEAD~1", "pythonpath: releases/1"), *edits):
        project.edit(*edit)


def _as_variable(project, *edits):
    for file, old, new in edits:
        project.edit(file, "import json\n", "import json\nimport os\n")
        line = next(each for each in project.read(file).splitlines() if old in each)
        project.edit(file, line, f'{line}\n        if os.environ["RELEASE"] == "2":\n    {line.replace(old, new)}')
    project.edit("mailer.py", '        email = news["email"]\n', '        email = news.get("email")\n')
    project.edit(CONTRACT, "git: HEAD~1", "env: {RELEASE: 1}").edit(CONTRACT, "env: {BUS", "env: {RELEASE: 2, BUS")


def _as_programs(project, *edits):
    for name in ("desk", "mailer"):
        project.write(f"old_{name}.py", project.read(f"{name}.py"))
        project.edit(
            CONTRACT, f'"{name}:main"', f'"{name}:main", previous: {{command: ["{{{{ python }}}}", old_{name}.py]}}'
        )
    for edit in ((CONTRACT, "previous: {git: HEAD~1}\n", ""), *edits):
        project.edit(*edit)


@pytest.mark.parametrize("form", [_as_folder, _as_variable, _as_programs])
def test_each_form_of_previous_tells_the_orders_apart(tmp_path, form):
    project = post(tmp_path)
    form(project, posts.NEW_NAME, posts.READS_BOTH)
    done = upgrades(project)
    assert [MAILER_FIRST in advice for advice in advice_in(done)] == [True], done.out


def _on(backend, project):
    need_backend(backend)
    for edit in SMALL:
        project.edit(*edit)
    if backend == "docker":
        project.edit(CONTRACT, "agents:", "docker: {compose: compose.yml, broker: bus}\nagents:")
        project.edit(CONTRACT, '"desk:main"', '"desk:main", service: desk')
        project.edit(CONTRACT, '"mailer:main"', '"mailer:main", service: mailer')
    return project.edit(CONTRACT, "fleet: post", f"fleet: post\nbackend: {backend}")


BY_HAND = """
  Scenario: The mailer goes first, and last on the way back
    Given the fleet runs the previous version
    When mailer is upgraded before its input 1 on "parcels.taken"
    And one signal is sent
    And desk is upgraded
    And one signal is sent
    And desk is rolled back
    And mailer is rolled back
    And one signal is sent
    Then the fleet ends as it would have without the trouble

  Scenario: The mailer is left behind
    Given mailer runs the previous version
    When one signal is sent
    Then no agent has raised an exception
"""


@pytest.mark.parametrize("backend", ["in-process", "docker"])
def test_steps_by_hand(tmp_path, backend):
    project = commit(commit(_on(backend, post(tmp_path))), posts.NEW_NAME, posts.READS_BOTH)
    done = project.feature(BY_HAND).behave("features/own.feature")
    assert "\n1 scenario passed, 1 failed" in done.out, done.out
    assert re.search(r"Failing scenarios:\n.*left behind\n", done.out)


@pytest.mark.parametrize("backend", ["process", "docker"])
def test_every_kind_of_point_on_real_brokers_with_a_program_of_its_own(tmp_path, backend):
    project = _on(backend, post(tmp_path)).edit(CONTRACT, "previous: {git: HEAD~1}\n", "")
    project.edit(CONTRACT, '"mailer:main"', '"mailer:main", previous: {python: "old_mailer:main", service: old-mailer}')
    if backend == "process":
        project.edit(CONTRACT, ", service: old-mailer", "")
    project.write("old_mailer.py", project.read("mailer.py")).edit(*posts.READS_BOTH)
    done = upgrades(project)
    assert (advice_in(done), "a point of upgrades" in done.out) == ([SAFE], False), done.out
    if backend == "process":
        assert advice_in(upgrades(project.edit(*posts.NEW_DURABLE)))[0].startswith(NO_ORDER)


def test_explore_draws_upgrades(tmp_path):
    project = changed(tmp_path / "broken", DEFECTS["stores what the old one cannot read"])
    done = project.simmatrix("explore", "--seed", "1", "--runs", "200")
    (file,) = project.folder.glob("features/found/*")
    assert (done.code, "desk is rolled back" in file.read_text()) == (1, True), done.out
    assert "\n0 scenarios passed, 1 failed" in project.generate().behave("features/found").out
    done = changed(tmp_path / "right", CORRECT["reads both, in its order"]).simmatrix(
        "explore", "--seed", "1", "--runs", "200"
    )
    assert done.code == 0, done.out
