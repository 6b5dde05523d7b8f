"""The record of which features `generate` wrote in a folder, with a checksum of each.

A banner cannot tell that, because it is copied with the file and stays when the file is edited.
"""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

RECORD_FILE = ".simmatrix-generated"
_HEADING = "# What `simmatrix generate` wrote here, by which it tells its files from yours. Commit it with them.\n"
_ENTRY = re.compile(r"^([0-9a-f]{16})  (.+)$", re.MULTILINE)


def text_of(file: Path) -> str:
    """The same whether or not a checkout has added CRLF or a BOM."""
    return file.read_text("utf-8-sig", "replace")


def checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def read_record(folder: Path) -> set[tuple[Path, str]]:
    """Each file with its checksum. After a conflicting merge, a file has the checksums of both sides."""
    file = folder / RECORD_FILE
    entries = _ENTRY.findall(text_of(file)) if file.exists() else []
    return {(folder / name, digest) for digest, name in entries}


def record_text(texts: Mapping[str, str]) -> str:
    return _HEADING + "".join(f"{checksum(text)}  {name}\n" for name, text in sorted(texts.items()))
