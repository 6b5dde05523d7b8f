"""`simmatrix explore`, on the inn with and without its defects."""

import json
import re
import signal

import pytest

from tests.fleets.inns import inn, mended
from tests.fleets.planted import started
from tests.support.rig import need_backend

pytestmark = pytest.mark.slow
BOOK, PAY, CANCEL = "a booking (signal)", "its payment (pay)", "its cancellation (cancel)"
POISON = 'false, payload: {id: "{{ id }}", n: 1}, vary: {n: {enum: [0, 1]}}'
HANDS_BACK = """\
        if not json.loads(message.data)["n"]:
            return await message.nak(delay=2)
        try:
            with connect() as db:
                db.execute("INSERT OR IGNORE INTO mails"""


def explore(project, *options, runs=60, seed=1):
    return project.simmatrix("explore", "--seed", str(seed), "--runs", str(runs), *options)


def found(project):
    return {file.name: file.read_text() for file in sorted(project.folder.glob("features/found/*"))}


def events_in(text):
    body = text.partition("Scenario:")[2].partition("    Then ")[0]
    lines = [line.strip() for line in body.splitlines()[1:] if '"""' not in line]
    return " > ".join(re.sub(r"^(When|And) (the fleet (gets |is ))?", "", line) for line in lines)


@pytest.mark.parametrize(
    ("defect", "runs", "smallest"),
    [
        ("refunds twice", 120, re.escape(" > ".join([BOOK, PAY, CANCEL, CANCEL]))),
        ("cuts off a cent", 40, re.escape(BOOK) + r" > price: \d+\.\d\d?"),
        ("needs a phone", 40, re.escape(f"{BOOK} > phone: absent")),
        ("drops accents", 40, re.escape(BOOK) + r' > guest: "[^ -~]"'),
        ("lets a paid one expire", 200, re.escape(f"{BOOK} > {PAY} > left alone for ") + r"1\dm"),
        (
            "keeps holds in memory",
            350,
            re.escape(BOOK) + r" > .*desk is stopped > desk is started > left alone for \w+",
        ),
        ("has two deliveries", 350, r"[^>]* of mailer [^>]* > [^>]*mailer[^>]* > a signal \(mail\)"),
    ],
)
def test_a_defect_is_one_small_finding_that_is_red_until_it_is_mended(tmp_path, defect, runs, smallest):
    project = inn(tmp_path, defect)
    done = explore(project, runs=runs)
    assert done.code == 1, done.out
    (text,) = found(project).values()
    assert re.fullmatch(smallest, events_in(text)), text
    assert "0 scenarios passed, 1 failed" in project.behave("--tags=@found and @ci").out
    assert "1 scenario passed, 0 failed" in mended(project).behave().out


def test_a_correct_fleet_has_no_finding_and_is_told_what_was_not_reached(tmp_path):
    project = inn(tmp_path).edit("inn.py", "async def expire", "def unused():\n    return 1\n\n\nasync def expire")
    project.edit("simmatrix.yaml", "  sometimes:\n", "  sometimes:\n    Never: SELECT * FROM mails WHERE id = ''\n")
    done = explore(project, runs=250)
    assert done.code == 0, done.out
    assert not (tmp_path / "features").exists()
    assert re.search(r"Nothing found. Scenarios: 250 drawn, \d{3} with troubles or overlaps; \d{3} passed", done.out)
    assert 'Reached the promise "A booking is refunded"' in done.out
    assert 'the promise "Never" was not reached' in done.out
    assert re.search(r"functions, these never ran: inn.py:\d+ unused\n", done.out)
    assert re.search(r"except blocks, these never ran: inn.py:\d+ except sqlite3.OperationalError\n", done.out)


def test_a_value_that_keeps_the_fleet_from_settling_is_shown_and_is_not_green(tmp_path):
    project = inn(tmp_path).edit("simmatrix.yaml", 'false, payload: {id: "{{ id }}"}', POISON)
    project.edit(
        "inn.py",
        '        try:\n            with connect() as db:\n                db.execute("INSERT OR IGNORE INTO mails',
        HANDS_BACK,
    )
    done = explore(project, runs=40)
    assert done.code == 2, done.out
    assert re.search(
        r'cannot be judged:\s+When the fleet gets a signal \(mail\)\s+"""\s+n: 0\s.*\n.*did not settle', done.out
    )
    assert not found(project)

    done = explore(project.edit("inn.py", '["n"]:', '["n"] and message.metadata.num_delivered < 100:'), runs=40)
    assert done.code == 0, done.out
    assert "the fleet took longer than bus.timeout to settle" in done.out


def test_a_signal_that_can_never_be_sent_is_not_green_and_an_odd_refusal_has_its_example(tmp_path):
    project = inn(tmp_path).edit("simmatrix.yaml", "    may_refuse: [409]\n  cancel", "  cancel")
    project.edit(
        "simmatrix.yaml",
        'cancel\n    payload: {booking: "{{ earlier.signal.answer.booking',
        'cancel\n    payload: {booking: "{{ earlier.signal.answer.ref',
    )
    done = explore(project, runs=60)
    assert done.code == 2, done.out
    assert 'No scenario could send the signal "cancel"' in done.out
    assert re.search('"pay" was refused with 409, which may_refuse lacks.*: signal.*, pay\n', done.out)


def test_it_repeats_exactly_and_leaves_an_earlier_finding_as_it_is(tmp_path):
    one, other = (inn(tmp_path / name, "cuts off a cent", "refunds twice") for name in "ab")
    outs = [re.sub(r"(?m)^.*\ds[:,].*\n|in [\d.]+s", "", explore(each, "--jobs", "2").out) for each in (one, other)]
    assert outs[0] == outs[1].replace(f"{tmp_path}/b", f"{tmp_path}/a")
    assert found(one) == found(other)
    assert len(found(one)) == 2

    name, text = next(iter(found(one).items()))
    before = found(one.write(f"features/found/{name}", f"{text}# mine\n"))
    assert explore(one, seed=2).code == 1
    assert found(one) == before

    one.write(f"features/found/{name}", "Feature: mine\n")
    assert explore(one).code == 1
    assert found(one)[name] == "Feature: mine\n"
    assert len(found(one)) == 3


def test_shards_merge_and_a_defect_that_both_found_counts_once(tmp_path):
    project = inn(tmp_path, "drops accents").edit("simmatrix.yaml", "as it was asked for", "<script>")
    for seed in (1, 2):
        assert explore(project, "--out", f"s{seed}", runs=40, seed=seed).code == 1
    done = project.simmatrix("merge", "s1", "s2", "--out", "all")
    assert done.code == 1
    assert re.search("Scenarios: 80 drawn.* 1 finding", done.out), done.out
    assert "&lt;script&gt;" in project.read("all/report.html")
    assert "<script>" not in project.read("all/report.html")
    assert 'failures="1"' in project.read("all/junit.xml")
    assert "the seed 1 is given twice" in project.simmatrix("merge", "s1", "s1", "--out", "all").out


def test_ctrl_c_keeps_what_it_has_found(tmp_path):
    project = inn(tmp_path, "cuts off a cent")
    with started(project, "explore", "--for", "10m", "--seed", "1", "--jobs", "1") as running:
        next(line for line in running.stdout if line.startswith("found after"))
        running.send_signal(signal.SIGINT)
        assert "The exploration was interrupted" in running.stdout.read()
    assert running.returncode == 1
    assert len(found(project)) == 1


def test_the_time_limit_ends_it_with_a_verdict(tmp_path):
    done = (project := inn(tmp_path)).simmatrix("explore", "--for", "30s", "--runs", "1000000", "--jobs", "1")
    assert done.code == 0, done.out
    assert json.loads(project.read("simmatrix-results/explore/run.json"))["explored"]["passed"] > 0


def test_bad_options_and_a_fleet_that_cannot_start_have_no_verdict(tmp_path):
    project = inn(tmp_path)
    assert '--for is "2"; wanted a time' in project.simmatrix("explore", "--for", "2").out
    assert "The time ran out while the fleet was observed" in project.simmatrix("explore", "--for", "1ms").out
    done = explore(project.edit("inn.py", "import nats\n", "import nothing_like_this\n"))
    assert done.code == 2
    assert "nothing_like_this" in done.out


def test_it_finds_a_defect_on_real_brokers(tmp_path):
    need_backend("process")
    project = inn(tmp_path, "needs a phone").edit(
        "simmatrix.yaml", "bus: {", "backend: process\nbus: {timeout: 5s, watch: 1s, "
    )
    for field in ("guest", "price"):
        project.edit("simmatrix.yaml", f"    {field}: {{", f"    # {field}: {{")
    done = explore(project, runs=8)
    assert done.code == 1, done.out
    (text,) = found(project).values()
    assert events_in(text) == f"{BOOK} > phone: absent"
    assert project.behave().code == 1
