"""The `simmatrix` command. Each subcommand is the function of that name in the module of that name."""

import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from ..contract import ContractError
from ..errors import CannotTell
from ..gc_tuning import freeze_imports

_COMMANDS = (
    "init",
    "discover",
    "check",
    "plan",
    "generate",
    "run",
    "explore",
    "merge",
    "explain",
    "doctor",
    "clean",
    "schema",
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"simmatrix {version('simmatrix-bdd')}")
        raise typer.Exit


_Version = Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")]


def _options(_: _Version = False) -> None:
    """Derive a NATS fleet's failure matrix from its contract, and run it."""


def make_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    for name in _COMMANDS:
        app.command(name)(getattr(import_module(f"{__name__}.{name}"), name))
    return app


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app = make_app()
    freeze_imports()
    try:
        app(prog_name="simmatrix")
    except (ContractError, CannotTell) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
