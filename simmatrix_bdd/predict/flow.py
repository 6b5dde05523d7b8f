"""The flow: a contract's handlers with their defaults filled in, and which of them leads to which.

Handlers are joined by channels. A channel is a subject as the contract spells it, perhaps with `*` for a token that
varies; or the way by which a signal goes straight to an agent.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from weakref import WeakKeyDictionary

from ..bus.nats.protocol import subjects
from ..contract import Contract
from ..contract.keys.signal import DIRECT, is_direct
from ..errors import CannotTell
from .handler import Handler, handlers_in, plain_server, reaches
from .plans import HandlerPlan, make_plan, values_for

__all__ = ["Flow", "Handler", "call_channel", "flow_of", "reaches", "require_flow"]


def call_channel(stub: str) -> str:
    return f"call to {stub}"


def require_flow(contract: Contract, what: str) -> None:
    if not contract.has_flow:
        raise CannotTell(f"{what} needs the fleet's flow, and the contract has none. `simmatrix discover` writes it")


class Flow:
    has_handlers = True

    def __init__(self, contract: Contract) -> None:
        self.agents, self.signals, self.ignored = contract.agents, contract.signals, contract.bus.ignore
        self.handlers_of = {name: handlers_in(contract, name) if self.has_handlers else () for name in contract.agents}
        self.handlers = tuple(handler for own in self.handlers_of.values() for handler in own)
        self.correlator = next((handler for handler in self.handlers if handler.window), None)
        self.types = tuple(
            dict.fromkeys(name for h in self.handlers for name in (h.type, *(p.type for p in h.products)))
        )
        self.stubs, self.stores, self.has_jetstream = contract.stubs, contract.stores, contract.bus.jetstream
        self._open_ports = {name: contract.ports_open_to(name) for name in contract.agents}
        self.bystanders = frozenset(name for name, agent in contract.agents.items() if agent.bystander)
        self.has_branches = any(handler.has_branches for handler in self.handlers)
        self.has_doubtful_needs = any(h.keys.on_error or h.keys.retries or h.serves for h in self.handlers)
        """Whether a need that is missing may leave the outcome to chance."""
        self.signal_subjects = tuple(dict.fromkeys(signal.channel for signal in contract.all_signals.values()))
        produced = [subject for handler in self.handlers for subject in handler.produces]
        dead = [subject for handler in self.handlers for subject in handler.keys.on_error]
        channels = dict.fromkeys([*self.signal_subjects, *produced, *dead])
        self.subjects = tuple(channel for channel in channels if not is_direct(channel))
        """The channels that are on the bus."""
        self.listeners = {channel: tuple(h for h in self.handlers if h.hears(channel)) for channel in channels}
        self._only_dead = set(dead) - {*self.signal_subjects, *produced}
        self._varying = tuple(filter(subjects.has_wildcard, self.subjects))
        self.sources = tuple(h for h in self.handlers if any(map(h.takes, self.signal_subjects)))
        self.served = tuple(subject for agent in contract.agents.values() for subject in agent.served)
        self.servers = tuple(server for name in contract.agents for server in self._servers_in(contract, name))
        """All that answers a request or a call, whether it is among `handlers` or leaves no trace."""
        self._by_need = {server.serves or "": server for server in self.servers}
        self._by_need |= {server.agent: server for server in self.servers}
        self._values = {name: values_for(contract, name) for name in ("", *contract.signals)}
        self._plans: dict[tuple[Handler, str], HandlerPlan] = {}
        self._followers: dict[Handler, tuple[Handler, ...]] = {}

    def _servers_in(self, contract: Contract, name: str) -> Iterator[Handler]:
        agent, own = contract.agents[name], [handler for handler in self.handlers_of[name] if handler.serves]
        yield from own
        if len(own) < len(agent.served) or (not agent.bystander and contract.is_called_at_its_port(name)):
            yield plain_server(contract, name)

    def plan(self, handler: Handler, signal: str) -> HandlerPlan:
        """For the signal of that name, which is empty for the usual one."""
        if (handler, signal) not in self._plans:
            is_dropped = bool(signal) and handler.agent in self.signals[signal].dropped_by
            self._plans[handler, signal] = make_plan(handler, self._values[signal], is_dropped=is_dropped)
        return self._plans[handler, signal]

    def asked_by(self, handler: Handler) -> list[Handler]:
        """The servers among its `needs`."""
        needs = [need for need in handler.keys.needs if need not in self.stubs]
        return [self._by_need[need] for need in needs if need in self._by_need]

    def may_retry(self, handler: Handler) -> bool:
        """JetStream makes it so easy that a durable handler is not taken to give up, unless the contract says so."""
        keys = handler.keys
        inputs = [channel for channel in self.listeners if handler.hears(channel)]
        is_open = any(map(self.agents[handler.agent].is_durable_on, inputs)) and keys.needs and not keys.otherwise
        return bool(is_open and not keys.window) if keys.retries is None else keys.retries

    def is_dead_letter(self, agent: str, channel: str) -> bool:
        """A subject that the agent also produces is counted like any other."""
        handlers = self.handlers_of.get(agent, ())
        return any(channel in h.keys.on_error for h in handlers) and all(channel not in h.produces for h in handlers)

    def may_repeat(self, agent: str, channel: str) -> bool:
        """Whether one input may rightly lead the agent to several messages there, or come round again."""
        for handler in self.handlers_of.get(agent, ()):
            times = [product.times for product in handler.products if product.subject == channel]
            if times and (times != [1] or handler.keys.links or handler in self.downstream(handler)):
                return True
        return False

    def channel_of(self, subject: str, sender: str | None = None) -> str:
        """The channel of a message on this subject, or else the subject. What its sender `produces` goes first."""
        if not self._varying:
            return subject
        own = [each for h in self.handlers_of.get(sender or "", ()) for each in (*h.produces, *h.keys.on_error)]
        if subject in own:
            return subject
        literal = [subject] if subject in self.listeners else []
        return next((each for each in (*own, *literal, *self._varying) if reaches(subject, each)), subject)

    def ignores(self, subject: str) -> bool:
        return subjects.any_covers(self.ignored, subject)

    def ignores_call(self, stub: str, line: str) -> bool:
        """A declared flow leaves that to the stub's routes."""
        return False

    def serves(self, subject: str) -> bool:
        return subjects.any_covers(self.served, subject)

    def server_of(self, subject: str) -> str | None:
        """The agent that a request on this subject goes to."""
        return next((name for name in self.agents if self.input_name(name, subject)), None)

    def counts(self, subject: str) -> bool:
        """Of one that is no reply, no request and not ignored."""
        return self.channel_of(subject) in self.listeners

    def input_name(self, agent: str, subject: str) -> str:
        """What steps call the agent's inputs on this subject. Empty if it takes none there."""
        is_request = subject not in self.listeners and self.serves(subject)
        if not is_request and (channel := self.channel_of(subject)) in self.inputs_of[agent]:
            return channel
        return next((served for served in self.agents[agent].served if subjects.covers(served, subject)), "")

    def may_answer(self, agent: str, taken: str, sent: str) -> bool:
        """Whether an input on the one channel may lead the agent to a message or a call on the other."""
        return any(self.may_send(h, sent) and h.takes(taken) for h in self.handlers_of.get(agent, ()))

    def may_lead_to(self, agent: str, first: str, second: str) -> bool:
        """Whether one of its inputs may, by way of others, bring it another. Both are named as in steps."""
        takers = [handler for handler in self.handlers_of[agent] if first == DIRECT or handler.takes(first)]
        later = [each for handler in takers for each in (handler, *self.downstream(handler))]
        return any(reaches(subject, second) for handler in later for subject in handler.produces)

    def readers_of(self, channel: str) -> dict[str, bool]:
        """The agents that take its messages, each with whether what it does for them can be seen."""
        readers: dict[str, bool] = {}
        for handler in self.listeners[channel]:
            readers[handler.agent] = readers.get(handler.agent, True) and bool(handler.has_effect or handler.needs)
        return readers

    def is_seen_at_work(self, agent: str) -> bool:
        return agent in self.needed or any(handler.has_effect or handler.needs for handler in self.handlers_of[agent])

    def waits_for(self, agent: str, subject: str) -> bool:
        """Whether JetStream keeps a message on this subject while the agent is away."""
        return self.agents[agent].is_durable_on(subject)

    def requests(self, needs: Iterable[str]) -> list[str]:
        """The subjects that are served by those of `needs` that are asked on the bus."""
        return [subject for name in needs if name in self.agents for subject in self.agents[name].served]

    @cached_property
    def inputs_of(self) -> dict[str, tuple[str, ...]]:
        """For each agent, the subjects of the contract that reach it."""
        return {
            name: tuple(subject for subject in self.subjects if any(handler.hears(subject) for handler in handlers))
            for name, handlers in self.handlers_of.items()
        }

    @cached_property
    def needs_of(self) -> dict[str, tuple[str, ...]]:
        """For each agent, those that it calls."""
        found: dict[str, dict[str, None]] = {name: dict.fromkeys(self._open_ports[name]) for name in self.agents}
        for handler in (*self.handlers, *self.servers):
            found[handler.agent] |= dict.fromkeys(handler.needs)
        return {name: tuple(needs) for name, needs in found.items()}

    @cached_property
    def needed(self) -> tuple[str, ...]:
        """The agents and stubs that any agent calls."""
        return tuple(dict.fromkeys(name for names in self.needs_of.values() for name in names))

    @cached_property
    def sinks(self) -> dict[tuple[str, str], str]:
        """Each agent and subject of which only the deliveries can be checked, with the type of the handler.

        Where two handlers of an agent hear a subject, it may have one subscription or two, so no count is right.
        """
        found: dict[tuple[str, str], str] = {}
        for subject, handlers in self.listeners.items():
            if subject in self._only_dead:
                continue
            hearing = Counter(handler.agent for handler in handlers)
            once = [h for h in handlers if hearing[h.agent] == 1 and not self.may_retry(h)]
            found |= {(h.agent, subject): h.type for h in once if not h.has_effect}
        return found

    def count_at_sinks(self, deliveries: Iterable[tuple[str, str]]) -> Counter[str]:
        """Each delivery is an agent and a subject."""
        return Counter(self.sinks[delivery] for delivery in deliveries if delivery in self.sinks)

    @cached_property
    def never_stored(self) -> set[str]:
        """The types of agents that have a stand-in and no program at all."""
        agents = self.agents.items()
        return self.types_stored_by(
            name for name, a in agents if a.stand_in and not (a.python or a.command or a.service)
        )

    @cached_property
    def split_joins(self) -> tuple[str, ...]:
        """Agents that have to remember inputs, in a queue group whose instances each remember their own."""
        return tuple(
            name
            for name, agent in self.agents.items()
            if agent.queue and not agent.shared_state and any(h.remembers for h in self.handlers_of[name])
        )

    def types_stored_by(self, agents: Iterable[str]) -> set[str]:
        return {handler.type for name in agents for handler in self.handlers_of[name] if handler.stores}

    def may_send(self, handler: Handler, channel: str) -> bool:
        """As its output, as a request, or as a call of a stub."""
        if is_direct(channel):
            return channel in map(call_channel, handler.needs)
        is_output = channel in handler.produces or channel in handler.keys.on_error
        return is_output or subjects.any_covers(self.requests(handler.needs), channel)

    def followers(self, handler: Handler) -> tuple[Handler, ...]:
        """Those that hear what it publishes, and those that serve what it asks, at first hand or not."""
        if handler not in self._followers:
            hearing = [
                other for subject in (*handler.produces, *handler.keys.on_error) for other in self.listeners[subject]
            ]
            serving = [server for server in self.servers_behind(handler) if server in self.handlers]
            self._followers[handler] = tuple(dict.fromkeys([*hearing, *serving]))
        return self._followers[handler]

    def servers_behind(self, handler: Handler) -> list[Handler]:
        """Those that it asks, and those that they ask in turn."""
        found = self.asked_by(handler)
        for server in found:
            found.extend(other for other in self.asked_by(server) if other not in found)
        return found

    def downstream(self, handler: Handler) -> set[Handler]:
        """Every handler that this one's output leads to."""
        reached: set[Handler] = set()
        waiting = [handler]
        while waiting:
            fresh = set(self.followers(waiting.pop())) - reached
            reached |= fresh
            waiting.extend(fresh)
        return reached

    @cached_property
    def joins_of_sources(self) -> frozenset[Handler]:
        """The `all` and `after` handlers whose inputs share no source. Each signal completes them, not an origin."""
        joins = [h for h in self.handlers if (h.trigger == "all" or h.keys.after) and h.consumes]
        reach = {source: {source, *self.downstream(source)} for source in self.sources} if joins else {}

        def sources_of(entry: str, join: Handler) -> set[str]:
            own = {join.agent} if entry in self.signal_subjects else set()
            return own | {source.agent for source in reach if any(entry in h.produces for h in reach[source])}

        def shares_none(join: Handler) -> bool:
            heard = [channel for channel in self.listeners if join.hears(channel) and channel not in self._only_dead]
            each = [sources_of(entry, join) for entry in (heard if join.keys.after else join.consumes)]
            return bool(each) and not set.intersection(*each)

        return frozenset(filter(shares_none, joins))


_compiled: WeakKeyDictionary[Contract, Flow] = WeakKeyDictionary()


def flow_of(contract: Contract) -> Flow:
    """Compiled once for each contract, so that handlers can be compared by identity."""
    if (flow := _compiled.get(contract)) is None:
        flow = _compiled[contract] = Flow(contract)
    return flow
