"""What `simmatrix init` writes: a small project, or a contract for the fleet in Compose files."""

import json
import os
from pathlib import Path

from ..contract.schema import SCHEMA_FILE, schema_text
from ..errors import CannotTell
from ..features.files import pending_changes
from ..load import CONTRACT_FILE, load_contract

_STARTER = Path(__file__).parent / "files"


def write_project(folder: Path) -> list[Path]:
    """Write the project and its features, and return the new files. If a file is in the way, none is written."""
    texts = {name: (_STARTER / name).read_text("utf-8") for name in (CONTRACT_FILE, "greenhouse.py", "schema.sql")}
    files = {folder / name: text for name, text in (texts | {SCHEMA_FILE: schema_text()}).items()}
    features = pending_changes(load_contract(_STARTER / CONTRACT_FILE)).write
    for file, text in features.items():
        target = folder / file.relative_to(_STARTER.resolve())
        if target.name != "environment.py" or not target.exists():  # a project's own hooks can call ours
            files[target] = text
    return _write_new(files)


def write_contract(folder: Path, compose_files: list[Path]) -> Path:
    """Compose only reads the files, so nothing is started."""
    from ..backends.docker.compose.project import find_compose, run_compose  # the Docker SDK is slow to import
    from .compose import contract_text

    for file in compose_files:
        if not file.is_file():
            raise CannotTell(f"--from: there is no file {file}")
    files, home = [file.parent.resolve() / file.name for file in compose_files], folder.resolve()
    reading = "read the compose files", "config", "--format=json"
    model = json.loads(run_compose(find_compose()[0], "simmatrix", files, Path(), *reading))
    names = [Path(os.path.relpath(file, home)).as_posix() for file in files]
    return _write_new({folder / CONTRACT_FILE: contract_text(files[0].parent.name, names, model)})[0]


def _write_new(files: dict[Path, str]) -> list[Path]:
    if taken := [str(file) for file in files if file.exists() or file.is_symlink()]:
        raise CannotTell(f"{', '.join(taken[:4])}: already there, so nothing was written. Name another folder")
    try:
        for parent in {file.parent for file in files}:
            parent.mkdir(parents=True, exist_ok=True)
        for file, text in files.items():
            with file.open("xb") as stream:
                stream.write(text.encode())
    except OSError as error:
        raise CannotTell(f"cannot write the project: {error}") from None
    return list(files)
