"""Contracts for fleets/turnstile.py."""

import json
import re
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

from tests.support.needs import need_redis
from tests.support.projects import TOY, Project
from tests.support.rig import FLEET, need_backend

TABLES = "CREATE TABLE seen (id text PRIMARY KEY); CREATE TABLE total (visitors int); INSERT INTO total VALUES (0);"
RECORDS = "SELECT substr(key, 6) AS id, 'turnstile' AS type FROM tally WHERE key LIKE 'seen:%'"
SQL_RECORDS = "SELECT id, 'turnstile' AS type FROM seen"


def turnstiles(folder, style, claim, backend="in-process"):
    need_backend(backend)
    need_redis()
    store = {"server": "{{ env.SERVER }}", "schema": "tables.sql"} if style.startswith("sql") else {"redis": True}
    agent = {"python": "turnstile:turnstile", "consumes": "go", "durable": True, "queue": True}
    agents = {"turnstile": agent | {"instances": [1, 2], "survives": claim}}
    if "tell" in style:
        agents["turnstile"]["produces"] = "entered"
        agents["greeter"] = {"python": "turnstile:greeter", "consumes": "entered"}
    else:
        agents["turnstile"]["stores"] = True
        store["queries"] = {"records": SQL_RECORDS if "server" in store else RECORDS}
    contract = {
        "version": 1,
        "fleet": "turnstiles",
        "backend": backend,
        "pythonpath": str(TOY),
        "env": {"BUS": "{{ nats_url }}", "STORE": "{{ db.tally.url }}", "STYLE": style},
        "signal": {"subject": "go", "payload": {"id": "{{ id }}"}},
        "bus": {"jetstream": True, "streams": {"GO": "go"}, "quiet": "200ms", "timeout": "5s"},
        "databases": {"tally": store},
        "agents": agents,
    }
    project = Project(folder).write("tables.sql", TABLES)
    if backend == "docker":
        contract["docker"] = {"compose": "compose.json", "broker": "bus", "support": "cache"}
        agents["turnstile"]["service"] = "turnstile"
        contract["env"]["STORE"] = "redis://cache:6379"  # as its code might fix it
        contract["bus"]["timeout"] = "15s"
        project.write("compose.json", json.dumps({"services": _services(project)}))
    return project.write("simmatrix.yaml", json.dumps(contract, indent=1))


def _services(project):
    """No registry is needed: the image of Redis holds this machine's server, and redis-py is mounted."""
    server = shutil.which("redis-server")
    libraries = re.findall(r"/\S+", subprocess.run(["ldd", server], capture_output=True, text=True).stdout)
    for file, place in {server: "/bin/redis-server", **{each: each for each in libraries}}.items():
        (copy := Path(f"{project.folder}/redis/root{place}")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    project.write("redis/Dockerfile", "FROM scratch\nCOPY root /\n")
    packages = [Path(spec.origin).parent for spec in map(find_spec, ("redis", "async_timeout")) if spec]
    return {
        "bus": {"image": "${NATS_IMAGE:-nats:2}"},
        "cache": {"build": "redis", "command": ["redis-server", "--requirepass", "only-for-this-test"]},
        "turnstile": {
            "build": {"context": str(FLEET), "args": {"PYTHON_IMAGE": "${PYTHON_IMAGE:-python:3.12-slim}"}},
            "init": True,
            "environment": {"PYTHONPATH": "/packages"},
            "volumes": [f"{TOY}:/toy:ro", *(f"{package}:/packages/{package.name}:ro" for package in packages)],
            "command": ["python", "/toy/turnstile.py"],
        },
    }
