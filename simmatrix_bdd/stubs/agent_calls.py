"""Follows a connection to another agent's port, so that a call on it can fail. Only plain HTTP/1 is read."""

import re
from http import HTTPStatus

from ..network.conversation import Conversation, Line
from ..rule_chain import RuleChain
from ..scenario.asks import Ask, Way
from .http_errors import BUSY, call_ask
from .routes import StubReply

_REQUEST_LINE = re.compile(rb"([A-Z]+ \S+) HTTP/1\.[01]\r\n")
_INTERIM = re.compile(rb"HTTP/1\.1 1\d\d ")


class AgentCalls(Conversation):
    def __init__(self, chain: RuleChain, instance: str, callee: str, line: Line) -> None:
        super().__init__(line)
        self._chain, self._instance, self._callee = chain, instance, callee
        self._ask: Ask | None = None
        """Until its answer begins."""
        self._way: Way | None = None

    def from_client(self, data: bytes) -> None:
        if not self._ask and (request := _REQUEST_LINE.match(data)):
            self._begin(call_ask(self._instance, self._callee, request[1].decode(errors="replace"), b""))
        if self._way not in BUSY:
            self.line.to_server(data)

    def _begin(self, ask: Ask) -> None:
        self._ask, self._way = ask, self._chain.fails(ask)
        if self._way in BUSY:
            self.line.to_client(_encoded(BUSY[self._way]))
        elif self._way == "breaks off":
            self.line.break_off()
        elif self._way == "is never answered":
            self.keeps_client_waiting = True
            self._chain.kept_waiting.add(ask)

    def from_server(self, data: bytes) -> None:
        if _INTERIM.match(data):
            self.line.to_client(data)
        elif self._way == "loses its answer":
            self.line.break_off()
        elif not self._way:
            self._ask = None
            self.line.to_client(data)

    def has_ended(self) -> None:
        if self._ask and self.keeps_client_waiting:
            self._chain.kept_waiting.discard(self._ask)


def _encoded(reply: StubReply) -> bytes:
    headers = reply.headers | {"Content-Length": str(len(reply.body)), "Connection": "close"}
    lines = [f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}", *map(": ".join, headers.items()), "", ""]
    return "\r\n".join(lines).encode() + reply.body
