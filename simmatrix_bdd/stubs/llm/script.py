"""The replies that one case has left."""

import threading
from collections import deque

from ...contract.keys.llm import Llm, Reply
from ...errors import CannotTell
from ...masking import mask
from .request import ModelRequest


class Unscripted(Exception):
    """The script has no reply for a request."""


class ReplyScript:
    """Steps write it on one thread while the server reads it on another."""

    def __init__(self, llm: Llm) -> None:
        self._declared = {key: deque(replies) for key, replies in llm.routes.items()}
        self._added: dict[str, deque[Reply]] = {}
        self._being_written: set[str] = set()
        self._lock = threading.Lock()

    @property
    def routes(self) -> dict[str, deque[Reply]]:
        """In the order in which they are tried. A scenario's own keys are more specific than the contract's."""
        return self._added | self._declared

    def add(self, key: str, reply: Reply) -> None:
        """The first reply added since the route was last asked replaces what it had left. Further ones follow it."""
        with self._lock:
            replies = self._declared[key] if key in self._declared else self._added.setdefault(key, deque())
            if key not in self._being_written:
                self._being_written.add(key)
                replies.clear()
            replies.append(reply)

    def repeat_last(self, key: str) -> None:
        with self._lock:
            if not (replies := self.routes.get(key)):
                raise CannotTell(f'the model has no reply left for "{key}" that it could repeat')
            replies[-1] = replies[-1].model_copy(update={"repeat": True})

    def take(self, request: ModelRequest) -> Reply:
        """The next reply of the first route that matches, whose key is noted on the request."""
        with self._lock:
            routes = self.routes
            key = request.route = next(filter(request.matches, routes), None)
            if key is None:
                raise Unscripted(
                    f'no route matches the model "{request.model}" or its system prompt '
                    f"{mask(request.system_prompt)[:200]!r}; the routes are: {', '.join(routes) or 'none'}"
                )
            self._being_written.discard(key)
            if not (replies := routes[key]):
                raise Unscripted(
                    f'the route "{key}" has no reply left for the model "{request.model}"; '
                    "add one, or give its last one repeat: true"
                )
            return replies[0] if len(replies) == 1 and replies[0].repeat else replies.popleft()
