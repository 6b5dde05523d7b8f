"""A connection that has logged in. Its statements and commits are shown to the rule chain, and may be made to fail.

The server's answers come in the order of the requests, so a queue says which statement each belongs to. Nothing is
passed on behind a Query or a Sync until that is answered, so the state of the transaction is known at the next.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ...network.conversation import Line
from ...scenario.asks import Ask, Way
from ..server_store import Caller
from . import wire
from .statements import SentStatement, statement_of, statements_in
from .transaction import Risk, Transaction

_AWAIT_READY = (b"Q", b"S", b"F", b"X")
"""Query, Sync, FunctionCall and Terminate. The server answers the last by hanging up."""
_LAST_ANSWERS = {b"P": b"1", b"B": b"2", b"C": b"3", b"D": b"Tn", b"E": b"CIs"}
_MISSING = "simmatrix conflict"
"""A cursor that does not exist. To ask for it makes the server itself abort the transaction."""
_MOST_HELD_BACK = 65_536
_UNKNOWN = statement_of("EXECUTE")


@dataclass
class _Request:
    kind: bytes
    statements: deque[SentStatement] = field(default_factory=deque)
    """Those that have yet to complete."""
    is_ours: bool = False


class Session:
    def __init__(
        self,
        line: Line,
        caller: Caller,
        store: str,
        transaction: Transaction,
        watch: Callable[[SentStatement, bytes], None],
    ) -> None:
        """`watch` gets each statement, with the message that has its values."""
        self._line, self._caller, self._store, self._transaction, self._watch = line, caller, store, transaction, watch
        self._unsent: deque[bytes] = deque()
        self._owed: deque[_Request] = deque()
        self._answers = bytearray()
        self._prepared: dict[bytes, SentStatement] = {}
        self._portals: dict[bytes, tuple[SentStatement, bytes]] = {}
        self._is_held = self._was_held = self._is_copying = self._is_skipping = self._loses_answer = False
        self._conflict: Risk | None = None
        self._must_roll_back = self.has_ended = False

    @property
    def awaits_server(self) -> bool:
        return bool(self._owed) and not self._is_copying

    def from_client(self, messages: list[bytes]) -> None:
        self._unsent += messages
        self._go_on()

    def _go_on(self) -> None:
        sent: list[bytes] = []
        while self._unsent and self._may_send(self._unsent[0][:1]) and (message := self._next()):
            sent.append(message)
        if sent and self._owed and self._owed[-1].kind not in _AWAIT_READY:
            sent.append(wire.message(b"H"))  # or the server would keep its answers until the next Sync
        if sent:
            self._line.to_server(b"".join(sent))

    def _may_send(self, kind: bytes) -> bool:
        if self._is_held or self.has_ended:
            return False
        if self._is_copying or not self._owed:
            return True
        chain = self._caller.chain
        if kind in b"EQ" and (chain.takes_asks or chain.takes_steps or self._caller.instance in chain.about_to_crash):
            return all(request.kind not in b"EQSF" for request in self._owed)
        return self._owed[-1].kind not in _AWAIT_READY

    def _next(self) -> bytes:
        """What the server gets for the first unsent message. Nothing, if that is held up or the line is broken off."""
        message = self._unsent[0]
        kind = message[:1]
        if self._is_copying:
            self._is_copying = kind in b"dHS"
        elif kind in b"SX" or not self._is_skipping:
            statements = self._statements_of(message)
            if statements and self._holds_up(statements):
                return b""
            self._remember(message, statements)
            message = self._disturbed(message, statements) if statements and self._caller.chain.takes_asks else message
            self._is_skipping = False
            if kind in _AWAIT_READY or kind in _LAST_ANSWERS:
                self._owed.append(_Request(kind, deque(statements)))
        self._unsent.popleft()
        return message

    def _statements_of(self, message: bytes) -> list[SentStatement]:
        match message[:1]:
            case b"Q":
                return statements_in(wire.text(message[5:-1]))
            case b"E" if portal := self._portals.get(wire.strings(message, 1)[0]):
                return [portal[0]]
        return []

    def _remember(self, message: bytes, statements: list[SentStatement]) -> None:
        """A portal is forgotten once it has begun, since to fetch more of its rows is no new statement."""
        values = b""
        match message[:1]:
            case b"P":
                name, sql = wire.strings(message, 2)
                self._prepared[name] = statement_of(wire.text(sql))
            case b"B":
                portal, name = wire.strings(message, 2)
                self._portals[portal] = self._prepared.get(name, _UNKNOWN), message
            case b"E" if statements:
                values = self._portals.pop(wire.strings(message, 1)[0])[1]
            case b"C" if message[5:6] == b"S":
                self._prepared.pop(message[6:-1], None)
        for statement in statements:
            self._watch(statement, values)

    def _risks(self, statements: list[SentStatement]) -> list[Risk | None]:
        """If each of them succeeds."""
        transaction, risks = replace(self._transaction), []
        for statement in statements:
            risks.append(transaction.risk_of(statement))
            transaction.run(statement)
        return risks

    def _holds_up(self, statements: list[SentStatement]) -> bool:
        was_held, self._was_held = self._was_held, False
        if was_held or not self._caller.chain.takes_steps:
            return False
        seconds = 0.0
        for statement, risk in zip(statements, self._risks(statements), strict=True):
            if risk and statement.role == "commit":
                seconds += self._caller.delay_before("commit", self._store, writes=True)
            elif risk:
                writes = statement.takes_locks(self._transaction.catalog)
                seconds += self._caller.delay_before("query", self._store, writes=writes, detail=statement.sql)
        if seconds:
            self._is_held = True
            self._line.later(seconds, self._release)
        return self._is_held

    def _release(self) -> None:
        self._is_held, self._was_held = False, True
        self._go_on()

    def _disturbed(self, message: bytes, statements: list[SentStatement]) -> bytes:
        for index, risk in enumerate(self._risks(statements)):
            if not risk or not (way := self._way_of(risk)):
                continue
            if way == "breaks off" and index == 0:
                self._break_off()
                return b""
            self._loses_answer = way != "meets a conflict"
            if way == "loses its answer":
                return message
            self._conflict = risk
            if message[:1] == b"E":
                return wire.message(b"E", _MISSING.encode() + b"\0" + wire.number(0))
            return wire.query("".join(each.sql for each in statements[:index]) + f'FETCH FROM "{_MISSING}"')
        return message

    def _way_of(self, risk: Risk) -> Way | None:
        return self._caller.chain.fails(Ask(self._caller.instance, risk.kind, self._store, risk.action, risk.ways))

    def _break_off(self) -> None:
        self.has_ended = True
        self._line.break_off()

    def from_server(self, messages: list[bytes]) -> None:
        """An answer is kept back until all of it is there, so the agent hears of a commit only after the chain has."""
        for message in messages:
            self._answers += message if message[:1] == b"D" else self._take(message)
            if self.has_ended:
                return
            if message[:1] == b"Z" or (message[:1] == b"E" and not self._loses_answer):
                self._answer()
        is_whole = not self._owed or self._owed[-1].kind not in _AWAIT_READY
        if is_whole or self._is_copying or len(self._answers) > _MOST_HELD_BACK:
            self._answer()
        self._go_on()

    def _answer(self) -> None:
        if self._answers:
            self._line.to_client(bytes(self._answers))
            self._answers.clear()

    def _take(self, message: bytes) -> bytes:
        """Returns what the client gets for it."""
        kind, request = message[:1], self._owed[0] if self._owed else _Request(b"")
        if kind == b"E":
            return self._take_error(message)
        if kind == b"Z":
            return self._take_ready(message)
        if kind == b"G":  # while it copies, the server ignores a Sync
            self._is_copying, self._owed = True, deque([request])
        elif kind in _LAST_ANSWERS.get(request.kind, b""):
            self._owed.popleft()
        if kind in b"CIs" and request.statements:
            statement, written = request.statements.popleft(), self._transaction.first_write
            if self._transaction.run(statement, wire.text(message[5:-1])):
                self._has_committed(written)
            if self._loses_answer and statement.role == "commit" and request.kind == b"E":
                self._break_off()
        return b"" if request.is_ours else message

    def _take_error(self, message: bytes) -> bytes:
        self._transaction.has_failed, self._is_copying = True, False
        while self._owed and self._owed[0].kind not in _AWAIT_READY:
            self._owed.popleft()
            self._is_skipping = not self._owed
        if self._conflict and _MISSING.encode() in message:
            self._must_roll_back = self._conflict.kind == "commit"
            return self._conflict.conflict
        return message

    def _take_ready(self, message: bytes) -> bytes:
        status, must_roll_back = message[5:], self._must_roll_back
        self._conflict, self._must_roll_back = None, False
        if self._owed:
            self._owed.popleft()
        written = self._transaction.first_write
        if status == b"I" and self._transaction.end():
            self._has_committed(written)
        self._transaction.is_in_block, self._transaction.has_failed = status != b"I", status == b"E"
        if self._loses_answer:
            self._break_off()
        elif must_roll_back and status == b"E":  # a commit that fails ends its transaction
            self._owed.append(_Request(b"Q", is_ours=True))
            self._line.to_server(wire.query("ROLLBACK"))
            return b""
        return message

    def _has_committed(self, written: str) -> None:
        chain, instance = self._caller.chain, self._caller.instance
        chain.allows(instance, "commit", written=written)
        if instance not in chain.crashed:
            chain.after_effect(instance)
