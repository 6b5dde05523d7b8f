"""Says what a claim could not try, on this backend or in this fleet."""

from collections.abc import Iterator

from ..contract.keys.claims import Claim
from ..faults.store_access import sees_queries, unseen_stores
from ..predict.flow import flow_of
from .points import outage_of
from .references import Setup


def why_no_point(setup: Setup, claim: Claim) -> str:
    if claim == "crashes":
        unseen = unseen_stores(setup.contract, setup.backend)
        return "it has no commit, publish, ack or call" + (
            f", as far as {setup.backend} sees: commits to {unseen} are not seen there" if unseen else ""
        )
    if claim == "errors":
        return f"it asks nothing of a store, a stub, another agent or JetStream, as far as {setup.backend} sees"
    if flow_of(setup.contract).correlator:
        return "signals that overlap are fused, so there is no undisturbed run to compare with"
    return "it has no two inputs that could swap"


def limits(setup: Setup, agent: str, claim: Claim) -> Iterator[str]:
    if claim == "errors" and setup.contract.llm:
        yield "no request to the scripted model was failed"
    if claim == "concurrency" and max(setup.contract.agents[agent].instances) == 1:
        yield "an agent that runs once was not raced against a second instance; `instances: [1, 2]` tries that"
    if setup.backend == "in-process":
        return
    unseen = unseen_stores(setup.contract, setup.backend)
    if claim == "errors" and unseen:
        yield f"on {setup.backend}, no query to {unseen} was failed: those are not seen there"
    calls_a_port = any(map(setup.contract.is_called_at_its_port, setup.flow.needs_of[agent]))
    if claim == "errors" and setup.backend == "docker" and calls_a_port:
        yield "on docker, a call to another agent was failed only if its address came from {{ address.NAME }}"
    if claim == "crashes" and unseen:
        yield f"on {setup.backend}, no crash was tried right after a commit to {unseen}: those are not seen there"
    if claim == "concurrency" and unseen:
        yield f"on {setup.backend}, no agent was held up before a query to {unseen}: those are not seen there"
    if claim == "concurrency" and any(store.keys.kv for store in setup.contract.stores.values()):
        yield f"on {setup.backend}, no agent was held up before it used a bucket"
    if claim == "concurrency" and sees_queries(setup.contract, setup.backend):
        yield f"on {setup.backend}, races were forced between the instances of an agent, and not between its threads"
    if claim == "outages":
        yield f"on {setup.backend}, the broker was away for {outage_of(setup)} (bus.outage); a client may give up later"
