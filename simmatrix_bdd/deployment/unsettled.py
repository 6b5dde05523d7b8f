"""Says why a fleet with no flow has not settled. Nothing tells whether it should have, so that is no verdict."""

from collections.abc import Iterator

from ..checks.health import raised_exception
from ..errors import CannotTell, FleetFailure
from ..history.entries import Delivery
from ..plurals import first_few
from ..scenario.case import agent_of
from .deployment import Deployment


class Unsettled(CannotTell):
    pass


def kept_moving(deployment: Deployment, since: float) -> Unsettled | FleetFailure:
    """It looks on for as long again as it has been since that time."""
    moving = list(dict.fromkeys(_moving(deployment, since))) or ["the stores"]
    return _unsettled(
        deployment,
        f"It kept moving for all of bus.timeout ({deployment.contract.bus.timeout:g}s): {first_few(moving)}.",
        "If that is meant to go on, name a subject in bus.ignore, a table or a column in state.ignore, or give a "
        "route counted: false. If it ends later, raise bus.timeout.",
    )


def kept_unacknowledged(deployment: Deployment, deliveries: list[Delivery]) -> Unsettled | FleetFailure:
    owed = dict.fromkeys(f"{agent_of(each.instance)} on {each.channel}" for each in deliveries)
    return _unsettled(
        deployment,
        f"JetStream still waits for an acknowledgement, and will deliver again to {first_few(list(owed))}.",
        "If it comes after a long delay, raise bus.timeout.",
    )


def _unsettled(deployment: Deployment, *lines: str) -> Unsettled | FleetFailure:
    """An agent that has raised is most likely why, and that is a verdict."""
    if failure := raised_exception(deployment.outputs_since_signal()):
        failure.details.append(f"The fleet did not settle. {lines[0]}")
        return failure
    if deployment.case.involves_the_previous and deployment.versions.stage != "previous":  # each alone has settled
        return FleetFailure("With both versions, the fleet did not settle.", lines[0])
    return Unsettled("There is no verdict: the fleet did not settle.", *lines)


def _moving(deployment: Deployment, since: float) -> Iterator[str]:
    history, before = deployment.history, deployment.compared_contents()
    deployment.idle(min(deployment.world.now() - since, deployment.contract.bus.timeout))
    yield from (f"{agent_of(m.instance)} publishes on {m.channel}" for m in history.counted if m.time > since)
    yield from (f"{agent_of(c.instance)} calls {c.exchange.stub}" for c in history.taken_calls() if c.time > since)
    for place, table in deployment.compared_contents().items():
        old = before.get(place, table)
        if len(old.rows) != len(table.rows):
            yield f"rows come and go in {place.name}"
        elif old != table:
            values = zip(table.columns, zip(*old.rows, strict=True), zip(*table.rows, strict=True), strict=False)
            yield from (f"{place.name}.{column} changes" for column, was, now in values if was != now)
