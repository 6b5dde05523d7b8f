"""The server's end of a connection that may or may not be TLS. The client's first byte says which."""

import asyncio
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_HANDSHAKE = b"\x16"
_CHUNK = 65_536


@dataclass(frozen=True)
class TlsOffer:
    """Of one server to one instance. An instance that cannot accept it is not to blame for what follows."""

    context: ssl.SSLContext
    doubts: list[str]
    doubt: str

    def rejected(self) -> None:
        if self.doubt not in self.doubts:
            self.doubts.append(self.doubt)

    def accepted(self) -> None:
        """So an earlier attempt was only cut short."""
        with suppress(ValueError):
            self.doubts.remove(self.doubt)


class OptionalTls:
    """It does no I/O of its own: `write` takes the bytes for the client."""

    def __init__(self, context: ssl.SSLContext, write: Callable[[bytes], object]) -> None:
        self.is_encrypted = self.is_shaking_hands = self.has_ended = False
        self._context, self._write = context, write
        self._has_begun = False
        self._unsent = bytearray()

    def receive(self, data: bytes) -> bytes:
        """What the client says with these bytes, which may be nothing yet."""
        if not self._has_begun and data.startswith(_HANDSHAKE):
            self.is_encrypted = self.is_shaking_hands = True
            self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
            self._tls = self._context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._has_begun = True
        if not self.is_encrypted:
            return data
        self._incoming.write(data)
        plain = bytearray()
        try:
            self._tls.do_handshake()
            self.is_shaking_hands = False
            while piece := self._tls.read(_CHUNK):
                plain += piece
            self.has_ended = True
        except ssl.SSLError as error:
            self.has_ended = not isinstance(error, ssl.SSLWantReadError)
        self.send(b"")
        return bytes(plain)

    def send(self, data: bytes) -> None:
        if self.is_encrypted:
            self._unsent += data
            if self._unsent and not self.is_shaking_hands and not self.has_ended:
                self._tls.write(self._unsent)
                self._unsent.clear()
            data = self._outgoing.read()
        if data:
            self._write(data)


class OptionalTlsProtocol(asyncio.Protocol):
    """Serves `inner` either way."""

    def __init__(self, offer: TlsOffer, inner: asyncio.Protocol) -> None:
        self._offer, self._inner = offer, inner

    def connection_made(self, transport: Any) -> None:
        self._transport, self._tls = transport, OptionalTls(self._offer.context, transport.write)
        self._inner.connection_made(_Encrypting(transport, self._tls))  # type: ignore[arg-type]

    def data_received(self, data: bytes) -> None:
        if plain := self._tls.receive(data):
            self._offer.accepted()
            self._inner.data_received(plain)
        if self._tls.has_ended:
            self._transport.close()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._tls.is_shaking_hands:
            self._offer.rejected()
        self._inner.connection_lost(exc)

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()


class _Encrypting:
    """The transport, but for what is written."""

    def __init__(self, transport: asyncio.Transport, tls: OptionalTls) -> None:
        self._transport, self.write = transport, tls.send

    def writelines(self, pieces: list[bytes]) -> None:
        self.write(b"".join(pieces))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
