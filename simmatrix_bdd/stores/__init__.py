"""The fleet's stores. The harness knows no table of the user's: it only runs the contract's queries."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path

from ..contract import Contract
from ..contract.keys.stores import Store
from .base import CaseDatabase, Template, setting
from .case_stores import Stores
from .sqlite import SqliteTemplate

__all__ = ["CaseDatabase", "Stores", "Template", "copy_templates", "make_template", "make_templates"]


def make_template(contract: Contract, store: Store) -> Template:
    if not store.keys.server:
        return SqliteTemplate(contract, store)
    from .postgres.server import PostgresTemplate  # SQLAlchemy is slow to import

    server = setting(contract, store, store.keys.server)
    return PostgresTemplate(contract, store, server)


def make_templates(contract: Contract, make: Callable[[Store], Template], undo: ExitStack) -> dict[str, Template]:
    """One for each SQL database. If any cannot be made, none is left."""
    with ExitStack() as made:
        wanted = [store for store in contract.stores.values() if store.speaks_sql]
        templates = {store.name: made.enter_context(closing(make(store))) for store in wanted}
        undo.push(made.pop_all())
    return templates


def copy_templates(templates: Mapping[str, Template], case_dir: Path, undo: ExitStack) -> dict[str, CaseDatabase]:
    return {name: undo.enter_context(closing(template.copy(case_dir))) for name, template in templates.items()}
