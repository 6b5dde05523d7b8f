"""From a signal to the last message that follows it, and from each agent's input to its output, little time passes.

A message is not timed if a fault, a stop or a start was in its way.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from ...contract import Contract
from ...contract.keys.values import seconds
from ...errors import FleetFailure, Skip
from ...predict.flow import flow_of
from ...scenario.case import agent_of
from .view import View


class Latency:
    def __init__(self, max: str | None = None, hop: str = "2s") -> None:
        """`max` defaults to the correlator's window plus 5s. The correlator's own hop may take its window on top."""
        self.most, self.hop = None if max is None else seconds(max), seconds(hop)

    def check(self, view: View) -> str:
        timed = [
            (signal, message)
            for signal, messages in view.rounds()
            for message in messages
            if not message.disturbed and view.was_left_alone(signal, message)
        ]
        if not timed:
            raise Skip("no signal led to a message while the fleet was left alone")
        total = max(message.time - signal.time for signal, message in timed)
        hops: dict[str, float] = defaultdict(float)
        for _, message in timed:
            if delivery := view.cause_of(message):
                name = agent_of(message.instance)
                hops[name] = max(hops[name], message.time - delivery.time)
        if found := list(self._complaints(view.contract, total, hops)):
            raise FleetFailure("\n".join(found))
        return f"signal to outcome {total:.3f}s; " + ", ".join(f"{name} {took:.3f}s" for name, took in hops.items())

    def _complaints(self, contract: Contract, total: float, hops: Mapping[str, float]) -> Iterator[str]:
        most = contract.window + 5 if self.most is None else self.most
        if total > most:
            yield f"from signal to outcome took {total:.3f}s, more than {most:g}s"
        correlator = flow_of(contract).correlator
        for name, took in hops.items():
            allowed = self.hop + (contract.window if correlator and correlator.agent == name else 0)
            if took > allowed:
                yield f"{name} took {took:.3f}s from input to output, more than {allowed:g}s"


VALIDATOR = Latency
