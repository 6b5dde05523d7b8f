"""Where the loaded shared libraries keep the addresses of the C functions that they call.

A library calls a function of libc through a slot in its own memory, which the dynamic linker has filled. Whoever writes
another address there gets that library's calls. This reads the linker's tables, as laid out for 64-bit ELF.
"""

import ctypes
import mmap
import os
import struct
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

IS_SUPPORTED = sys.platform == "linux" and ctypes.sizeof(ctypes.c_void_p) == 8
LIBC = ctypes.CDLL(None, use_errno=True)

_RTLD_DI_LINKMAP = 2
_PLTRELSZ, _STRTAB, _SYMTAB, _RELA, _RELASZ, _JMPREL, _RELACOUNT = 2, 5, 6, 7, 8, 23, 0x6FFFFFF9
_DYNAMIC_ENTRY = struct.Struct("qQ")
_RELOCATION = struct.Struct("QQq")
_SYMBOL = struct.Struct("IBBHQQ")
_dlopen = ctypes._dlopen  # type: ignore[attr-defined]


class _LinkMap(ctypes.Structure):
    _fields_ = (
        ("base", ctypes.c_size_t),
        ("path", ctypes.c_char_p),
        ("dynamic", ctypes.c_size_t),
        ("next", ctypes.c_size_t),
    )


class Slot(NamedTuple):
    library: str
    """The name of its file."""
    function: str
    address: ctypes.c_size_t
    """Set its `value` to redirect the calls."""


class Linkage:
    def __init__(self, functions: Collection[str]) -> None:
        self._functions = {function.encode() for function in functions}
        program = ctypes.c_size_t()
        LIBC.dlinfo(ctypes.c_void_p(LIBC._handle), _RTLD_DI_LINKMAP, ctypes.byref(program))
        self._latest = _LinkMap.from_address(program.value)

    @property
    def has_news(self) -> bool:
        return bool(self._latest.next)

    def new_slots(self) -> Iterator[Slot]:
        """Those of the libraries that were loaded since the last call."""
        while self._latest.next:
            library = self._latest = _LinkMap.from_address(self._latest.next)
            path = os.fsdecode(library.path or b"")
            if "/" in path and _keep_loaded(path):
                for function, address in self._imports(library):
                    if _make_writable(address):
                        yield Slot(Path(path).name, function, ctypes.c_size_t.from_address(address))

    def _imports(self, library: _LinkMap) -> Iterator[tuple[str, int]]:
        tables = _dynamic_section(library)
        for offset, info, _ in _relocations(tables):
            if number := info >> 32:
                entry = ctypes.string_at(tables[_SYMTAB] + number * _SYMBOL.size, _SYMBOL.size)
                name_offset, _, _, section, _, _ = _SYMBOL.unpack(entry)
                name = b"" if section else ctypes.string_at(tables[_STRTAB] + name_offset)
                if name in self._functions:
                    yield name.decode(), library.base + offset


def _dynamic_section(library: _LinkMap) -> dict[int, int]:
    """glibc has made its addresses absolute, and musl has not."""
    entries: dict[int, int] = {}
    for address in range(library.dynamic, sys.maxsize, _DYNAMIC_ENTRY.size):
        tag, value = _DYNAMIC_ENTRY.unpack(ctypes.string_at(address, _DYNAMIC_ENTRY.size))
        if not tag:
            break
        is_relative = tag in (_STRTAB, _SYMTAB, _RELA, _JMPREL) and value < library.base
        entries[tag] = value + library.base if is_relative else value
    return entries


def _relocations(tables: dict[int, int]) -> Iterator[tuple[int, int, int]]:
    """Without the many at the start of the first table that name no symbol."""
    for table, size, nameless in ((_RELA, _RELASZ, tables.get(_RELACOUNT, 0)), (_JMPREL, _PLTRELSZ, 0)):
        if table in tables:
            skipped = nameless * _RELOCATION.size
            yield from _RELOCATION.iter_unpack(ctypes.string_at(tables[table] + skipped, tables[size] - skipped))


def _keep_loaded(path: str) -> bool:
    """Its slots and its place in the linker's list must outlast a `dlclose`."""
    try:
        _dlopen(path, os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def _make_writable(address: int) -> bool:
    page = ctypes.c_void_p(address - address % mmap.PAGESIZE)
    return bool(LIBC.mprotect(page, ctypes.c_size_t(mmap.PAGESIZE), mmap.PROT_READ | mmap.PROT_WRITE) == 0)
