"""A Linux network namespace for one instance. It has only loopback, so nothing in it reaches this machine unasked.

A socket stays in the namespace in which it was made, so the harness listens and dials there with the holder's sockets.
"""

import ipaddress
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ...errors import CannotTell

_HOLDER = Path(__file__).with_name("holder.py")
_INSTEAD = (
    "bus.address and port need a Linux network namespace for each instance, and this machine gives none: {}\n"
    "Instead, let the code read its addresses from variables, and give it {{{{ nats_url }}}} and {{{{ port }}}}; "
    "or use @docker; or allow user namespaces (on Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0; "
    "in a container: --cap-add SYS_ADMIN --cap-add NET_ADMIN)."
)


def _as_ip(host: str) -> ipaddress.IPv4Address | None:
    with suppress(ValueError):
        return ipaddress.IPv4Address(host)
    return None


def local_ip(host: str) -> str:
    """Where a connection to that host ends up, inside a namespace."""
    address = _as_ip(host)
    return host if address and not address.is_unspecified else "127.0.0.1"


class Namespace:
    def __init__(self, hosts: Collection[str], hosts_file: Path) -> None:
        """`hosts` are the names and addresses that are to mean the namespace itself."""
        names = sorted({host for host in hosts if not _as_ip(host) and host != "localhost"})
        addresses = sorted({ip for ip in map(local_ip, hosts) if not ip.startswith("127.")})
        if names:
            hosts_file.write_text(f"127.0.0.1 localhost {socket.gethostname()} {' '.join(names)}\n::1 localhost\n")
        self._is_root, self._has_mounts = os.geteuid() == 0, bool(names)
        options = ["--net", "--mount"] if self._has_mounts else ["--net"]
        options += [] if self._is_root else ["--user", "--map-current-user", "--keep-caps"]
        holder = [sys.executable, "-IS", str(_HOLDER), str(hosts_file) if names else "", *addresses]
        self._lock = threading.Lock()
        self._line, theirs = socket.socketpair()
        try:
            with theirs:
                self._holder = subprocess.Popen(
                    ["unshare", *options, "--", *holder], stdin=theirs.fileno(), stderr=subprocess.PIPE, process_group=0
                )
        except OSError as error:
            self._line.close()
            raise CannotTell(_INSTEAD.format(f"unshare, of util-linux, cannot be run ({error.strerror})")) from None

    def socket(self, family: socket.AddressFamily = socket.AF_INET) -> socket.socket:
        """Safe on any thread."""
        with self._lock:
            try:
                self._line.sendall(bytes([family]))
                answer, descriptors, _, _ = socket.recv_fds(self._line, 1, 1, socket.MSG_CMSG_CLOEXEC)
            except ConnectionError:
                answer = b""
            if not answer:
                assert self._holder.stderr
                complaint = self._holder.stderr.read().decode(errors="replace").strip().splitlines()
                raise CannotTell(_INSTEAD.format(complaint[-1] if complaint else "its holder has ended"))
        if not descriptors:
            raise OSError(f"this machine has no {family.name}")
        return socket.socket(fileno=descriptors[0])

    def wrapper(self, folder: Path) -> list[str]:
        """Runs a command in the namespace. Only valid once a socket has shown that the holder is inside."""
        command = ["nsenter", f"--target={self._holder.pid}", "--net"]
        command += [] if self._is_root else ["--user", "--preserve-credentials"]
        if self._has_mounts:  # entering them changes the working folder
            return [*command, "--mount", "--", "env", f"--chdir={folder}", "--"]
        return [*command, "--"]

    def close(self) -> None:
        self._line.close()
        self._holder.kill()
        self._holder.communicate()
