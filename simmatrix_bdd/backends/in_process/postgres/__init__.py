"""PostgreSQL's drivers in an instance's turn. Importing this package registers the substitutes."""

from . import with_psycopg  # noqa: F401
