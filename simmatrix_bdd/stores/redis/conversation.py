"""One connection of an instance to Redis: shows the rule chain its commands and its writes.

A pipeline is passed on as it comes, so a crash after its first write does not stop the others, as no real crash would.
"""

from collections import deque
from dataclasses import dataclass

from ...network.conversation import Line
from ...network.tls import OptionalTls
from ...scenario.asks import Ask, AskKind, Way
from ..server_store import Caller, StoreConversation
from .commands import SUBSCRIBING, Command
from .wire import CommandReader, ErrorReply, Frame, NotResp, ReplyReader, encode

_FULL = b"-ERR max number of clients reached\r\n"
"""How a Redis that is up refuses a connection."""
_WAYS_OF_A_WRITE: tuple[Way, ...] = ("breaks off", "loses its answer")
_NOT_ONE_REPLY_EACH = ("MONITOR", "SYNC", "PSYNC")
_MESSAGES = (b"message", b"pmessage", b"smessage")
_CONFIRMATIONS = [name.lower().encode() for name in SUBSCRIBING]


@dataclass
class _Awaited:
    command: Command
    loses_its_answer: bool
    replies: int


class RedisConversation(StoreConversation):
    def __init__(self, line: Line, caller: Caller, store: str, writes: frozenset[str]) -> None:
        """`writes` are the names of the server's commands that may change a key."""
        super().__init__(line, caller)
        self._store, self._writes = store, writes
        self._tls = OptionalTls(caller.tls.context, line.to_client)
        self._commands, self._replies = CommandReader(), ReplyReader()
        self._unsent: deque[Command] = deque()
        self.awaited: deque[_Awaited] = deque()
        self._transaction: list[Command] | None = None
        self.is_held = False
        """What is unsent has to wait."""
        self._has_stepped = self._is_subscribed = self._is_breaking = self._is_over = self._is_opaque = False
        self._has_spoken = False
        self._is_refused = bool(self._fails("connection", "", ("is refused",)))

    @property
    def is_cut_off(self) -> bool:
        return self._is_over or super().is_cut_off

    @property
    def awaits_server(self) -> bool:
        return bool(self.awaited)

    def from_client(self, data: bytes) -> None:
        if self.is_cut_off or not (data := self._decrypted(data)):
            return
        if self._is_refused:
            self._tell(_FULL)
            return self._break_off()
        if self._is_opaque:
            return self.line.to_server(data)
        self._has_stepped &= self.is_held
        try:
            for frame in self._commands.feed(data):
                self._unsent.append(self._in_its_transaction(Command(frame.value, frame.raw)))
        except NotResp:
            self._send_on()
            self._stop_following()
        self._send_on()

    def _decrypted(self, data: bytes) -> bytes:
        plain = self._tls.receive(data)
        if self._tls.is_encrypted and not self._has_spoken:
            self._has_spoken = bool(plain)
            (self.caller.tls.accepted if plain else self.caller.tls.rejected)()
        return plain

    def _in_its_transaction(self, command: Command) -> Command:
        if command.name in ("EXEC", "DISCARD", "RESET"):
            command.queued = self._transaction or [] if command.name == "EXEC" else []
            self._transaction = None
        elif command.name == "MULTI":
            self._transaction = self._transaction or []
        elif self._transaction is not None and command.words:
            command.is_queued = True
            self._transaction.append(command)
        return command

    def go_on(self) -> None:
        self.is_held = False
        self._send_on()

    def _send_on(self) -> None:
        while self._unsent and not (self.is_held or self._is_breaking or self.is_cut_off):
            command = self._unsent[0]
            if command.name in _NOT_ONE_REPLY_EACH or (command.name == "CLIENT" and command.word(1) == b"REPLY"):
                self._stop_following()
            elif seconds := self._delay_before(command):
                self.is_held = True
                self.line.later(seconds, self.go_on)
            else:
                self._send(self._unsent.popleft())
        if self._is_breaking and not self.awaited and not self.is_cut_off:
            self._break_off()

    def _break_off(self) -> None:
        self._is_over = True
        self.line.break_off()

    def _delay_before(self, command: Command) -> float:
        """Once for all that was sent together, since none of that can depend on a reply to the rest."""
        if self._has_stepped or not self.caller.chain.takes_steps or not command.is_work:
            return 0.0
        self._has_stepped = True
        writes, action = command.may_write(self._writes), command.action(self._writes)
        return self.caller.delay_before("query", self._store, writes=writes, detail=action)

    def _send(self, command: Command) -> None:
        way = None
        if self.caller.chain.takes_asks and command.is_work:
            ways = _WAYS_OF_A_WRITE if command.may_write(self._writes) else _WAYS_OF_A_WRITE[:1]
            content = b"".join(each.raw for each in command.queued or [command])
            way = self._fails("command", command.action(self._writes), ways, content)
        self._is_breaking = way is not None
        if command.words and way != "breaks off":
            replies = max(1, len(command.words) - 1) if command.name in SUBSCRIBING and not command.is_queued else 1
            self.awaited.append(_Awaited(command, way is not None, replies))
            self.transmit(command)

    def _fails(self, kind: AskKind, action: str, ways: tuple[Way, ...], content: bytes = b"") -> Way | None:
        ask, chain = Ask(self.caller.instance, kind, self._store, action, ways, content=content), self.caller.chain
        return chain.fails(ask) if chain.takes_asks and not self.is_cut_off else None

    def transmit(self, command: Command) -> None:
        """The server has no password, and any is right. It takes one only together with a user's name."""
        has_only_a_password = command.name == "AUTH" and len(command.words) == 2
        self.line.to_server(encode("AUTH", "default", command.words[1]) if has_only_a_password else command.raw)

    def from_server(self, data: bytes) -> None:
        if self._is_opaque:
            return self._tell(data)
        try:
            for frame in self._replies.feed(data):
                if self._is_unasked(frame):
                    self._tell(frame.raw)
                else:
                    self.take_reply(frame)
        except NotResp:
            self._stop_following()

    def _is_unasked(self, frame: Frame) -> bool:
        awaits_confirmation = bool(self.awaited) and self.awaited[0].command.name in SUBSCRIBING
        if (
            isinstance(frame.value, list)
            and frame.value
            and (frame.is_push or self._is_subscribed or awaits_confirmation)
        ):
            if frame.value[0] in _CONFIRMATIONS:
                self._is_subscribed = not frame.is_push and frame.value[-1] != 0
                return not awaits_confirmation
            if frame.is_push or frame.value[0] in _MESSAGES:
                return True
        return not self.awaited

    def take_reply(self, frame: Frame) -> None:
        awaited, instance, chain = self.awaited[0], self.caller.instance, self.caller.chain
        awaited.replies -= 1
        if not awaited.replies or isinstance(frame.value, ErrorReply):
            self.awaited.popleft()
        self._is_subscribed &= awaited.command.name != "RESET"
        if has_written := awaited.command.has_written(self._writes, frame.value):
            if not self.is_cut_off:
                chain.allows(instance, "commit", written=awaited.command.action(self._writes))
            self.after_write(awaited.command)
        if not awaited.loses_its_answer:
            self._tell(frame.raw)
        if has_written and not self.is_cut_off:
            chain.after_effect(instance)
        self._send_on()

    def after_write(self, command: Command) -> None:
        """It has taken effect, and the agent has yet to hear of it."""

    def _tell(self, data: bytes) -> None:
        if not self.is_cut_off:
            self._tls.send(data)

    def _stop_following(self) -> None:
        """Replies can no longer be matched with commands, so from here on all is passed on unseen."""
        self._is_opaque = True
        self.caller.goes_unseen(self._store, "does not get one reply for each command")
        if not self.is_cut_off:
            self.line.to_server(b"".join(command.raw for command in self._unsent) + self._commands.unread)
        self._tell(bytes(self._replies.unread))
        self._unsent.clear()
        self.awaited.clear()

    def has_ended(self) -> None:
        self._is_over = True
