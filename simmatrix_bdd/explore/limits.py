"""Says what a claim could not try, on this backend or in this fleet."""

from collections.abc import Iterator

from ..contract.keys.claims import Claim
from ..predict.flow import flow_of
from .points import outage_of
from .references import Setup


def why_no_point(setup: Setup, claim: Claim) -> str:
    if claim == "crashes":
        return f"it has no publish, ack or call, and {setup.backend} does not show its commits"
    if claim == "errors":
        return f"it asks nothing of a store, a stub, another agent or JetStream, as far as {setup.backend} sees"
    if flow_of(setup.contract).correlator:
        return "signals that overlap are fused, so there is no undisturbed run to compare with"
    return "it has no two inputs that could swap"


def limits(setup: Setup, claim: Claim) -> Iterator[str]:
    if setup.backend == "in-process":
        return
    if claim == "crashes":
        yield f"on {setup.backend}, crashes were tried at publishes, acks and calls: commits are not seen there"
    if claim == "concurrency":
        yield f"on {setup.backend}, no agent was held up before a query or a commit: those are not seen there"
    if claim == "outages":
        yield f"on {setup.backend}, the broker was away for {outage_of(setup)} (bus.outage); a client may give up later"
