"""What the agent publishes is held for a moment and passed on last first, so that others' messages overtake it too."""

from ..bus.nats.protocol.wire import Publish
from ..bus.tampering import Outlet
from ..scenario.phrase import Phrase
from .base import MessageFault


class Reordered(MessageFault):
    phrase = Phrase("messages from {agent:Name} are reordered")
    is_a_race = True

    def apply(self) -> None:
        self.holds_up = min(0.2, self.controls.contract.window / 4 or 0.2)
        self._held: list[tuple[Publish, Outlet]] = []
        super().apply()

    def tamper(self, message: Publish, outlet: Outlet) -> None:
        self._held.append((message, outlet))
        if len(self._held) == 1:
            outlet.later(self.holds_up, self._release)

    def _release(self) -> None:
        while self._held:
            message, outlet = self._held.pop()
            outlet.send(message)


FAULT = Reordered
