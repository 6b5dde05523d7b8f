import shlex
from pathlib import Path
from typing import Annotated

import typer


def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Made if it is missing.")] = Path()) -> None:
    """Write a small working project. Never overwrites a file."""
    from ..starter import write_project

    written = write_project(folder)
    for file in written:
        print("wrote", file)
    if (hooks := folder / "features/environment.py") not in written:
        print(f"{hooks} was left alone. It has to call the hooks of simmatrix_bdd.environment.")
    there = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    print(f"\nNext: {there}simmatrix run --tags @ci")
