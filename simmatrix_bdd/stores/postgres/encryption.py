"""The relay as a client of a server that has TLS. It needs both ends of the encryption, in order to see statements."""

import hashlib
import hmac
import secrets
import ssl
import unicodedata
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from cryptography import x509

from . import wire

BINDING_SCRAM = b"SCRAM-SHA-256-PLUS"
_BINDING_HEADER = b"p=tls-server-end-point,,"
_CHUNK = 65_536


def client_context(settings: Mapping[str, str]) -> ssl.SSLContext:
    """It checks the server as libpq would with these settings, and shows the same certificate."""

    def file(setting: str, usual: str) -> Path:
        return Path(settings.get(setting) or Path.home() / ".postgresql" / usual)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = settings.get("sslmode") == "verify-full"
    if settings.get("sslrootcert") == "system":
        context.load_default_certs()
    elif (roots := file("sslrootcert", "root.crt")).is_file():
        context.load_verify_locations(roots)
    elif not settings.get("sslmode", "").startswith("verify"):
        context.verify_mode = ssl.CERT_NONE
    if (own := file("sslcert", "postgresql.crt")).is_file():
        context.load_cert_chain(own, file("sslkey", "postgresql.key"), settings.get("sslpassword", ""))
    return context


class TlsToServer:
    """It does no I/O of its own: `write` takes the bytes for the server. A failed handshake raises `ssl.SSLError`."""

    def __init__(self, context: ssl.SSLContext, host: str, write: Callable[[bytes], None]) -> None:
        self._incoming, self._outgoing, self._write = ssl.MemoryBIO(), ssl.MemoryBIO(), write
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self._unsent = bytearray()
        self._is_agreed = self._is_ready = False
        write(wire.number(8) + wire.number(wire.SSL_REQUEST))

    @property
    def certificate(self) -> bytes:
        return self._tls.getpeercert(binary_form=True) or b""

    def send(self, data: bytes) -> None:
        self._unsent += data
        if self._is_ready and self._unsent:
            self._tls.write(self._unsent)
            self._unsent.clear()
        if encrypted := self._outgoing.read():
            self._write(encrypted)

    def receive(self, data: bytes) -> bytes:
        if not self._is_agreed:
            if data != b"S":
                raise ssl.SSLError("it has not agreed to TLS")
            self._is_agreed, data = True, b""
        self._incoming.write(data)
        plain = bytearray()
        with suppress(ssl.SSLWantReadError, ssl.SSLZeroReturnError):
            self._tls.do_handshake()
            self._is_ready = True
            while piece := self._tls.read(_CHUNK):
                plain += piece
        self.send(b"")
        return bytes(plain)


class BoundScram:
    """Logs in by SCRAM, bound to the server's certificate (RFC 5802 and 5929). The agent cannot: it sees another."""

    def __init__(self, password: bytes, certificate: bytes) -> None:
        algorithm = x509.load_der_x509_certificate(certificate).signature_hash_algorithm
        name = algorithm.name if algorithm and algorithm.name not in ("md5", "sha1") else "sha256"
        self._binding = b64encode(_BINDING_HEADER + hashlib.new(name, certificate).digest())
        self._password = unicodedata.normalize("NFKC", wire.text(password)).encode(errors="surrogateescape")
        self._first = b"n=,r=" + b64encode(secrets.token_bytes(18))
        self._signature = b""

    def begin(self) -> bytes:
        first = _BINDING_HEADER + self._first
        return wire.message(b"p", BINDING_SCRAM + b"\0" + wire.number(len(first)) + first)

    def answer(self, challenge: bytes) -> bytes:
        parts = {part[:1]: part[2:] for part in challenge.split(b",")}
        salted = hashlib.pbkdf2_hmac("sha256", self._password, b64decode(parts[b"s"]), int(parts[b"i"]))
        last = b"c=" + self._binding + b",r=" + parts[b"r"]
        signed, key = b",".join([self._first, challenge, last]), _mac(salted, b"Client Key")
        proof = bytes(a ^ b for a, b in zip(key, _mac(hashlib.sha256(key).digest(), signed), strict=True))
        self._signature = b"v=" + b64encode(_mac(_mac(salted, b"Server Key"), signed))
        return wire.message(b"p", last + b",p=" + b64encode(proof))

    def is_from_the_server(self, outcome: bytes) -> bool:
        return hmac.compare_digest(outcome, self._signature)


def _mac(key: bytes, text: bytes) -> bytes:
    return hmac.digest(key, text, "sha256")
