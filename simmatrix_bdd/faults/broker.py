"""The broker of the agent's host is killed and started again. Its clients must reconnect and resubscribe."""

from ..backends.base import RestartingBrokers
from ..scenario.phrase import Phrase
from .base import Fault


class BrokerRestart(Fault):
    phrase = Phrase("the broker of {agent:Name} is restarted")
    needs = RestartingBrokers
    strikes_a_host = True

    def apply(self) -> None:
        self.controls.restart_brokers(self.controls.running(self.target))

    def undo(self) -> None:
        """The broker is already back."""


FAULT = BrokerRestart
