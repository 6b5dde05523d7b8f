"""Links replies to their requests by inbox, which is surer than what the running code was working on."""

from collections import defaultdict

from ....bus.nats.protocol import words
from ....history.entries import Delivery


class Requests:
    def __init__(self) -> None:
        self._made: dict[str, int | None] = {}
        """For an inbox: the delivery on whose behalf it was asked. `None` if there are several."""
        self._received: dict[str, list[int]] = defaultdict(list)
        """For a reply subject: the deliveries that named it."""

    def received(self, delivery: Delivery) -> int:
        """Whoever gets a reply goes on with the work that the request was made for."""
        if delivery.reply:
            self._received[delivery.reply].append(delivery.id)
        return self._made.get(delivery.subject) or delivery.id

    def sent(self, subject: str, reply: str, handling: int | None) -> int | None:
        """A reply is caused by its request, whatever the code that sends it is working on."""
        if words.is_inbox(reply):
            self._made[reply] = handling if self._made.get(reply, handling) == handling else None
        requests = self._received.get(subject, [])
        return requests[0] if len(requests) == 1 else handling
