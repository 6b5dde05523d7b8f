"""Works out who answers a handler's requests and calls, given who is up."""

from collections import Counter
from collections.abc import Iterator

from ..scenario.state import FleetState
from .flow import Flow, Handler

Asking = tuple[Handler, ...]
"""The servers that wait for an answer. One that is asked again from within answers at once."""


class Responders:
    def __init__(self, flow: Flow, state: FleetState) -> None:
        self._flow, self._state = flow, state

    def are_met(self, handler: Handler, host: int, signal: str, asking: Asking = ()) -> bool:
        """Whether all that it needs answers on that host. A server may need others in turn."""
        stubs = (name for name in handler.needs if name in self._flow.stubs)
        return all(map(self._state.stub_works, stubs)) and all(
            any(self._answers(server, theirs, signal, asking) for theirs in self._hosts(server, host))
            for server in self._flow.asked_by(handler)
        )

    def reached(self, handler: Handler, host: int, signal: str, asking: Asking) -> Iterator[tuple[Handler, int]]:
        """Each server that sets to work for one of its requests, with its host: once for each instance that does."""
        for server in self._flow.asked_by(handler):
            if server not in asking and self._flow.plan(server, signal).acts:
                hosts = self._hosts(server, host)
                yield from ((server, each) for each in (hosts[:1] if self._flow.agents[server.agent].queue else hosts))

    def own_calls(self, handler: Handler) -> Counter[str]:
        stubs = self._flow.stubs
        return Counter(
            {name: stubs[name].calls for name in handler.needs if name in stubs and self._state.stub_works(name)}
        )

    def most_calls(self, handler: Handler, host: int, signal: str, asking: Asking) -> Counter[str]:
        """What working stubs take if all that it needs is asked, and those ask in turn."""
        calls = self.own_calls(handler)
        for server, theirs in self.reached(handler, host, signal, asking):
            calls += self.most_calls(server, theirs, signal, (*asking, server))
        return calls

    def first_effect(self, handler: Handler, host: int, signal: str, asking: Asking = ()) -> Handler | None:
        """A server that would store or publish if all that the handler needs were asked."""
        for server, theirs in self.reached(handler, host, signal, asking):
            plan, deeper = self._flow.plan(server, signal), (*asking, server)
            is_met = self.are_met(server, theirs, signal, deeper)
            if (plan.stores or plan.usual) if is_met else plan.fallback:
                return server
            if found := self.first_effect(server, theirs, signal, deeper):
                return found
        return None

    def _answers(self, server: Handler, host: int, signal: str, asking: Asking) -> bool:
        """One that ignores the signal answers without asking anybody."""
        is_idle = server in asking or not server.needs or not self._flow.plan(server, signal).acts
        return is_idle or self.are_met(server, host, signal, (*asking, server))

    def _hosts(self, server: Handler, host: int) -> list[int]:
        """An agent's address is that of its first instance, and a cut only parts brokers."""
        state = self._state
        if not server.serves:
            return [state.host[instance] for instance in state.up(f"{server.agent}-1")]
        return [state.host[each] for each in state.up(server.agent) if state.linked(host, state.host[each])]
