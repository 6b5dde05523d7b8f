"""PostgreSQL's drivers in an instance's turn. Importing this package registers the substitutes."""

from contextlib import suppress

from . import with_psycopg  # noqa: F401

with suppress(ImportError):  # then no agent can use it either
    from . import with_psycopg2  # noqa: F401
