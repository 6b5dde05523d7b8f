"""What the agent publishes never reaches its broker."""

from ..backends.base import Outlet
from ..backends.wire import Publish
from .base import MessageFault


class Dropped(MessageFault):
    phrase = "messages from {agent} are dropped"

    def tamper(self, message: Publish, outlet: Outlet) -> None:
        """The message goes no further."""


FAULT = Dropped
