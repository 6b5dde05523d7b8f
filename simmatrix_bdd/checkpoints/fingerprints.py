"""Finding damage: every byte of a checkpoint is checked each time it is restored.

One core computes a CRC about as fast as it copies, so files are summed in blocks, on all cores.
"""

import mmap
import os
import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

_BLOCK = 4 * 1024 * 1024


def fingerprints(folder: Path) -> dict[str, str]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {
            path.relative_to(folder).as_posix(): _fingerprint(path, pool)
            for path in sorted(folder.rglob("*"))
            if path.is_symlink() or path.is_file()
        }


def _fingerprint(file: Path, pool: Executor) -> str:
    if file.is_symlink():
        return f"a link to {file.readlink()}"
    if (size := file.stat().st_size) <= _BLOCK:
        return f"{size} bytes, checksum {zlib.crc32(file.read_bytes()):08x}"
    with file.open("rb") as stream:

        def block(start: int) -> bytes:
            with mmap.mmap(stream.fileno(), min(_BLOCK, size - start), access=mmap.ACCESS_READ, offset=start) as data:
                return zlib.crc32(data).to_bytes(4)

        return f"{size} bytes, checksum {zlib.crc32(b''.join(pool.map(block, range(0, size, _BLOCK)))):08x}"


def differences(saved: Mapping[str, str], found: Mapping[str, str]) -> Iterator[str]:
    for name in sorted({*saved, *found}):
        if name not in found:
            yield f"{name} is missing"
        elif name not in saved:
            yield f"{name} was added"
        elif saved[name] != found[name]:
            yield f"{name} has changed (saved: {saved[name]}; now: {found[name]})"
