"""The fixtures that several folders of tests share."""

import os
import shutil
from contextlib import ExitStack, closing

import pytest

from simmatrix_bdd.deployment.backend_pool import close_backends
from tests.support.needs import need
from tests.support.postgres import postgres_url  # noqa: F401
from tests.support.rig import Rig, puppet_contract


@pytest.fixture
def fresh_backends():
    """For tests whose templates, in PostgreSQL above all, must not outlive them."""
    yield
    close_backends()


@pytest.fixture
def nats_server():
    need(shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin"), "nats-server")


@pytest.fixture(params=["in-process", "process"])
def backend(request):
    if request.param == "process":
        request.getfixturevalue("nats_server")
    return request.param


@pytest.fixture
def server(postgres_url, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SERVER", postgres_url)
    return postgres_url


@pytest.fixture(scope="module")
def rigs(tmp_path_factory):
    """The usual puppets on a backend, kept for the module."""
    made = {}
    with ExitStack() as stack:

        def rig(name):
            if name not in made:
                contract = puppet_contract(tmp_path_factory.mktemp("puppets"))
                made[name] = stack.enter_context(closing(Rig(name, contract)))
            return made[name]

        yield rig


@pytest.fixture
def rig(rigs, backend):
    return rigs(backend)
