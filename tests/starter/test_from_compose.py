"""`simmatrix init --from`: from Compose files to a contract with no flow."""

import json
import re
import shutil

import pytest
from ruamel.yaml import YAML

from simmatrix_bdd import CannotTell, ContractError, load_contract
from simmatrix_bdd.starter.compose import contract_text
from tests.support.projects import TOY, Project
from tests.support.rig import need_backend

NATS = {"image": "nats:2"}
POSTGRES = {"image": "postgres:16", "environment": {"POSTGRES_DB": "shop", "POSTGRES_PASSWORD": "hunter2"}}
SIGNAL = 'signal: {subject: orders, payload: {id: "{{ id }}"}}'


def built(*needs, **env):
    return {"build": {"context": "."}, "depends_on": {name: {} for name in needs}, "environment": env}


def keys_for(**services):
    """From services in the form that `compose config` gives. A marked value reads as TODO."""
    text = contract_text("shop", ["compose.yaml"], {"services": {"nats": NATS} | services})
    assert "hunter2" not in text
    return YAML(typ="safe").load(text.replace("!todo", "TODO")) | {"text": text}


def test_services_are_told_apart():
    keys = keys_for(
        api=built("nats", "mail") | {"ports": [{"target": 9090}, {"target": 8000}]},
        worker={"image": "ghcr.io/us/worker:3", "environment": {"BUS": "nats://nats:4222"}, "deploy": {"replicas": 3}},
        **{"worker-2": built(), "no": built()},
        db=built(POSTGRES_PASSWORD="hunter2"),
        cache={"image": "bitnami/redis:7"},
        mail={"image": "mailhog/mailhog"},
        migrate=built("db"),
        frontend=built("api"),
        metrics={"image": "natsio/prometheus-nats-exporter", "depends_on": {"nats": {}}},
        streams={"image": "natsio/nats-box", "command": ["nats", "stream", "add", "ORDERS"]},
        nats_init={"image": "natsio/nats-box", "depends_on": {"nats": {}}},
    )
    support = ["cache", "migrate", "mail"]
    assert keys["docker"] == {"compose": "compose.yaml", "broker": "nats", "database": "db", "support": support}
    assert keys["agents"] == {
        "api": {"service": "api", "port": 8000},
        "worker": {"service": "worker", "instances": [1, 2]},
        "worker_2": {"service": "worker-2"},
        "no": {"service": "no"},
    }
    assert (keys["bus"]["streams"], keys["env"]) == ("TODO", {"DATABASE_URL": "TODO"})
    assert "# What is kept in cache is not compared" in keys["text"]
    assert "# Not started: streams, nats_init, frontend, metrics." in keys["text"]


@pytest.mark.parametrize(
    ("command", "configuration", "bus"),
    [
        ("-m 8222", None, None),
        ("-js -p 4333", None, {"jetstream": True, "address": "nats:4333"}),
        ("-c /n.conf", "jetstream {\n store_dir: /d\n}\nmax_payload: 8MB", {"jetstream": True, "max_payload": "8MB"}),
        ("-c /n.conf", "port: 4222\n# jetstream {}", None),
        ("-c /n.conf", "jetstream: disabled", None),
        ("-c /in/its/image.conf", None, {"jetstream": True}),
    ],
)
def test_the_brokers_settings_are_read(tmp_path, command, configuration, bus):
    (tmp_path / "n.conf").write_text(configuration or "")
    mounts = [{"type": "bind", "source": str(tmp_path / "n.conf"), "target": "/n.conf"}] if configuration else []
    assert keys_for(nats=NATS | {"command": command.split(), "volumes": mounts}, a=built()).get("bus") == bus


@pytest.mark.parametrize(
    ("env", "wanted"),
    [
        ({"URL": "postgresql://db/shop?sslmode=disable&password=hunter2"}, "{{ db.main.url }}?sslmode=disable"),
        (
            {"URL": "postgresql+asyncpg://me:hunter2@db:5432/shop"},
            "{{ db.main.url | replace('postgresql:', 'postgresql+asyncpg:', 1) }}",
        ),
        ({"DSN": "host=db dbname=shop password=hunter2"}, "host={{ db.main.host }} dbname={{ db.main.name }} user="),
        ({"DSN": "Host=db;Database=shop;Password=hunter2"}, "Host={{ db.main.host }};Database={{ db.main.name }};"),
        ({"DB_NAME": "orders", "DB_HOST": "db", "DB_PASSWORD": "hunter2"}, "{{ db.main.name }}"),
        ({"DATABASE_URL": "postgres://me:hunter2@db.example.com/live"}, "TODO"),
        ({"BUS": "nats://me:hunter2@nats.example.com", "PGDATABASE": "shop"}, "{{ nats_url }}"),
    ],
)
def test_variables_lead_to_the_cases_own_store_and_broker(env, wanted):
    assert keys_for(db=POSTGRES, a=built("db", **env))["env"][next(iter(env))].startswith(wanted)


def test_each_database_is_a_store_and_a_hidden_one_is_marked():
    volume = {"volumes": [{"type": "volume", "source": "data", "target": "/data"}]}
    keys = keys_for(
        db=POSTGRES,
        a=built(URL="postgresql://db/the-orders"),
        b=built(FILE="sqlite:////data/notes.db", API_TOKEN="hunter2.db") | volume,
        c=built("db"),
    )
    assert keys["databases"] == {"the-orders": {"server": "postgresql://db"}, "notes": {"file": "notes.db"}}
    assert {name: agent["env"] for name, agent in keys["agents"].items()} == {
        "a": {"URL": "{{ db['the-orders'].url }}"},
        "b": {"FILE": "sqlite:///{{ db.notes.path }}"},
        "c": {"DATABASE_URL": "TODO"},
    }


@pytest.mark.parametrize(
    ("env", "wanted"),
    [
        ({"CACHE": "redis://:hunter2@cache:6379/2"}, {"CACHE": "{{ db.cache.url }}/2"}),
        ({"REDIS_ADDR": "cache:6379"}, {"REDIS_ADDR": "{{ db.cache.host }}:{{ db.cache.port }}"}),
        (
            {"REDIS_HOST": "cache", "REDIS_PORT": "6379"},
            {"REDIS_HOST": "{{ db.cache.host }}", "REDIS_PORT": "{{ db.cache.port }}"},
        ),
        ({"REDIS_HOST": "cache"}, None),
        ({"CACHE": "cache:6379,password=hunter2"}, {"CACHE": "TODO"}),
        ({}, None),
    ],
)
def test_a_redis_service_is_a_store(env, wanted):
    keys = keys_for(cache={"image": "valkey/valkey:8"}, a=built("cache", **env))
    assert (keys["databases"], keys.get("env")) == ({"cache": {"redis": True}}, wanted)
    assert keys["docker"]["support"] == ["cache"]
    assert "not compared" not in keys["text"]


def test_of_two_redis_services_each_needs_its_variables():
    keys = keys_for(one={"image": "redis"}, two={"image": "redis"}, a=built("one", "two", TWO_HOST="two"))
    assert keys["env"] == {"REDIS_URL": "TODO", "TWO_HOST": "{{ db.two.host }}", "TWO_PORT": "TODO"}


def test_a_redis_stands_beside_the_only_sql_database(tmp_path):
    agent = built(URL="postgresql://db/shop", CACHE="redis://redis")
    text = keys_for(db=POSTGRES, redis={"image": "redis:7"}, a=agent)["text"]
    (tmp_path / "compose.yaml").touch()
    (tmp_path / "simmatrix.yaml").write_text(re.sub("signal: .*", SIGNAL, text))
    contract = load_contract(tmp_path / "simmatrix.yaml")
    assert contract.env == {"URL": "{{ db.main.url }}", "CACHE": "{{ db.redis.url }}"}
    assert (list(contract.stores), contract.stores_in_volume) == (["main", "redis"], [])


def test_every_marked_line_is_named_and_a_file_with_no_agent_is_refused(tmp_path):
    (file := tmp_path / "simmatrix.yaml").write_text(contract_text("x", ["c.yaml"], {"services": {"a": built()}}))
    with pytest.raises(ContractError) as refusal:
        load_contract(file)
    assert [(each.line, each.where) for each in refusal.value.problems] == [(6, ("docker", "broker")), (7, ("signal",))]
    with pytest.raises(CannotTell, match="there is no agent"):
        keys_for(db=POSTGRES)


COMPOSE = """
    x-bus: &bus {BUS: "nats://me:${BUS_PASSWORD}@the_bus:4222"}
    services:
      the_bus: {image: "${NATS_IMAGE:-nats:2}"}
      db:
        image: ${POSTGRES_IMAGE:-postgres:16}
        env_file: db.env
        volumes: ["./init.sql:/docker-entrypoint-initdb.d/init.sql"]
      clerk:
        build: {context: puppet, args: {PYTHON_IMAGE: "${PYTHON_IMAGE:-python:3.12-slim}"}}
        init: true
        command: [python, /app/clerk.py]
        volumes: ["./clerk.py:/app/clerk.py:ro"]
        env_file: db.env
        environment: {<<: *bus}
      debugger: {extends: clerk, profiles: [debug]}
"""
CLERK = """
    import asyncio, json, os, nats, psycopg

    async def main():
        bus = await nats.connect(os.environ["BUS"])
        async for order in (await bus.subscribe("orders")).messages:
            with psycopg.connect(os.environ["DATABASE_URL"]) as db:
                db.execute("INSERT INTO orders VALUES (%s) ON CONFLICT DO NOTHING", [json.loads(order.data)["id"]])

    asyncio.run(main())
"""


@pytest.mark.external
def test_from_a_compose_file_to_a_verdict_on_docker(tmp_path):
    need_backend("docker")
    project = Project(tmp_path / "my shop").write("compose.yaml", COMPOSE).write("clerk.py", CLERK)
    project.write(".env", "BUS_PASSWORD=s3cret-one\n").write("init.sql", "CREATE TABLE orders (id text PRIMARY KEY);")
    project.write("db.env", "POSTGRES_PASSWORD=s3cret-two\nDATABASE_URL=postgres://postgres:s3cret-two@db/postgres\n")
    shutil.copytree(TOY / "puppet", project.folder / "puppet")
    assert "there is no file compose.yml" in project.simmatrix("init", "--from", "compose.yml").out

    assert project.simmatrix("init", "--from", "compose.yaml").code == 0
    text = project.read("simmatrix.yaml")
    assert "s3cret" not in text and "debugger" not in text
    again = project.simmatrix("init", "--from", "compose.yaml")
    assert (again.code, "already there" in again.out, project.read("simmatrix.yaml")) == (2, True, text)
    (number, marked), *others = [(n, line) for n, line in enumerate(text.splitlines(), 1) if "!todo" in line]
    assert others == []
    for command in ("check", "generate", "run"):
        done = project.simmatrix(command)
        assert (done.code, f"simmatrix.yaml:{number}: signal: replace !todo with" in done.out) == (2, True), done.out

    promise = {
        "when_healthy": {"An order is kept": "SELECT 'none' FROM signals WHERE NOT EXISTS (SELECT 1 FROM orders)"}
    }
    project.edit("simmatrix.yaml", marked, f"{SIGNAL}\nbus: {{watch: 1s}}\npromises: {json.dumps(promise)}")
    assert project.simmatrix("generate").code == 0
    done = project.simmatrix("run", "--tags", "@healthy")
    assert (done.code, "1 passed" in done.out) == (0, True), done.out
