"""Predicts what the bus and the stores must show, from the contract and the case alone.

Messages are passed from handler to handler, instance by instance, as the brokers would pass them. Each carries
its origin (one signal as one source instance saw it), which is what `any`, `all`, `after`, `limit` and sensors
are about.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..contract import Contract, limits
from ..contract.keys.signal import Signal, is_direct
from ..errors import CannotTell
from ..scenario.case import Case, agent_of
from ..scenario.events import Cut, Event, SendSignal, Start
from ..scenario.journey import JourneySignal
from ..scenario.state import FleetState
from .flow import Handler, flow_of, reaches
from .links import linked_groups
from .outcome import Entity, Outcome
from .plans import Emission
from .responders import Responders

__all__ = ["Oracle", "Outcome", "is_left_to_chance", "may_be_chance", "predict"]

_EVERY_HOST = 0


class _Sent(NamedTuple):
    subject: str
    type: str
    fuses_as: str
    host: int
    signal: int
    name: str
    """Of the signal."""
    sensor: str


class Oracle:
    def __init__(self, contract: Contract, case: Case) -> None:
        self.contract, self.flow = contract, flow_of(contract)
        self.state = FleetState(contract, case)
        self.total = Outcome()
        self._responders = Responders(self.flow, self.state)
        self._signals = 0
        # Otherwise `lacked` only costs time.
        self._judges_values = bool(contract.promises.when_healthy or contract.expect or not contract.has_flow)
        self._has_consumer = {name for name, a in contract.agents.items() if a.durable and name not in case.down}
        self._backlog: dict[str, list[tuple[Handler, _Sent]]] = defaultdict(list)
        self._heard: dict[str, dict[tuple[Handler, int, str], Counter[str]]] = defaultdict(dict)
        self._now = Outcome()
        self._bus: deque[_Sent] = deque()
        self._window: list[_Sent] = []
        self._kept: list[tuple[Handler, str, _Sent]] = []
        """The inputs that actors may try again, once all that they need is back."""

    def apply(self, event: Event) -> Outcome:
        """Follow one event, and return what it adds."""
        self._now = Outcome()
        changed = self.state.apply(event)
        if self._judges_values:
            self._now.lacked = bool(self.state.cut or self.state.absent() - self.flow.bystanders)
        if isinstance(event, SendSignal):
            self._now.signals = (event.name,)
            if isinstance(event, JourneySignal) or self.contract.earlier_of[event.name]:
                self._signals += 1
                self._now.chance = "nothing is predicted along a journey" if self.contract.has_flow else None
            else:
                self._send(event.name)
        elif isinstance(event, Cut) and self.contract.bus.jetstream:
            self._now.chance = "a cut in a JetStream fleet parts agents from their streams"
        elif changed:
            self._start_or_end(changed, isinstance(event, Start))
        self._try_again()
        self._pass_on()
        self._fuse()
        self._pass_on()
        self.total += self._now
        return self._now

    def _send(self, name: str) -> None:
        self._signals += 1
        signal = self.contract.signal_named(name or None)
        sent = _Sent(signal.channel, "signal", "signal", _EVERY_HOST, self._signals, name, "")
        self._bus.append(sent)
        self._now.accepted = self._is_accepted(signal, name) if signal.is_answered else None
        self._now.status = signal.status if self._now.accepted else None
        for server in self._servers(signal):
            for actor, host in self._actors(server.agent, self.state.up(server.agent)):
                if self.flow.plan(server, name).acts:
                    self._act(server, host, sent._replace(sensor=actor), (server,))
        self._find_exception(name)

    def _find_exception(self, name: str) -> None:
        entries = [entry for entry in self.contract.exceptions if (entry.signal or "") == name]
        if not self.contract.has_flow or not (entries or self.total.exception):
            return
        absent = self.state.absent()
        self._now.exception = next((entry for entry in entries if set(entry.down) == absent), None)
        cut_off = [agent for agent in self.contract.agents if agent in absent and self.state.up(agent)]
        missed = {need for agent in cut_off for need in self.flow.needs_of[agent] if need in self.contract.agents}
        if not self._now.exception and any(set(entry.down) < absent for entry in entries):
            self._now.chance = "more is down than an exception of the contract says, so it may apply or not"
        elif any(missed.intersection(entry.down) for entry in entries):
            self._now.chance = "an agent is cut off from one whose absence is an exception of the contract"
        if self._signals > 1 and (self._now.exception or self.total.exception):
            self._now.chance = "one of several signals falls under an exception of the contract"

    def _servers(self, signal: Signal) -> list[Handler]:
        return [s for s in self.flow.servers if signal.request and s.serves and reaches(signal.channel, s.serves)]

    def _is_accepted(self, signal: Signal, name: str) -> bool | None:
        """`None` where the contract does not say: an agent that cannot do its work may take the signal or refuse it."""
        state = self.state
        if not self.contract.has_flow:  # later ones may rightly find the stock gone
            is_open = name and ((self.contract.signals[name].dropped_by and not signal.status) or signal.may_refuse)
            return True if self._signals == 1 and not self._now.lacked and not is_open else None
        handlers = self._servers(signal) or self.flow.listeners[signal.channel]
        if not any(state.up(handler.agent) for handler in handlers):
            return False
        if not all(state.up(handler.agent) for handler in handlers):
            return None
        at_work = [handler for handler in handlers if self.flow.plan(handler, name).acts]
        if {handler.agent for handler in at_work} != {handler.agent for handler in handlers}:
            return True if name and self.contract.signals[name].status else None
        for handler in at_work:
            hosts = [state.host[instance] for instance in ([state.taker] if state.taker else state.up(handler.agent))]
            if not all(self._responders.are_met(handler, host, name, (handler,)) for host in hosts):
                return None
        return True

    def _start_or_end(self, instances: list[str], starting: bool) -> None:
        name = agent_of(instances[0])
        if not starting:
            remembers = self.state.up(name) or self.contract.agents[name].shared_state
            for actor in instances if remembers else (*instances, name):
                self._heard.pop(actor, None)
            self._lose_kept(name, instances)
        elif self.contract.agents[name].durable:
            self._has_consumer.add(name)
            for handler, sent in self._backlog.pop(name, ()):
                self._offer(handler, sent)

    def _lose_kept(self, name: str, ended: list[str]) -> None:
        agent = self.contract.agents[name]
        in_memory = [kept for kept in self._kept if not agent.is_durable_on(kept[2].subject)]
        if self.state.up(name) and any(actor == name for _, actor, _ in in_memory):
            self._now.chance = f"any instance of {name} may have kept the input"
        self._kept = [kept for kept in self._kept if kept[1] not in (name, *ended) or kept not in in_memory]

    def _try_again(self) -> None:
        kept, self._kept = self._kept, []
        for handler, actor, sent in kept:
            actors = self._actors(handler.agent, self.state.up(actor))
            if not actors or not self._responders.are_met(handler, actors[0][1], sent.name):
                self._kept.append((handler, actor, sent))
                self._now.stranded.add(handler.agent)
                for _, host in actors:
                    self._doubt_attempts(handler, host, sent)
            elif handler.keys.retries:
                self._act(handler, actors[0][1], sent)
            else:
                self._now.chance = f"the durable {handler.agent} may try again or give up; say which, with `retries`"

    def _doubt_attempts(self, handler: Handler, host: int, sent: _Sent) -> None:
        """Nothing says how often it tries, so an attempt must leave no trace."""
        if not handler.keys.retries:
            return
        calls = self._responders.most_calls(handler, host, sent.name, ())
        repeated = [name for name in calls if self.contract.stubs[name].is_counted]
        if repeated or self._responders.first_effect(handler, host, sent.name):
            self._now.chance = f"each attempt of {handler.agent} may have an effect on what else it needs"

    def _pass_on(self) -> None:
        while self._bus:
            sent = self._bus.popleft()
            for handler in self.flow.listeners[sent.subject]:
                self._offer(handler, sent)

    def _actors(self, name: str, up: list[str]) -> list[tuple[str, int]]:
        """Who acts, and on which host: each of these instances, or their queue group as one."""
        state = self.state
        if not self.contract.agents[name].queue:
            return [(instance, state.host[instance]) for instance in up]
        if not all(state.linked(state.host[up[0]], state.host[instance]) for instance in up):
            self._now.chance = f"the cut runs through the queue group of {name}"
        return [(name, state.host[instance]) for instance in up[:1]]

    def _offer(self, handler: Handler, sent: _Sent) -> None:
        state, name = self.state, handler.agent
        up = state.up(name)
        if is_direct(sent.subject):
            up = [state.taker] if state.taker else []
        elif not up and name in self._has_consumer and self.contract.agents[name].is_durable_on(sent.subject):
            self._backlog[name].append((handler, sent))
        for actor, host in self._actors(name, up):
            if sent.host == _EVERY_HOST:
                self._receive(handler, actor, host, sent._replace(sensor=actor))
            elif state.linked(sent.host, host):
                self._receive(handler, actor, host, sent)

    def _receive(self, handler: Handler, actor: str, host: int, sent: _Sent) -> None:
        if (handler.agent, sent.subject) in self.flow.sinks:
            self._now.delivered[handler.type] += 1
        if not self.flow.plan(handler, sent.name).acts:
            return
        if handler.window:
            self._window.append(sent)
        elif not handler.remembers or self._triggers(handler, actor, sent):
            is_done = self._act(handler, host, sent)
            if not is_done and self.flow.may_retry(handler):
                self._kept.append((handler, actor, sent))
                self._doubt_attempts(handler, host, sent)

    def _triggers(self, handler: Handler, actor: str, sent: _Sent) -> bool:
        """Whether a handler that remembers the inputs of an origin triggers at this one."""
        sensor = "" if handler in self.flow.joins_of_sources else sent.sensor
        heard = self._heard[actor].setdefault((handler, sent.signal, sensor), Counter())
        before, plan = len(heard), self.flow.plan(handler, sent.name)
        heard.update(entry for entry in handler.consumes if reaches(sent.subject, entry))
        if plan.limit is not None:
            triggers, needs_them_all = heard.total() <= plan.limit, heard.total() > plan.limit > 0
        elif plan.after is not None:
            triggers, needs_them_all = heard.total() == plan.after, bool(before) and heard.total() >= plan.after > 0
        else:
            wanted = len(handler.consumes) if handler.trigger == "all" else 1
            triggers, needs_them_all = before < wanted <= len(heard), bool(before) and len(heard) >= wanted
        name = handler.agent
        shows = handler.has_effect or handler.needs
        if needs_them_all and shows and name in self.flow.split_joins and len(self.state.up(name)) > 1:
            self._now.chance = f"the inputs of one origin may reach different instances of {name}"
        return triggers

    def _act(self, handler: Handler, host: int, cause: _Sent, asking: tuple[Handler, ...] = ()) -> bool:
        """One triggering. `asking` are the servers that wait for its answer."""
        now, plan = self._now, self.flow.plan(handler, cause.name)
        now.taken.add(handler)
        if handler.needs and not self._ask(handler, host, cause, asking):
            self._strand(handler)
            self._publish(plan.fallback, host, cause)
            return False
        if plan.stores:
            now.stored[handler.type] += plan.stores
        self._publish(plan.usual, host, cause)
        return True

    def _ask(self, handler: Handler, host: int, cause: _Sent, asking: tuple[Handler, ...]) -> bool:
        """Whether all that it needs answers. If not, the order in which it asks decides what the others have done."""
        responders = self._responders
        is_met = responders.are_met(handler, host, cause.name, asking)
        if not is_met and len(handler.keys.needs) > 1:
            self._now.possible_calls += responders.most_calls(handler, host, cause.name, asking)
            if shown := responders.first_effect(handler, host, cause.name):
                self._now.chance = (
                    f"{handler.agent} may ask {shown.agent} before it misses something else that it needs"
                )
            self._now.stranded.update(server.agent for server in self.flow.servers_behind(handler))
            return False
        self._now.calls += responders.own_calls(handler)
        for server, theirs in responders.reached(handler, host, cause.name, asking):
            self._act(server, theirs, cause, (*asking, server))
        return is_met

    def _strand(self, handler: Handler) -> None:
        self._now.stranded.add(handler.agent)
        for channel in handler.keys.on_error:
            readers = [h for h in self.flow.listeners[channel] if self.state.up(h.agent)]
            readers = [h for h in readers if h.has_effect or h.needs or (h.agent, channel) in self.flow.sinks]
            if readers and self.flow.is_dead_letter(handler.agent, channel):
                self._now.chance = f"{handler.agent} may send {readers[0].agent} a dead letter, or may not"

    def _publish(self, emissions: Iterable[Emission], host: int, cause: _Sent) -> None:
        now = self._now
        for product, times, fuses_as in emissions:
            now.taken.add(product)
            now.published[product.type] += times
            now.subjects[product.subject] += times
            sent = _Sent(product.subject, product.type, fuses_as, host, cause.signal, cause.name, cause.sensor)
            self._bus.extend([sent] * times)
        if now.subjects.total() > limits.MESSAGES:
            most = now.published.most_common(1)[0][0]
            raise CannotTell(
                f"one event leads to more than the limit of {limits.MESSAGES:,} messages, most of them {most}; "
                "does a handler lack `trigger: any` or `all`, or an agent `queue: true`?"
            )

    def _fuse(self) -> None:
        arrived, self._window, correlator = self._window, [], self.flow.correlator
        if not arrived or correlator is None:
            return
        host = self.state.host[self.state.up(correlator.agent)[0]]
        for names in linked_groups([piece.fuses_as for piece in arrived], correlator.keys.links):
            pieces = [piece for piece in arrived if piece.fuses_as in names]
            if self._act(correlator, host, pieces[0]._replace(sensor="")):
                self._now.entities += 1
                self._now.made += (Entity(Counter(p.type for p in pieces), len({p.sensor for p in pieces})),)
                self._now.chance = next(self._doubts_about(pieces), self._now.chance)

    def _doubts_about(self, pieces: list[_Sent]) -> Iterator[str]:
        """A backlog brings several signals into one window."""
        for sensor, signals in Counter(sensor for sensor, _ in {(p.sensor, p.signal) for p in pieces}).items():
            if signals > 1 and len(self.state.instances.get(sensor, ())) > 1:
                yield f"any instance of {sensor} may have taken each of the fused signals"
        if self.flow.has_branches and len({piece.name for piece in pieces}) > 1:
            yield "what follows an entity may take the branch of any of the fused signals"


def predict(contract: Contract, case: Case) -> list[Outcome]:
    """The running total after each event of the case's timeline."""
    oracle = Oracle(contract, case)
    return [oracle.total for event in case.timeline if oracle.apply(event)]


def may_be_chance(contract: Contract) -> bool:
    """Of generated cases. None of them cuts through a queue group, so most fleets need no prediction for this."""
    flow = flow_of(contract)
    return bool(contract.bus.jetstream or contract.exceptions or flow.split_joins or flow.has_doubtful_needs)


def is_left_to_chance(contract: Contract, case: Case) -> bool:
    return may_be_chance(contract) and bool(predict(contract, case)[-1].chance)
