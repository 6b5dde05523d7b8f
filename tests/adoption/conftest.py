import pytest

from simmatrix_bdd.fleet.pool import close_backends
from tests.postgres import postgres_url  # noqa: F401


@pytest.fixture(autouse=True)
def _fresh_backends():
    yield
    close_backends()
