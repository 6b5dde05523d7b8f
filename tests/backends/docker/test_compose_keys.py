"""Keys that Compose acts on itself, and that a copy of its container would lose: hooks, borrowed volumes, restarts."""

import json
import os
import shlex
import shutil
from contextlib import closing

import pytest

from simmatrix_bdd import CannotTell
from simmatrix_bdd.backends.docker.compose.project import find_compose
from tests.support.rig import DOCKER, Rig, need_backend, puppet_contract

A, B = "puppet-1", "puppet-2"
PYTHON = "${PYTHON_IMAGE:-python:3.12-slim}"
pytestmark = pytest.mark.external


def rig_with(folder, services, support=(), secrets=None, **keys):
    (folder / "more.yml").write_text(json.dumps({"services": services, "secrets": secrets or {}}))
    docker = DOCKER | {"compose": [DOCKER["compose"], "more.yml"], "support": list(support)}
    return closing(Rig("docker", puppet_contract(folder, docker=docker, **keys)))


def test_hooks_run_at_each_start_and_before_each_orderly_stop(tmp_path):
    started = {
        "command": ["sh", "-c", 'echo "$$ME $$(id -u) $$PWD $$PRICE" >> /hooked'],
        "user": "root",
        "working_dir": "/etc",
        "environment": {"PRICE": "$$5"},
    }
    stopping = {"command": "sh -c 'echo stopping >> /hooked'", "user": "root"}
    with rig_with(tmp_path, {"puppet": {"post_start": [started], "pre_stop": [stopping]}}) as rig, rig.case(1) as show:
        for end in (show.world.kill, show.world.terminate):
            end(A)
            show.ended(A)
            show.start(A)
        line = f"{A} 0 /etc $5"
        assert show.do(A, "read", "/hooked").splitlines() == [line, line, "stopping", line]


def test_a_secret_that_comes_from_no_file_casts_doubt_on_a_failure(tmp_path, monkeypatch):
    monkeypatch.setenv("PUPPET_PIN", "1234")
    secrets = {"pin": {"environment": "PUPPET_PIN"}, "key": {"file": "/dev/null"}}
    with rig_with(tmp_path, {"puppet": {"secrets": ["pin", "key"]}}, secrets=secrets) as rig, rig.case(1) as show:
        assert show.history.doubts == ['puppet lacks the secret "pin", since that does not come from a file']


def test_an_agent_that_crashes_under_its_hook_is_seen_to_crash(tmp_path):
    puppet = {
        "command": ["sh", "-c", "until [ -e /tmp/hooked ]; do sleep 0.1; done; exit 5"],
        "post_start": [{"command": ["sh", "-c", "touch /tmp/hooked; sleep 600"]}],
    }
    with rig_with(tmp_path, {"puppet": puppet}) as rig, rig.case(1, start=False) as show:
        show.world.start(show.launches[A])
        assert show.ended(A) == 5


def test_borrowed_volumes_are_shared_in_a_case_start_as_the_lender_has_them_and_spare_the_real_data(tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/fleet.db").write_text("the user's own")
    (tmp_path / "Dockerfile").write_text(
        "ARG BASE\nFROM $BASE\nRUN mkdir -m 777 /models && echo weights > /models/a\nVOLUME /models\n"
    )
    migration = "import sqlite3; sqlite3.connect('/data/fleet.db').executescript(open('/toy.sql').read())"
    services = {
        "files": {
            "build": {"context": str(tmp_path), "args": {"BASE": PYTHON}},
            "command": ["touch", "/real/started"],
            "volumes": [f"{tmp_path}/state:/data", f"{tmp_path}/state:/real", "/spool"],
        },
        "manual": {"image": PYTHON, "volumes": [f"{tmp_path}:/manual"]},
        "migrate": {
            "image": PYTHON,
            "command": ["python", "-c", migration],
            "volumes": [f"{tmp_path}/toy.sql:/toy.sql:ro"],
            "volumes_from": ["state"],
        },
        "state": {"image": PYTHON, "command": ["touch", "/data/started"], "volumes": [f"{tmp_path}/state:/data"]},
        "puppet": {
            "user": "root",
            "volumes_from": ["files", "manual:ro"],
            "depends_on": {"migrate": {"condition": "service_completed_successfully"}},
        },
    }
    database = {"queries": {"records": "SELECT uid AS id, kind AS type FROM notes"}}
    with rig_with(tmp_path, services, ["migrate"], database=database) as rig:
        built = rig.backend.models["files"]["Config"]["Image"]
        for note in ("first", "second"):
            with rig.case(1, 1) as show:
                assert [show.do(A, "read", path) for path in ("/models/a", "/spool/a")] == [
                    "weights\n",
                    "FileNotFoundError",
                ]
                for path in ("/models/a", "/spool/a", "/real/a"):
                    show.do(A, "write", path, note)
                    assert show.do(B, "read", path) == note
                assert "FROM" in show.do(A, "read", "/manual/Dockerfile")
                assert show.do(A, "write", "/manual/a", note) == "OSError"
                assert show.do(A, "store", note) is None
                assert show.notes() == [note]
    rig.backend.api.remove_image(built)
    rig.backend.api.close()
    assert {file.name: file.read_text() for file in (tmp_path / "state").iterdir()} == {"fleet.db": "the user's own"}


CRASHES_ONCE = "[ -e /crashed ] || { touch /crashed; exit 1; }; "


@pytest.mark.parametrize(
    "policy", [{"restart": "on-failure"}, {"restart": "always"}, {"deploy": {"restart_policy": {"condition": "any"}}}]
)
def test_support_services_that_crash_once_are_started_again_and_one_that_stays_dead_is_named(tmp_path, policy):
    serve = "echo up > /srv/index.html; exec python -m http.server --directory /srv 80"
    answers = ["CMD", "python", "-c", "import socket; socket.create_connection(('localhost', 80))"]
    services = {
        "job": {"image": PYTHON, "command": ["sh", "-c", CRASHES_ONCE], **policy},
        "web": {
            "image": PYTHON,
            "command": ["sh", "-c", CRASHES_ONCE + serve],
            "healthcheck": {"test": answers, "interval": "1s", "retries": 60},
            "depends_on": {"job": {"condition": "service_completed_successfully"}},
            **policy,
        },
    }
    with rig_with(tmp_path, services, ["job", "web"]) as rig:
        with rig.case(1) as show:
            assert show.do(A, "fetch", "http://web") == "up\n"
        rig.backend.api.stop(rig.backend.models["web"]["Id"], timeout=0)
        with pytest.raises(CannotTell, match='the service "web" exited with status 137'), rig.case(1):
            pass


@pytest.mark.parametrize("knows_override", [True, False])
def test_a_compose_without_a_version_number_is_tried(tmp_path, monkeypatch, knows_override):
    need_backend("docker")
    program, *words = find_compose()[0]
    forget = 'for word; do case $word in --file=*) sed -i.bak "s/!override//" "${word#*=}";; esac; done'
    script = ["#!/bin/sh", '[ "$1" != version ] || exec echo dev', "" if knows_override else forget]
    script.append(f'exec {shlex.join([shutil.which(program), *words])} "$@"')
    for name, text in {"docker-compose": "\n".join(script), "docker": "#!/bin/sh\nexit 1"}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    if knows_override:
        assert find_compose() == (["docker-compose"], "dev")
    else:
        with pytest.raises(CannotTell, match=r"needs Compose 2\.24\.4 or later, and found dev"):
            find_compose()
