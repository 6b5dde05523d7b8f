"""Replaces a file in one step, so that neither a reader nor a crash ever meets half of it."""

import secrets
from collections.abc import Iterable
from pathlib import Path


def replace_file(file: Path, parts: Iterable[bytes]) -> None:
    draft = file.with_name(f".{file.name}.{secrets.token_hex(4)}.simmatrix")
    try:
        with draft.open("wb") as stream:
            stream.writelines(parts)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
