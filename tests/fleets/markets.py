"""The fleet of fleets/market.py, or some of its agents, each with its store."""

import copy
import json

from simmatrix_bdd import SimFleet
from tests.support.needs import need_redis
from tests.support.projects import TOY, Project
from tests.support.rig import FLEET, need_backend

EVERY_KEY = """
local rows = {}
for i, key in ipairs(redis.call("KEYS", "*")) do rows[i] = cjson.encode({key = key, value = redis.call("GET", key)}) end
return rows
"""
STORES = {
    "orders": {"schema": "orders.sql", "queries": {"records": "SELECT id, 'orders' AS type, total FROM orders"}},
    "audit": {"file": "logs/audit.sqlite", "queries": {"records": "SELECT 'audit' AS Type, id FROM audit"}},
    "billing": {
        "server": "{{ env.SERVER }}",
        "schema": "billing.sql",
        "queries": {"records": "SELECT id, 'billing' AS type FROM invoices", "invoices": "SELECT total FROM invoices"},
    },
    "carts": {"kv": "carts", "queries": {"records": "SELECT key AS id, 'carts' AS type FROM carts"}},
    "cache": {
        "start": ["redis-server", "--port", "{{ port }}", "--bind", "127.0.0.1"],
        "read": ["redis-cli", "-e", "-p", "{{ port }}", "--eval", "every_key.lua"],
        "queries": {"records": "SELECT key AS id, 'cache' AS type FROM cache"},
    },
}
PARTS = {f"PART_{part}": f"{{{{ db.billing.{part} }}}}" for part in ("host", "port", "user", "password")}
VARIABLES = {
    "orders": {"FILE": "{{ db.orders.path }}"},
    "audit": {"FILE": "{{ db.audit.path }}"},
    "billing": PARTS | {"PART_dbname": "{{ db.billing.name }}"},
    "carts": {},
    "cache": {"REDIS": "{{ db.cache.host }}:{{ db.cache.port }}"},
}


def market(folder, *others, change=None, **keys):
    """`orders` and the `others`. `change` edits the contract's data."""
    names = ["orders", *others]
    if "cache" in names:
        need_redis()
    agents = {
        name: {"consumes": "ordered", "stores": True, "python": f"market:{name}", "service": name}
        | {"env": VARIABLES[name]}
        for name in names
    }
    agents["orders"] |= {"consumes": "go", "produces": "ordered"}
    contract = {
        "version": 1,
        "fleet": "market",
        "pythonpath": str(TOY),
        "env": {"BUS": "{{ nats_url }}", "ME": "{{ agent }}", "DEFECT": "{{ env.get('DEFECT', '') }}"},
        "signal": {"subject": "go", "payload": {"id": "{{ id }}"}},
        "bus": {"quiet": "200ms", "timeout": "10s"}
        | ({"jetstream": True, "buckets": "carts"} if "carts" in names else {}),
        "databases": {name: STORES[name] for name in names},
        "docker": {"compose": "compose.json", "broker": "bus", "data_dir": "/data"},
        "agents": agents,
    }
    contract = copy.deepcopy(contract | keys)
    if change:
        change(contract)
    project = Project(folder).write("simmatrix.yaml", json.dumps(contract, indent=1))
    project.write("orders.sql", "CREATE TABLE orders (id, total)").write("every_key.lua", EVERY_KEY)
    project.write("billing.sql", "CREATE TABLE invoices (id text, total int)")
    return project.write("compose.json", json.dumps({"services": _services(names)}))


def _services(names):
    build = {"context": str(FLEET), "args": {"PYTHON_IMAGE": "${PYTHON_IMAGE:-python:3.12-slim}"}}
    agent = {"image": "simmatrix-test-agent", "init": True, "volumes": [f"{TOY}:/toy:ro"], "working_dir": "/toy"}
    services = {
        name: agent | {"command": ["python", "-c", f"import asyncio, market; asyncio.run(market.{name}())"]}
        for name in names
    }
    services["orders"]["build"] = build
    postgres = {"image": "${POSTGRES_IMAGE:-postgres:16}", "environment": {"POSTGRES_PASSWORD": "p@ss/word"}}
    return services | {"bus": {"image": "${NATS_IMAGE:-nats:2}"}, "postgres": postgres}


def run(project, backend, case=None):
    need_backend(backend)
    with SimFleet(project.contract, case, backend=backend) as fleet:
        snapshot = fleet.run()
        fleet.verify()
    return snapshot
