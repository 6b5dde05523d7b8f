"""A broker restart."""

from ...deployment import Deployment
from ...scenario.phrase import Phrase
from ..base import ChaosFault


class BrokerRestart(ChaosFault):
    """The broker of the agent's host is killed and started again. Its clients must reconnect and resubscribe."""

    kind, phrase = "broker", Phrase("the broker of {agent:Name} is restarted")
    strikes_a_host = True

    def begin(self, fleet: Deployment) -> None:
        for host in sorted({fleet.state.host[instance] for instance in self.running(fleet)}):
            fleet.world.restart_broker(host)
        fleet.await_ready()
