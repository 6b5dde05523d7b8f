"""One connection of an instance to Redis: shows the rule chain its commands and its writes.

A pipeline is passed on as it comes, so a crash after its first write does not stop the others, as no real crash would.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ...network.conversation import Conversation, Line
from ...rule_chain import RuleChain, Step
from ...scenario.asks import Ask, Way
from .commands import SUBSCRIBING, Command
from .wire import CommandReader, ErrorReply, Frame, NotResp, ReplyReader, encode

_NOT_ONE_REPLY_EACH = ("MONITOR", "SYNC", "PSYNC")
_MESSAGES = (b"message", b"pmessage", b"smessage")
_CONFIRMATIONS = [name.lower().encode() for name in SUBSCRIBING]


class Edge(NamedTuple):
    instance: str
    store: str
    chain: RuleChain
    now: Callable[[], float]
    number: int = 0


@dataclass
class _Awaited:
    command: Command
    loses_its_answer: bool
    replies: int


class RedisConversation(Conversation):
    def __init__(self, line: Line, edge: Edge, writes: frozenset[str]) -> None:
        """`writes` are the names of the server's commands that may change a key."""
        super().__init__(line)
        self.edge, self._writes = edge, writes
        self._commands, self._replies = CommandReader(), ReplyReader()
        self._unsent: deque[Command] = deque()
        self._awaited: deque[_Awaited] = deque()
        self._transaction: list[Command] | None = None
        self.is_held = False
        """What is unsent has to wait."""
        self._has_stepped = self._is_subscribed = self._is_breaking = self._is_over = self._is_opaque = False

    @property
    def is_cut_off(self) -> bool:
        return self._is_over or self.edge.instance in self.edge.chain.crashed

    @property
    def unanswered(self) -> int:
        return len(self._awaited)

    def from_client(self, data: bytes) -> None:
        if self.is_cut_off:
            return
        if self._is_opaque:
            return self.line.to_server(data)
        self._has_stepped &= self.is_held
        try:
            for frame in self._commands.feed(data):
                self._unsent.append(self._in_its_transaction(Command(frame.value, frame.raw)))
        except NotResp:
            self._send_on()
            self.stop_following()
        self._send_on()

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
                self.stop_following()
            elif seconds := self._delay_before(command):
                self.is_held = True
                self.line.later(seconds, self.go_on)
            else:
                self._send(self._unsent.popleft())
        if self._is_breaking and not self._awaited and not self.is_cut_off:
            self._is_over = True
            self.line.break_off()

    def _delay_before(self, command: Command) -> float:
        """Once for all that was sent together, since none of that can depend on a reply to the rest."""
        edge = self.edge
        if self._has_stepped or not edge.chain.takes_steps or not command.is_work:
            return 0.0
        self._has_stepped = True
        places, writes = frozenset([edge.store]), command.may_write(self._writes)
        step = Step(edge.instance, "query", edge.now(), places, writes, command.action(self._writes), edge.number)
        return edge.chain.delay_before(step)

    def _send(self, command: Command) -> None:
        way = self._way_to_fail(command)
        self._is_breaking = way is not None
        if command.words and way != "breaks off":
            replies = max(1, len(command.words) - 1) if command.name in SUBSCRIBING and not command.is_queued else 1
            self._awaited.append(_Awaited(command, way is not None, replies))
            self.transmit(command)

    def _way_to_fail(self, command: Command) -> Way | None:
        edge = self.edge
        if not edge.chain.takes_asks or not command.is_work:
            return None
        ways: tuple[Way, ...] = ("breaks off", "loses its answer")
        action = command.action(self._writes)
        return edge.chain.fails(
            Ask(edge.instance, "command", edge.store, action, ways if command.may_write(self._writes) else ways[:1])
        )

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
            self.stop_following()

    def _is_unasked(self, frame: Frame) -> bool:
        awaits_confirmation = bool(self._awaited) and self._awaited[0].command.name in SUBSCRIBING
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
        return not self._awaited

    def take_reply(self, frame: Frame) -> None:
        awaited, edge = self._awaited[0], self.edge
        awaited.replies -= 1
        if not awaited.replies or isinstance(frame.value, ErrorReply):
            self._awaited.popleft()
        self._is_subscribed &= awaited.command.name != "RESET"
        if has_written := awaited.command.has_written(self._writes, frame.value):
            edge.chain.allows(edge.instance, "commit")
            self.after_write(awaited.command)
        if not awaited.loses_its_answer:
            self._tell(frame.raw)
        if has_written and not self.is_cut_off:
            edge.chain.after_effect(edge.instance)
        self._send_on()

    def after_write(self, command: Command) -> None:
        """It has taken effect, and the agent has yet to hear of it."""

    def _tell(self, data: bytes) -> None:
        if not self.is_cut_off:
            self.line.to_client(data)

    def stop_following(self) -> None:
        """Replies can no longer be matched with commands, so from here on all is passed on unseen."""
        self._is_opaque = True
        if not self.is_cut_off:
            self.line.to_server(b"".join(command.raw for command in self._unsent) + self._commands.unread)
        self._tell(bytes(self._replies.unread))
        self._unsent.clear()
        self._awaited.clear()

    def has_ended(self) -> None:
        self._is_over = True
