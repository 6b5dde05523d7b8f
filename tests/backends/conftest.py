from contextlib import ExitStack, closing

import pytest

from .rig import Rig, puppet_contract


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
