"""One connection to PostgreSQL, from its first packet to its login. From there a `Session` follows it."""

import ssl
from collections.abc import Callable
from functools import partial

from ...network.conversation import Line
from ...network.tls import OptionalTls
from ...scenario.asks import Ask
from ..server_store import NO_STORE, Caller, StoreConversation
from . import wire
from .encryption import BINDING_SCRAM, BoundScram, TlsToServer
from .relayed import RelayedPostgres
from .session import Session
from .statements import Catalog, SentStatement, isolation_in
from .transaction import Transaction

_STARTING_UP = wire.error("FATAL", "57P03", "the database system is starting up")
_LONGEST_STARTUP = 10_000
_LOGGED_IN, _WANTS_PASSWORD, _WANTS_SASL, _SASL_CHALLENGE, _SASL_OUTCOME = 0, 3, 10, 11, 12


class PostgresConversation(StoreConversation):
    """It is also the line of its session, which so knows nothing of encryption or of a crash."""

    def __init__(self, line: Line, caller: Caller, server: RelayedPostgres) -> None:
        super().__init__(line, caller)
        self._server = server
        self._hear_client: Callable[[bytes], None] = self._hear_first_packet
        self._hear_server: Callable[[bytes], None] = self.to_client
        self._client_tls: OptionalTls | None = None
        self._server_tls: TlsToServer | None = None
        self._packet = b""
        self._requests, self._answers = wire.Messages(), wire.Messages()
        self._session: Session | None = None
        self._scram: BoundScram | None = None
        self._key = b""
        """The server's process id, and the secret with which a statement of this connection is cancelled."""
        self._awaits_login = self._owes_password = self._is_logged_in = self._is_cancelled = False

    @property
    def awaits_server(self) -> bool:
        return self._awaits_login or bool(self._session and self._session.awaits_server and not self.is_cut_off)

    def is_blocked(self) -> bool:
        return bool(self._key) and not self._is_cancelled and self._server.is_blocked(wire.number_at(self._key, 0))

    def to_client(self, data: bytes) -> None:
        if not self.is_cut_off:
            self._client_tls.send(data) if self._client_tls else self.line.to_client(data)

    def to_server(self, data: bytes) -> None:
        if not self.is_cut_off:
            self._server_tls.send(data) if self._server_tls else self.line.to_server(data)

    def break_off(self) -> None:
        if not self.is_cut_off:
            self.line.break_off()

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        self.line.later(seconds, lambda: None if self.is_cut_off else action())

    def from_client(self, data: bytes) -> None:
        if self._client_tls and (data := self._client_tls.receive(data)):
            self.caller.tls.accepted()
        if data and not self.is_cut_off:
            self._hear_client(data)

    def from_server(self, data: bytes) -> None:
        try:
            data = self._server_tls.receive(data) if self._server_tls else data
        except ssl.SSLError as error:
            self.caller.give_up(f"the relay to the store {self._server.name} has no TLS with its server: {error}")
            return self.break_off()
        if data and not self.is_cut_off:
            self._is_cancelled = False
            self._hear_server(data)

    def has_ended(self) -> None:
        self._server.on_cancel.pop(self._key, None)
        if self._session:
            self._session.has_ended = True
        if self._client_tls and self._client_tls.is_shaking_hands:
            self.caller.tls.rejected()
        doubt = f"{self.caller.instance} gave the relay no password, which cannot offer channel binding to it"
        if self._owes_password and doubt not in self.caller.doubts:
            self.caller.doubts.append(doubt)

    def _hear_first_packet(self, data: bytes) -> None:
        """It has a length and no type. A request for encryption is followed by another."""
        packet = self._packet = self._packet + data
        if len(packet) < 8:
            return
        size, code = wire.number_at(packet, 0), wire.number_at(packet, 4)
        if not 8 <= size <= _LONGEST_STARTUP or (code == wire.GSSENC_REQUEST and self._server.needs_gss):
            return self._pass_unseen(packet)
        if len(packet) < size:
            return
        self._packet = b""
        if code == wire.SSL_REQUEST and self._server.tls and not self._client_tls:
            self.to_client(b"S")
            self._client_tls = OptionalTls(self.caller.tls.context, self.line.to_client)
        elif code in (wire.SSL_REQUEST, wire.GSSENC_REQUEST):
            self.to_client(b"N")
        elif code == wire.CANCEL_REQUEST:
            self._cancel(packet[:size])
        else:
            self._start(packet[:size])
        if packet[size:]:
            self._hear_client(packet[size:])

    def _pass_unseen(self, data: bytes) -> None:
        self._hear_client = self._pass_unseen
        self.caller.goes_unseen(self._server.name, "is encrypted in a way that the relay cannot read")
        self.to_server(data)

    def _open(self, packet: bytes) -> None:
        if self._server.tls:
            self._server_tls = TlsToServer(self._server.tls, self._server.host, self.line.to_server)
        self._awaits_login, self._hear_client = True, self.to_server
        self.to_server(packet)

    def _cancel(self, packet: bytes) -> None:
        """The server answers by hanging up."""
        if tell := self._server.on_cancel.get(packet[8:]):
            tell()
        self._open(packet)

    def _note_cancel(self) -> None:
        """Its statement is no longer blocked, though the server may not know that yet."""
        self._is_cancelled = self.awaits_server

    def _start(self, packet: bytes) -> None:
        caller, asked = self.caller, wire.startup_parameters(packet)
        name = asked.get("database") or asked.get("user", "")
        store, database = self._server.stores.get(name, ("", None))
        is_replica = asked.get("replication", "off") not in ("false", "off", "no", "0")
        if caller.is_in_process and (is_replica or not database):
            outside = f'connects to the PostgreSQL database "{name}", which is outside the case: {NO_STORE}'
            caller.refuse("replicates PostgreSQL, whose changes would come on real time" if database else outside)
            return self.break_off()
        ask = Ask(caller.instance, "connection", store, "", ("is refused",))
        if database and caller.chain.takes_asks and caller.chain.fails(ask):
            self.to_client(_STARTING_UP)
            return self.break_off()
        if database:
            database.relayed_connections += 1
        self._open(packet)
        self._hear_client, self._hear_server = self._hear_requests, self._hear_answers
        if database and not is_replica:
            own = asked.get("default_transaction_isolation") or asked.get("options", "").partition("_isolation")[2]
            isolation = isolation_in(own) or database.catalog.isolation
            watch = partial(self._watch, store, database.catalog)
            self._session = Session(self, caller, store, Transaction(database.catalog, isolation, isolation), watch)

    def _hear_requests(self, data: bytes) -> None:
        messages = self._requests.feed(data)
        while messages and messages[0][:1] == b"p" and not self._is_logged_in:
            self._give_password(messages.pop(0))
        self._session.from_client(messages) if self._session else self.to_server(b"".join(messages))

    def _give_password(self, message: bytes) -> None:
        if self._owes_password and self._server_tls:
            self._scram = BoundScram(message[5:-1], self._server_tls.certificate)
            message = self._scram.begin()
        self._owes_password, self._awaits_login = False, True
        self.to_server(message)

    def _hear_answers(self, data: bytes) -> None:
        messages = self._answers.feed(data)
        while messages and not self._is_logged_in:
            self.to_client(self._log_in(messages.pop(0)))
        if self.caller.is_in_process and any(map(_is_time_limit, messages)):
            self.caller.refuse("has met a time limit of PostgreSQL, which runs on real time")
        self._session.from_server(messages) if self._session else self.to_client(b"".join(messages))

    def _log_in(self, message: bytes) -> bytes:
        """Returns what the client gets for it."""
        if message[:1] == b"K":
            self._key = message[5:]
            self._server.on_cancel[self._key] = self._note_cancel
        elif message[:1] == b"Z":
            self._is_logged_in, self._awaits_login = True, False
        elif message[:1] == b"R":
            return self._authenticate(wire.number_at(message, 5), message)
        return message

    def _authenticate(self, wanted: int, message: bytes) -> bytes:
        if self._scram and wanted == _SASL_CHALLENGE:
            self.to_server(self._scram.answer(message[9:]))
            return b""
        if self._scram and wanted == _SASL_OUTCOME:
            if not self._scram.is_from_the_server(message[9:]):
                self.caller.give_up(f"the server of the store {self._server.name} does not know the password itself")
                self.break_off()
            return b""
        self._awaits_login = wanted in (_LOGGED_IN, _SASL_OUTCOME)
        self._owes_password = wanted == _WANTS_SASL and BINDING_SCRAM in message and bool(self._server_tls)
        return wire.message(b"R", wire.number(_WANTS_PASSWORD)) if self._owes_password else message

    def _watch(self, store: str, catalog: Catalog, statement: SentStatement, bind: bytes) -> None:
        catalog.learn(statement)
        if self.caller.is_in_process and statement.words.startswith("listen "):
            self.caller.refuse("waits for a notification from PostgreSQL")
        if self._server.watch:
            self._server.watch(store, statement.sql, wire.bound_values(bind))


def _is_time_limit(message: bytes) -> bool:
    """NOWAIT and a cancel request have the same codes, but another routine or other words."""
    if message[:1] != b"E":
        return False
    error = wire.fields(message)
    if error.get("C") == "55P03":
        return error.get("R") == "ProcessInterrupts"
    return error.get("C") in ("25P03", "25P04", "57P05") or (error.get("C") == "57014" and "timeout" in error["M"])
