import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..contract import ContractError
from ..load import load_contract

_Folder = Annotated[Path, typer.Argument(metavar="[DIR]", help="Made if it is missing.")]
_FROM_HELP = "Write only a contract, for the fleet in this Compose file. May be given several times."
_From = Annotated[list[Path] | None, typer.Option("--from", metavar="FILE", help=_FROM_HELP)]


def init(folder: _Folder = Path(), compose_files: _From = None) -> None:
    """Write a small working project, or a contract from a Compose file. Never overwrites a file."""
    from ..starter import write_contract, write_project

    there = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    if compose_files:
        print("wrote", contract := write_contract(folder, compose_files))
        try:
            load_contract(contract)
        except ContractError as error:
            print(f"\nStill to fill in:\n{error}")
        print(f"\nThen: {there}simmatrix check && simmatrix generate && simmatrix run")
        return
    written = write_project(folder)
    for file in written:
        print("wrote", file)
    if (hooks := folder / "features/environment.py") not in written:
        print(f"{hooks} was left alone. It has to call the hooks of simmatrix_bdd.environment.")
    print(f"\nNext: {there}simmatrix run --tags @ci")
