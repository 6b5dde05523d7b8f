"""Claims on fleets whose store is reached through a relay: each defect is red, and its mended twin green."""

import re
import sqlite3
from contextlib import closing

import pytest

from tests.fleets.tollroads import scenario
from tests.fleets.turnstiles import turnstiles

HALF_DONE = "a crash between its commit 1 and its commit 2"
DOUBLED = r'(?s)command to "tally: INCRBY visitors" loses its answer.*value=1.*value=2'
HELD_UP = r"It takes this order: turnstile-\d is held up at its query 2"
ENDS_WELL = "Then the fleet ends as it would have without the trouble"


@pytest.fixture(autouse=True)
def postgres_where_needed(request):
    if getattr(request.node, "callspec", None) and request.getfixturevalue("style").startswith("sql"):
        request.getfixturevalue("server")


def claimed(tmp_path, style, claim, backend):
    return turnstiles(tmp_path, style, claim, backend).generate().behave("--tags=@survives")


@pytest.mark.parametrize(
    ("backend", "claim", "style", "words"),
    [
        ("in-process", "errors", "count", DOUBLED),
        ("in-process", "errors", "count_beside_a_draw", DOUBLED),
        ("in-process", "errors", "log_and_go_on", "It printed: not stored: max number of clients"),
        ("in-process", "errors", "log_and_keep_for_ever", r"- key=seen:.* expires=true"),
        ("in-process", "crashes", "mark_then_count", HALF_DONE),
        ("in-process", "concurrency", "read_then_write", HELD_UP),
        ("process", "crashes", "sql_mark_then_count", HALF_DONE),
        ("process", "concurrency", "read_then_write", "two signals at once"),
    ],
)
def test_a_defect_is_found(tmp_path, backend, claim, style, words):
    done = claimed(tmp_path, style, claim, backend)
    assert re.search("does not survive", done.out), done.out
    assert re.search(words, done.out), done.out


@pytest.mark.parametrize("style", ["mark_then_count", "sql_mark_then_count"])
def test_keep_copies_a_server_store_into_a_file(tmp_path, style):
    done = (
        turnstiles(tmp_path, style, "crashes", "in-process").generate().simmatrix("run", "--tags=@survives", "--keep")
    )
    (file,) = re.findall(r"store: sqlite3 (\S+)", done.out)
    with closing(sqlite3.connect(tmp_path / file)) as kept:
        inserts = [line for line in kept.iterdump() if line.startswith("INSERT")]
    assert len([line for line in inserts if "seen" in line]) == 1, inserts


@pytest.mark.parametrize(
    ("backend", "claim", "style"),
    [
        ("in-process", "errors", "script_by_asyncio"),
        ("in-process", "errors", "watch"),
        ("in-process", "concurrency", "watch"),
        ("process", "errors", "script"),
        ("process", "crashes", "sql_in_one"),
        ("docker", "crashes", "script"),
    ],
)
def test_a_correct_fleet_passes(tmp_path, backend, claim, style):
    done = claimed(tmp_path, style, claim, backend)
    assert (done.code, "1 scenario passed" in done.out, "not seen" in done.out) == (0, True, False), done.out


def test_keys_that_expire_are_not_held_against_a_run_that_took_longer(tmp_path):
    done = claimed(tmp_path, "short_lived", "errors", "in-process")
    assert (done.code, "allowed to be missing if it had expired" in done.out) == (0, True), done.out


def test_a_write_that_was_lost_is_not_taken_for_one_that_expired(tmp_path):
    done = claimed(tmp_path, "log_and_let_expire", "errors", "in-process")
    assert (done.code, "- key=recent:" in done.out) == (1, True), done.out


RACE = (
    "Given turnstile runs 2 instances",
    "When turnstile-2 is held up at its query 2",
    'And what the next 2 signals bring turnstile on "go" comes at once',
    *["And one signal is sent"] * 2,
)
STALL = 'When turnstile is held up before commit 1 for its input 1 on "go"', "And one signal is sent"


@pytest.mark.calm
@pytest.mark.parametrize(
    ("steps", "style", "words"),
    [
        (RACE, "sql_read_then_write", r"\+ visitors=1"),
        (RACE, "sql_lock_then_write", "1 scenario passed"),
        (STALL, "tell_then_write", "- key=greeted:"),
    ],
)
def test_an_agent_is_held_up_by_hand_on_real_time(tmp_path, steps, style, words):
    done = turnstiles(tmp_path, style, [], "process").feature(scenario(*steps, ENDS_WELL)).behave()
    assert re.search(words, done.out), done.out
    assert "did not happen" not in done.out
