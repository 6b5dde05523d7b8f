"""Several faults on the messages of one instance."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..bus.nats.protocol.wire import Publish
from ..bus.tampering import Outlet, Tamperer


@dataclass(frozen=True)
class _Onward:
    """An outlet that leads to the next fault."""

    tamperer: Tamperer
    outlet: Outlet

    @property
    def random(self) -> random.Random:
        return self.outlet.random

    def send(self, message: Publish) -> None:
        self.tamperer(message, self.outlet)

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        self.outlet.later(seconds, action)


def chained(tamperers: Sequence[Tamperer]) -> Tamperer:
    """One after another."""

    def tamperer(message: Publish, outlet: Outlet) -> None:
        if not tamperers or message.subject.startswith("$"):  # talk with the broker itself, such as JetStream's acks
            outlet.send(message)
        else:
            tamperers[0](message, _Onward(chained(tamperers[1:]), outlet))

    return tamperer
