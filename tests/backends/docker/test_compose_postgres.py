"""A PostgreSQL service whose tables come from a job or from `initdb.d`, and whose password comes from a file."""

import json
from contextlib import closing

import pytest

from simmatrix_bdd import CannotTell
from tests.support.rig import DOCKER, Rig, puppet_contract

A = "puppet-1"
IMAGE = "${POSTGRES_IMAGE:-postgres:16}"
NOTES = "CREATE TABLE notes (uid text); INSERT INTO notes VALUES ('seeded');"
pytestmark = pytest.mark.external


def rig_with(folder, db, services=None, init="", **database):
    (folder / "init.sql").write_text(init)
    (folder / "secret").write_text("p@ss word\n")
    db = {"image": IMAGE, "volumes": [f"{folder}/init.sql:/docker-entrypoint-initdb.d/init.sql:ro"]} | db
    compose = {"services": {"db": db, **(services or {})}, "secrets": {"pw": {"file": str(folder / "secret")}}}
    (folder / "more.yml").write_text(json.dumps(compose))
    docker = {"compose": [DOCKER["compose"], "more.yml"], "broker": "bus", "database": "db"}
    docker["support"] = [name for name in services or {} if name != "puppet"]
    database["queries"] = {"records": "SELECT uid AS id, 'puppet' AS type FROM notes"}
    return closing(Rig("docker", puppet_contract(folder, docker=docker, database=database)))


def each_case_starts_from(rig, rows):
    for note in ("with one", "with two"):
        with rig.case(1) as show:
            assert show.do(A, "store", note) is None
            assert show.notes() == [*rows, note]


def test_each_case_starts_from_what_a_job_made_though_a_service_stays_connected(tmp_path):
    db = {
        "environment": {"POSTGRES_USER": "app", "POSTGRES_PASSWORD": "pw"},
        "healthcheck": {"test": "pg_isready --host 127.0.0.1", "interval": "1s", "retries": 120},
    }
    psql = ["psql", "postgresql://app:pw@db/postgres"]
    migrated = {"migrate": {"condition": "service_completed_successfully"}}
    services = {
        "migrate": {
            "image": IMAGE,
            "entrypoint": [*psql, "-c", NOTES],
            "depends_on": {"db": {"condition": "service_healthy"}},
        },
        "admin": {
            "image": IMAGE,
            "entrypoint": [*psql, "-c", "\\! touch /connected; sleep 600"],
            "healthcheck": {"test": "test -e /connected", "interval": "1s", "retries": 120},
            "depends_on": migrated,
        },
        "puppet": {"depends_on": migrated},
    }
    with rig_with(tmp_path, db, services) as rig:
        each_case_starts_from(rig, ["seeded"])


def test_each_case_starts_from_what_initdb_scripts_made_and_the_password_may_be_a_secret(tmp_path):
    db = {"environment": {"POSTGRES_DB": "my shop%", "POSTGRES_PASSWORD_FILE": "/run/secrets/pw"}, "secrets": ["pw"]}
    own_schema = 'CREATE SCHEMA app; SET search_path = app; ALTER DATABASE "my shop%" SET search_path = app;'
    with rig_with(tmp_path, db, init=own_schema + NOTES) as rig:
        each_case_starts_from(rig, ["seeded"])


PLAIN = {"environment": {"POSTGRES_PASSWORD": "pw"}}
TWO = f"CREATE DATABASE login; CREATE DATABASE shop;\n\\c login\nCREATE TABLE users (id int);\n\\c shop\n{NOTES}"


def test_of_several_databases_the_one_that_the_agents_name_is_taken(tmp_path):
    puppet = {"environment": {"DB_URL": "postgresql+psycopg://postgres:pw@db:5432/shop?sslmode=disable"}}
    with rig_with(tmp_path, PLAIN, {"puppet": puppet}, init=TWO) as rig:
        each_case_starts_from(rig, ["seeded"])


def test_several_databases_of_which_the_agents_name_none_are_not_guessed_at(tmp_path):
    with pytest.raises(CannotTell, match='"db" has tables in login, shop, and a store is one database'):
        rig_with(tmp_path, PLAIN, init=TWO)


def test_the_contracts_own_schema_takes_the_place_of_the_services(tmp_path):
    (tmp_path / "own.sql").write_text("CREATE TABLE notes (uid text)")
    with rig_with(tmp_path, PLAIN, init=NOTES, schema="own.sql") as rig:
        each_case_starts_from(rig, [])


def test_a_password_file_that_is_missing_is_named(tmp_path):
    db = {"environment": {"POSTGRES_PASSWORD_FILE": "/run/secrets/forgotten"}}
    with pytest.raises(CannotTell, match="/run/secrets/forgotten: No such file"), rig_with(tmp_path, db):
        pass
