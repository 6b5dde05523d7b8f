"""The functions of libc by which C code reaches an address, and which address a call is about."""

import ctypes
import ipaddress
import os
import socket
import sys
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_ssize_t, c_uint, c_ulong, c_void_p
from typing import Any, NamedTuple

from ..network.ports import is_loopback


class LibcFunction(NamedTuple):
    prototype: Any
    deed: Callable[..., str | None] | None = None
    """What a call with these arguments would do, if it reaches beyond this process. None if only libpq's matter."""


def socket_address(pointer: int | None, size: int) -> tuple[str, int] | str | None:
    """Of a `struct sockaddr`. Other families, such as netlink, only talk to the kernel."""
    raw = ctypes.string_at(pointer, size) if pointer else b""
    family, port = int.from_bytes(raw[:2], sys.byteorder), int.from_bytes(raw[2:4], "big")
    if family == socket.AF_INET:
        return str(ipaddress.IPv4Address(raw[4:8])), port
    if family == socket.AF_INET6:
        six = ipaddress.IPv6Address(raw[8:24])
        return str(six.ipv4_mapped or six), port
    if family == socket.AF_UNIX:
        return os.fsdecode(raw[2:].lstrip(b"\0").partition(b"\0")[0])
    return None


def _address(pointer: int | None, size: int) -> str | None:
    address = socket_address(pointer, size)
    return "{}:{}".format(*address) if isinstance(address, tuple) else address


def _connects(descriptor: int, pointer: int | None, size: int) -> str | None:
    address = _address(pointer, size)
    return f"connects to {address}" if address else None


def _binds(descriptor: int, pointer: int | None, size: int) -> str | None:
    """Libraries bind to any free port to find out whether there is IPv6."""
    address = _address(pointer, size)
    return f"listens at {address}" if address and not address.endswith(":0") else None


def _sends_to(descriptor: int, data: int, length: int, flags: int, pointer: int | None, size: int) -> str | None:
    address = _address(pointer, size)
    return f"sends to {address}" if address else None


def _sends_message(descriptor: int, message: int, flags: int) -> str | None:
    """A `struct msghdr` begins with an address and its size."""
    pointer, size = c_void_p.from_address(message), c_uint.from_address(message + ctypes.sizeof(c_void_p))
    return _sends_to(descriptor, 0, 0, flags, pointer.value, size.value)


def _looks_up(host: bytes | None, *others: object) -> str | None:
    name = os.fsdecode(host or b"")
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return None if is_loopback(name) else f"looks up {name}"
    return None


def _prototype(result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters, use_errno=True)


FUNCTIONS = {
    "connect": LibcFunction(_prototype(c_int, c_int, c_void_p, c_uint), _connects),
    "bind": LibcFunction(_prototype(c_int, c_int, c_void_p, c_uint), _binds),
    "sendto": LibcFunction(_prototype(c_ssize_t, c_int, c_void_p, c_size_t, c_int, c_void_p, c_uint), _sends_to),
    "sendmsg": LibcFunction(_prototype(c_ssize_t, c_int, c_void_p, c_int), _sends_message),
    "getaddrinfo": LibcFunction(_prototype(c_int, c_char_p, c_char_p, c_void_p, c_void_p), _looks_up),
    "dlsym": LibcFunction(_prototype(c_void_p, c_void_p, c_char_p), lambda *_: None),
    "recv": LibcFunction(_prototype(c_ssize_t, c_int, c_void_p, c_size_t, c_int)),
    "poll": LibcFunction(_prototype(c_int, c_void_p, c_ulong, c_int)),
    "pthread_mutex_lock": LibcFunction(_prototype(c_int, c_void_p)),
}
