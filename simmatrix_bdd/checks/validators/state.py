"""The database is intact, has no orphan evidence, and its evidence agrees with what was published."""

from collections import Counter
from collections.abc import Iterator

from ...errors import FleetFailure
from ...predict.flow import Handler, flow_of
from ...scenario.case import agent_of
from ...scenario.events import Kill, SendSignal
from .view import View


class State:
    def check(self, view: View) -> None:
        found = [f"the database is damaged: {text}" for text in view.damage()]
        if (correlator := flow_of(view.contract).correlator) and not found:
            found += [*_references(view), *_agreement(view, correlator)]
        if found:
            raise FleetFailure("\n".join(found[:12]))


def _references(view: View) -> Iterator[str]:
    entities = Counter(str(row["id"]) for row in view.query("entities"))
    cited = {str(row["entity"]) for row in view.query("evidence")}
    yield from (f"orphan evidence: there is no entity {entity}" for entity in sorted(cited - set(entities)))
    yield from (f"the entity {entity} has no evidence" for entity in entities if entity not in cited)
    yield from (f"the entity {entity} is stored {times} times" for entity, times in entities.items() if times > 1)


def _agreement(view: View, correlator: Handler) -> Iterator[str]:
    sent = Counter((agent_of(message.instance), message.channel) for message in view.messages)
    published = Counter({"signal": sum(correlator.hears(signal.channel) for signal in view.signals)})
    for handler in flow_of(view.contract).handlers:
        for kind, subject in {(product.type, product.subject) for product in handler.products}:
            published[kind] += sent[handler.agent, subject] * correlator.hears(subject)
    evidence = Counter(str(row["type"]) for row in view.rows("evidence"))
    for name in evidence - published:
        yield f"there are {evidence[name]} pieces of {name} evidence, but {published[name]} were published"
    undisturbed = all(isinstance(a.event, SendSignal) and not a.event.name for a in view.events)
    undisturbed &= correlator.keys.when is True
    if undisturbed and not (correlator.needs and (view.case.down or view.case.stubs)):  # nothing can have been lost
        got = sum(agent_of(m.instance) == correlator.agent and correlator.hears(m.channel) for m in view.deliveries)
        if got > evidence.total():
            yield f"{correlator.agent} got {got} messages, but there are {evidence.total()} pieces of evidence"
    once = [product.subject for product in correlator.products if product.times == 1]
    once = [subject for subject in once if [p.subject for p in correlator.products].count(subject) == 1]
    usual = {entry.subject for entry in correlator.keys.produces}
    announced = max((sent[correlator.agent, subject] for subject in once if subject in usual), default=0)
    was_struck = any(action.begins_a_fault or isinstance(action.event, Kill) for action in view.events)
    if announced > len(view.rows("entities")) and not was_struck:
        yield f"{announced} entities were published, but {len(view.rows('entities'))} are stored"


VALIDATOR = State
