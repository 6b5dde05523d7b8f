"""Compose files as people write them, beside a deployment of the very same files."""

import os
import re
import shutil
import socket
import subprocess
import uuid
from contextlib import ExitStack, closing, suppress

import pytest

from simmatrix_bdd import CannotTell
from simmatrix_bdd.backends.docker.compose.project import find_compose
from simmatrix_bdd.backends.docker.engine.client import connect, find_engine
from simmatrix_bdd.backends.docker.engine.data import data_places, seed_targets
from tests.support.rig import DOCKER, FLEET, Rig, need_backend, puppet_contract

A, B = "puppet-1", "puppet-2"
HOUSEHOLD = """
name: NAME

x-common: &common
  image: NAME-app
  restart: unless-stopped
  networks: [back]

services:
  nats:
    image: ${NATS_IMAGE:-nats:2}
    container_name: NAME-nats
    restart: always
    ports: ["127.0.0.1:PORT:4222"]
    networks:
      back: {aliases: [queue]}
  seed:
    <<: *common
    restart: "no"
    build:
      context: .
      args: {PYTHON_IMAGE: "${PYTHON_IMAGE:-python:3.12-slim}"}
    user: root
    command: [sh, -c, "echo $$0 >> /pages/index.html", "${GREETING:-seeded}"]
    volumes: ["pages:/pages"]
  web:
    <<: *common
    container_name: NAME-web
    command: [python, -m, http.server, --directory, /pages, "8000"]
    volumes: ["pages:/pages:ro"]
    depends_on:
      seed: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('localhost', 8000))"]
      interval: 1s
      retries: 60
  puppet:
    <<: *common
    profiles: [agents]
    container_name: NAME-puppet
    ports: ["127.0.0.1:PORT:80"]
    init: true
    user: root
    depends_on: [nats, web, never]
    env_file: puppet.env
    environment:
      BUS: nats://queue:4222
      PRICE: $$5
    command: [python, -c, "import asyncio, puppet; asyncio.run(puppet.main())"]
    volumes:
      - ./puppet.py:/app/puppet.py:ro
      - ./state:/data
      - {type: bind, source: ./state, target: /same-data}
      - cache:/cache
  never:
    image: NAME-does-not-exist

networks:
  back: {name: NAME-back}
volumes:
  pages: {name: NAME-pages}
  cache: {name: NAME-pages, external: true}
"""


@pytest.fixture
def api():
    need_backend("docker")
    with closing(connect(find_engine())) as api:
        yield api


def test_a_compose_file_is_used_unchanged_and_its_deployment_is_untouched(tmp_path, api, unused_port):
    name, folder = f"household-{uuid.uuid4().hex[:8]}", tmp_path / "my $fleet"
    (folder / "state").mkdir(parents=True)
    (folder / "state/fleet.db").write_text("the user's own")
    (folder / "puppet.env").write_text("FROM_FILE=read\n")
    (folder / "compose.yml").write_text(HOUSEHOLD.replace("NAME", name).replace("PORT", str(unused_port)))
    for file in ("Dockerfile", "puppet.py"):
        shutil.copy(FLEET / file, folder)
    docker = {"compose": "compose.yml", "broker": "nats", "data_dir": "/data/", "support": ["seed", "web"]}
    env = {"DB": "{{ db_path }}", "DB_URL": "{{ db_url }}", "ME": "{{ instance }}"}
    contract = puppet_contract(folder, docker=docker, env=env)

    def compose(*arguments):
        command = [*find_compose()[0], *arguments]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | {"GREETING": "deployed"}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def deployment():
        state = api.inspect_container(f"{name}-nats")["State"]
        return state["Running"], state["StartedAt"], api.inspect_image(f"{name}-app")["Id"]

    with ExitStack() as stack:
        stack.callback(compose, "down", "--volumes", "--timeout=0", "--rmi=local")
        compose("up", "--detach", "--build", "nats", "seed")
        stack.callback(api.remove_image, f"{name}-app", force=True)
        before = deployment()

        with closing(Rig("docker", contract)) as rig:
            stack.callback(api.remove_image, rig.backend.models["puppet"]["Config"]["Image"])
            with rig.case(1, 2) as show:
                assert [show.do(A, "variable", key) for key in ("PRICE", "FROM_FILE")] == ["$5", "read"]
                assert [show.do(B, "fetch", f"http://{web}:8000") for web in ("web", f"{name}-web")] == ["seeded\n"] * 2
                show.do(A, "store", "a note")
                show.do(A, "write", "/same-data/shared", "one folder")
                assert (show.notes(), show.do(B, "read", "/data/shared")) == (["a note"], "one folder")
                for path in ("/cache/left", "/root/left"):
                    assert show.do(A, "write", path, "behind") is None

                show.tell(A, "exit", 1)
                assert show.ended(A) == 1
                policies = {
                    c["Id"]: api.inspect_container(c)["HostConfig"]["RestartPolicy"] for c in containers(api, rig)
                }
                assert policies.pop(rig.backend.models["web"]["Id"]) == {"Name": "on-failure", "MaximumRetryCount": 9}
                assert {policy["Name"] for policy in policies.values()} <= {"", "no"}
                ports = [port for c in containers(api, rig) for port in c["Ports"] if "PublicPort" in port]
                assert {port["IP"] for port in ports} == {"127.0.0.1"}
            with rig.case(1) as show:
                assert [show.do(A, "read", path) for path in ("/cache/left", "/root/left")] == ["FileNotFoundError"] * 2

        assert deployment() == before
        assert compose("run", "--rm", "--no-deps", "-T", "seed", "sh", "-c", "cat /pages/*") == "deployed\n"
        assert {file.name: file.read_text() for file in (folder / "state").iterdir()} == {"fleet.db": "the user's own"}


def containers(api, rig):
    return api.containers(all=True, filters={"name": rig.backend.run.id})


@pytest.fixture
def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_each_case_gets_a_database_of_its_own_on_the_postgres_service(tmp_path):
    docker = {"compose": DOCKER["compose"], "broker": "bus", "database": "postgres"}
    with closing(Rig("docker", puppet_contract(tmp_path, docker=docker))) as rig:
        for note in ("first", "second"):
            with rig.case(1) as show:
                assert show.do(A, "store", note) is None
                assert show.notes() == [note]
                assert re.fullmatch(r"postgresql://fleet:.+@[\d.]+:\d+/simmatrix_\w+", show.do(A, "variable", "DB_URL"))


BROKEN = {
    "an unknown service": ("{}", {"broker": "buss"}, r'docker\.broker: .* has no service "buss"; did you mean'),
    "an agent as support": ("{}", {"support": "puppet"}, '"puppet" is the broker or an agent'),
    "a wrong key": ("{puppet: {imagee: x}}", {}, "(?s)could not read the compose files.*imagee"),
    "a support service that dies": (
        "{toy: {command: [sh, -c, 'echo no licence; exit 7'], healthcheck: {test: 'false'}}}",
        {"support": "toy"},
        '(?s)"toy" exited with status 7.*no licence',
    ),
    "a support service that keeps crashing": (
        "{toy: {command: [sh, -c, 'echo again; exit 7'], restart: 'on-failure:2', healthcheck: {test: 'false'}}}",
        {"support": "toy"},
        '(?s)"toy" exited with status 7.*:\nagain\nagain\nagain\n$',
    ),
    "a hook that fails": (
        "{puppet: {post_start: [{command: [sh, -c, 'echo no key; exit 3']}]}}",
        {},
        '(?s)a post_start hook of the service "puppet" exited with status 3.*no key',
    ),
    "volumes of a container from elsewhere": (
        "{puppet: {volumes_from: ['container:live']}}",
        {},
        '"puppet" has volumes_from "container:live", whose data is not',
    ),
    "a command that is not there": ("{puppet: {command: [absent], init: false}}", {}, "(?s)could not start .*absent"),
}


@pytest.mark.parametrize("mistake", BROKEN)
def test_a_mistake_in_the_compose_files_is_named(tmp_path, mistake):
    services, keys, message = BROKEN[mistake]
    (tmp_path / "more.yml").write_text(f"services: {services}")
    contract = puppet_contract(tmp_path, docker=DOCKER | {"compose": [DOCKER["compose"], "more.yml"]} | keys)
    with pytest.raises(CannotTell, match=message), closing(Rig("docker", contract)) as rig, rig.case(1):
        pass


MIGRATING = """
x-app: &app
  image: simmatrix-test-agent
  build: {context: FLEET, args: {PYTHON_IMAGE: "${PYTHON_IMAGE:-python:3.12-slim}"}}
services:
  bus: {image: "${NATS_IMAGE:-nats:2}"}
  migrate:
    <<: *app
    user: root
    command: [python, -c, "import sqlite3; sqlite3.connect('/db/fleet.db').executescript(open('/toy.sql').read())"]
    volumes: [./toy.sql:/toy.sql:ro, "MIGRATES"]
  puppet:
    <<: *app
    links: ["bus:queue"]
    depends_on: {migrate: {condition: service_completed_successfully}}
    environment: {BUS: "nats://queue:4222"}
    command: [python, -c, "import asyncio, puppet; asyncio.run(puppet.main())"]
    volumes: ["FLEET:/app:ro", "AGENTS"]
volumes: {state: }
"""


def migrating(folder, migrates, agents):
    (folder / "db").mkdir()
    (folder / "db/fleet.db").write_text("the user's own")
    text = MIGRATING.replace("FLEET", str(FLEET)).replace("MIGRATES", migrates).replace("AGENTS", agents)
    (folder / "compose.yml").write_text(text)
    docker = {"compose": "compose.yml", "broker": "bus", "data_dir": "/data", "support": ["migrate"]}
    env = {"DB": "{{ db_path }}", "DB_URL": "{{ db_url }}", "ME": "{{ instance }}"}
    database = {"file": "fleet.db", "queries": {"records": "SELECT uid AS id, kind AS type FROM notes"}}
    return puppet_contract(folder, docker=docker, env=env, database=database)


@pytest.mark.parametrize(("migrates", "agents"), [("./db:/db", "./db:/data"), ("state:/db", "state:/data")])
def test_each_case_starts_from_what_a_migration_job_made_and_the_real_data_is_spared(tmp_path, migrates, agents):
    with closing(Rig("docker", migrating(tmp_path, migrates, agents))) as rig:
        for note in ("first", "second"):
            with rig.case(1) as show:
                assert show.do(A, "store", note) is None
                assert show.notes() == [note]
    assert {file.name: file.read_text() for file in (tmp_path / "db").iterdir()} == {"fleet.db": "the user's own"}


def test_a_support_service_that_mounts_the_real_database_file_is_refused(tmp_path):
    with pytest.raises(CannotTell, match=r'"migrate" could write to .*fleet\.db'):
        Rig("docker", migrating(tmp_path, "./db/fleet.db:/db/fleet.db", "./db:/data"))


def test_the_data_is_found_below_a_mounted_source_tree():
    tree = {"type": "bind", "source": "/home/me/shop", "target": "/app"}
    places = data_places([{"volumes": [tree]}], "/app/data")
    cache = {"type": "bind", "source": "/home/me/cache", "target": "/app/data"}
    assert list(seed_targets("job", {"volumes": [tree | {"target": "/src"}, cache]}, places)) == ["/src/data"]


def test_what_compose_makes_beyond_the_override_is_removed_too(tmp_path, api):
    (tmp_path / "more.yml").write_text("services: {puppet: {ipc: 'service:toy'}}")
    contract = puppet_contract(tmp_path, docker=DOCKER | {"compose": [DOCKER["compose"], "more.yml"]})
    before = {network["Name"] for network in api.networks()}
    with suppress(CannotTell):
        Rig("docker", contract).close()
    made = {network["Name"] for network in api.networks()} - before
    assert not [name for name in made if name.endswith("r_default")]
