"""Checksums a checkpoint's files, so that damage is found each time it is restored.

The checksum is XXH3, because those of the standard library take as long as copying the file does.
"""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from xxhash import xxh3_64


def fingerprints(folder: Path) -> dict[str, str]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_symlink() or path.is_file())
    return {file.relative_to(folder).as_posix(): _fingerprint(file) for file in files}


def _fingerprint(file: Path) -> str:
    if file.is_symlink():
        return f"a link to {file.readlink()}"
    with file.open("rb") as stream:
        return f"{file.stat().st_size} bytes, xxh3 {hashlib.file_digest(stream, xxh3_64).hexdigest()}"


def differences(saved: Mapping[str, str], found: Mapping[str, str]) -> Iterator[str]:
    for name in sorted({*saved, *found}):
        if name not in found:
            yield f"{name} is missing"
        elif name not in saved:
            yield f"{name} was added"
        elif saved[name] != found[name]:
            yield f"{name} has changed (saved: {saved[name]}; now: {found[name]})"
