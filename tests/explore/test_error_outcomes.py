"""The edges of what is right after an error: answers, lookups, a cache, and numbers that a failed try has used up."""

import json
import re
import textwrap

import pytest

from simmatrix_bdd.errors import FleetFailure
from tests.fleets.value_fleets import tried
from tests.support.postgres import postgres_url  # noqa: F401
from tests.support.projects import Project

AGENT = """
import asyncio, contextlib, json, os, sqlite3, urllib.request, nats

def sql(store, statement, *values):
    with contextlib.closing(sqlite3.connect(os.environ[store], isolation_level=None)) as db:
        return db.execute(statement, values).fetchall()

def save(order, price=5):
    for _ in range(2):
        with contextlib.suppress(sqlite3.Error):
            return sql("MAIN", "INSERT INTO rows VALUES (?, ?)", order, price)

def look_up(path):
    with urllib.request.urlopen(os.environ["RATES"] + path, timeout=1) as answer:
        return int(answer.read())

async def main():
    bus = await nats.connect(os.environ["BUS"])
    async for message in (await bus.subscribe("go")).messages:
        order, reply = json.loads(message.data)["id"], {{"status": 201}}
{}
        await message.respond(json.dumps(reply).encode())
"""
FALLS_BACK = """
    rates = []
    for path in ("/rate", "/tax"):
        try:
            rates.append(look_up(path))
        except OSError:
            rates.append(0)
    save(order, sum(rates))
"""
FILLS_A_CACHE = """
    for part in (1, 2):
        with contextlib.suppress(sqlite3.Error):
            sql("CACHE", "INSERT INTO rows VALUES (?, ?)", order, part)
    save(order)
"""
DROPS_THE_ORDER = """
    with contextlib.suppress(sqlite3.Error):
        sql("CACHE", "INSERT INTO rows VALUES (?, 1)", order)
        save(order)
"""
ANSWERS_WRONGLY = """
    save(order)
    reply["rate"] = 0
    with contextlib.suppress(OSError):
        reply["rate"] = look_up("/free")
"""
REFUSES = """
    try:
        sql("MAIN", "INSERT INTO rows VALUES (?, 5)", order)
    except sqlite3.Error:
        reply = {"status": 503}
"""
ASKS_AGAIN = """
    for _ in range(2):
        with contextlib.suppress(OSError):
            rate, tax = look_up("/rate"), look_up("/tax")
            break
    save(order, rate + tax)
"""
NUMBERS_INVOICES = """
    import psycopg
    for _ in range(2):
        with contextlib.suppress(psycopg.Error), psycopg.connect(os.environ["MAIN"]) as db:
            db.execute("INSERT INTO rows (id) VALUES (%s) ON CONFLICT DO NOTHING", [order])
            (number,) = db.execute("SELECT n FROM rows WHERE id = %s", [order]).fetchone()
            db.commit()
            break
    await bus.publish("billed", json.dumps({"invoice": number}).encode())
"""


def shop(folder, code, server=None, **agent):
    routes = {"GET /rate": {"json": 2}, "GET /tax": {"json": 3}, "GET /free": {"json": 4, "counted": False}}
    env = {"BUS": "{{ nats_url }}", "CACHE": "{{ db.cache.path }}", "RATES": "{{ stub.rates }}"}
    main = {"schema": "numbered.sql", "server": server} if server else {"schema": "rows.sql"}
    contract = {
        "version": 1,
        "fleet": "shop",
        "env": env | {"MAIN": "{{ db.main.url }}" if server else "{{ db.main.path }}"},
        "signal": {"subject": "go", "request": True, "payload": {"id": "{{ id }}"}},
        "databases": {"main": main, "cache": {"schema": "rows.sql"}},
        "stubs": {"rates": {"routes": routes}},
        "agents": {"till": {"python": "till:main"} | agent},
    }
    project = Project(folder).write("till.py", AGENT.format(textwrap.indent(code, "    ")))
    project.write("rows.sql", "CREATE TABLE rows (id, n);")
    project.write("numbered.sql", "CREATE TABLE rows (id text PRIMARY KEY, n serial);")
    return project.write("simmatrix.yaml", json.dumps(contract)).contract


@pytest.mark.parametrize(
    ("code", "gives_up_on", "noted"),
    [
        (FALLS_BACK, ["rates"], "does without that one answer. That changes: rows"),
        (FILLS_A_CACHE, ["cache"], "allowed to lack some of its rows"),
        (REFUSES, [], "without the signal that was refused"),
    ],
    ids=["lookups", "cache", "refusal"],
)
def test_what_is_allowed_passes_and_is_noted(tmp_path, code, gives_up_on, noted):
    result = tried(shop(tmp_path, code, gives_up_on=gives_up_on), "till", "errors")
    assert noted in " ".join(result.leniency.notes)


@pytest.mark.parametrize(
    ("code", "gives_up_on", "told"),
    [
        (FALLS_BACK, [], r"gives_up_on: \[rates\]"),
        (FILLS_A_CACHE, [], "undisturbed 2 rows, found 1"),
        (DROPS_THE_ORDER, ["cache"], '"cache: INSERT rows" finds the store locked'),
        (ANSWERS_WRONGLY, [], "with other body.rate"),
        (ASKS_AGAIN, [], "If GET /rate only looks something up, give its route:  counted: false"),
    ],
    ids=["lookups", "cache", "order dropped with the cache", "wrong answer", "counted lookup"],
)
def test_what_is_not_allowed_is_red(tmp_path, code, gives_up_on, told):
    with pytest.raises(FleetFailure, match="does not survive an error") as failure:
        tried(shop(tmp_path, code, gives_up_on=gives_up_on), "till", "errors")
    assert re.search(told, str(failure.value)), failure.value


def test_a_number_that_a_failed_try_has_used_up_may_be_skipped_in_a_message(tmp_path, postgres_url):  # noqa: F811
    assert tried(shop(tmp_path, NUMBERS_INVOICES, postgres_url), "till", "errors").tried > 3
