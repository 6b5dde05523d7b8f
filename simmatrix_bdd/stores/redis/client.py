"""The harness's own connection to a server that it has started."""

import re
from _socket import socket  # in-process, `socket.socket` is the simulator's while agents run
from functools import cached_property
from typing import Any

from ...errors import CannotTell
from .wire import ErrorReply, NotResp, ReplyReader, encode

_PATIENCE = 30
_CHANGES_THE_SERVER = re.compile(
    rb"cmdstat_(config(\|set|\|resetstat)?|acl\|(setuser|deluser|load)|client\|pause|debug|module\|\w*load\w*"
    rb"|replicaof|slaveof|function\|(load|restore)):"
)


class Client:
    def __init__(self, key: str, port: int) -> None:
        """`key` is the contract's, for messages. Raises OSError while nothing answers there."""
        self.key, self.port = key, port
        self._socket, self._reader = socket(), ReplyReader()
        try:
            self._socket.settimeout(_PATIENCE)
            self._socket.connect(("127.0.0.1", port))
            self._exchange("PING")
        except OSError:
            self.close()
            raise

    def call(self, *words: bytes | str | int) -> Any:
        try:
            reply = self._exchange(*words)
        except (OSError, NotResp) as error:
            raise CannotTell(f"{self.key}: the server does not answer: {error}") from None
        if isinstance(reply, ErrorReply):
            raise CannotTell(f"{self.key}: the server refuses {words[0]!s}: {reply.text}")
        return reply

    def _exchange(self, *words: bytes | str | int) -> Any:
        self._socket.sendall(encode(*words))
        while data := self._socket.recv(65_536):
            for frame in self._reader.feed(data):
                return frame.value
        raise ConnectionResetError("it has closed the connection")

    @cached_property
    def version(self) -> tuple[int, ...]:
        """Valkey gives that of the Redis which it stands in for."""
        found = re.search(rb"redis_version:([\d.]+)", self.call("INFO", "server"))
        return tuple(map(int, found[1].split(b"."))) if found else ()

    @cached_property
    def writes(self) -> frozenset[str]:
        """The commands that may change a key, those of modules too."""
        return frozenset(name.decode().upper() for name in self.call("ACL", "CAT", "write"))

    def wipe(self) -> bool:
        """Makes the server as good as new. False if that cannot be done, since its settings were changed."""
        try:
            if _CHANGES_THE_SERVER.search(self.call("INFO", "commandstats")):
                return False
            for kind in ("normal", "pubsub"):
                self.call("CLIENT", "KILL", "TYPE", kind)
            self.call("FLUSHALL")
            self.call("SCRIPT", "FLUSH")
        except CannotTell:
            return False
        return True

    def close(self) -> None:
        self._socket.close()
