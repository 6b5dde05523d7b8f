"""Has JetStream deliver again at once what it would deliver after `ack_wait`.

An agent may rightly count on that wait, as with a lease. So a case that differs is played again with patience.
"""

from ..bus.nats.protocol import acks
from ..history.debts import unanswered
from ..scenario.case import agent_of
from .deployment import Deployment
from .due import unacknowledged
from .settling import settle, usual_calm

_VIRTUAL_PATIENCE = 3600.0
_USUAL_ACK_WAIT = 30.0
_MOST_RETRIES = 200


def redeliver(deployment: Deployment, agent: str | None = None) -> bool:
    """False if all has been acknowledged."""
    owed = _owed(deployment, agent)
    if deployment.comparable and deployment.comparable.is_patient:
        late = _await_redelivery(deployment, owed)
    else:
        late = owed
        deployment.has_hurried_jetstream |= bool(owed)
    for reply in late:
        deployment.world.acknowledge(reply, acks.AGAIN)
    return bool(owed)


def _owed(deployment: Deployment, agent: str | None) -> list[str]:
    """The reply subjects of the deliveries."""
    return [each.reply for each in unanswered(deployment.history) if agent in (None, agent_of(each.instance))]


def _await_redelivery(deployment: Deployment, owed: list[str]) -> list[str]:
    """Returns those that have not come again in time."""

    def late() -> list[str]:
        at_a_gate = {acks.message_in(each.seen.reply) for each in deployment.chain.held if each.is_durable}
        still_owed = _owed(deployment, None)
        return [reply for reply in owed if reply in still_owed and acks.message_in(reply) not in at_a_gate]

    def is_over() -> bool:
        """None comes that has used up its deliveries. While the harness waited, a timer could hide that loss."""
        return not late() or not deployment.world.awaits_ack()

    deployment.wait(is_over, _patience(deployment))
    return late()


def await_retries(deployment: Deployment) -> bool:
    """Whether messages were still being tried, and have now been acknowledged."""
    tries: set[str] = set()

    def is_over() -> bool:
        waiting = unacknowledged(deployment)
        tries.update(each.reply for each in waiting)
        return not waiting or len(tries) > _MOST_RETRIES

    deployment.wait(is_over, _patience(deployment))
    left = set(map(acks.message_in, _owed(deployment, None)))
    if not tries or left.intersection(map(acks.message_in, tries)):
        return False
    settle(deployment, calm=usual_calm(deployment))
    return True


def _patience(deployment: Deployment) -> float:
    if deployment.backend == "in-process":
        return _VIRTUAL_PATIENCE
    return _USUAL_ACK_WAIT + deployment.contract.bus.timeout
