"""A till that saves a sale and tells a printer, in several styles, for tests of what a failure shows."""

from textwrap import dedent, indent

from tests.support.projects import Project

AGENTS = """\
import asyncio, json, os, sqlite3, nats


def save(table, sale):
    db = sqlite3.connect(os.environ["DB"], isolation_level=None)
    db.execute(f"INSERT INTO {table} VALUES (?)", [sale["id"]])
    db.close()


async def till():
    bus = await nats.connect(os.environ["NATS_URL"])
    async for message in (await bus.subscribe("sale.made")).messages:
        sale = json.loads(message.data)
HANDLER


async def printer():
    bus = await nats.connect(os.environ["NATS_URL"])
    async for message in (await bus.subscribe("sale.saved")).messages:
        print("printing")
        save("slips", json.loads(message.data))


def never_called():
    return 1
"""
PLAIN = """
    save("sales", sale)
    await bus.publish("sale.saved", message.data)
"""
CONTRACT = """\
version: 1
fleet: tills
env: {NATS_URL: "{{ nats_url }}", DB: "{{ db_path }}"}
signal: {subject: sale.made, payload: {id: "{{ id }}"}}
database: {schema: tables.sql}
bus: {timeout: TIMEOUT, watch: 1s}
agents:
  till: {python: "shop:till", consumes: sale.made, produces: sale.saved, survives: CLAIMS}
  printer: {python: "shop:printer", consumes: sale.saved}
"""


def tills(folder, claims="crashes", handler=PLAIN, timeout="30s"):
    project = Project(folder).write("tables.sql", "CREATE TABLE sales (id); CREATE TABLE slips (id);")
    project.write("shop.py", AGENTS.replace("HANDLER", indent(dedent(handler).strip(), " " * 8)))
    return project.write(
        "simmatrix.yaml", CONTRACT.replace("CLAIMS", f"[{claims}]").replace("TIMEOUT", timeout)
    ).generate()


def line_of(project, text):
    return next(n for n, line in enumerate(project.read("shop.py").splitlines(), 1) if text in line)
