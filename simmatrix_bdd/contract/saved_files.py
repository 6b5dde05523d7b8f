"""Where named things, such as goldens and checkpoints, are kept beside a contract."""

import re
from pathlib import Path

from ..errors import CannotTell
from .keys.fleet import Contract


def stored_path(contract: Contract, folder: str, name: str, suffix: str = "") -> Path:
    if not re.fullmatch(r"\w[\w. -]*", name) or len(name.encode()) > 200:
        raise CannotTell(
            f'"{name}" cannot name a file in {folder}/; wanted up to 200 letters, digits, spaces, '
            "'_', '.' and '-', starting with a letter or digit"
        )
    path = contract.folder / folder / f"{name}{suffix}"
    if path.is_symlink():
        raise CannotTell(f"{path} is a symbolic link, which may lead out of {folder}/")
    return path
