"""The frontier: the few cases, derived from the graph, in which each kind of trouble shows on its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from ..contract import Contract
from ..contract.keys.stubs import STUB_MODES
from ..scenario.case import Case, CaseBuilder
from ..scenario.events import SIGNAL, Cut, Kill, Reconnect, SendSignal, Start, Stop
from ..scenario.placement import HOST_EACH
from .flow import flow_of
from .handler import Handler
from .oracle import is_left_to_chance, predict

_MOST_HOSTS = 8


@dataclass(frozen=True)
class Probe:
    """A case, why it is of interest, and the words in which it was arranged."""

    kind: str
    about: str
    arranged: CaseBuilder

    @property
    def case(self) -> Case:
        return self.arranged.build()


def frontier(contract: Contract) -> list[Case]:
    """The cases tagged `@ci`."""
    return [probe.case for probe in frontier_probes(contract)]


def frontier_probes(contract: Contract) -> list[Probe]:
    chosen: dict[str, Probe] = {}
    for probe in (*_with_the_usual_signal(contract), *_with_named_signals(contract)):
        case = probe.case
        if case.id not in chosen and not is_left_to_chance(contract, case):
            chosen[case.id] = probe
    plain = list(chosen.values())
    for probe in (*_further_branches(contract, plain), *_second_rounds(contract, plain)):
        chosen.setdefault(probe.case.id, probe)
    return list(chosen.values())


def _further_branches(contract: Contract, probes: list[Probe]) -> Iterator[Probe]:
    """What only a named signal brings about, and only while something is down: an `otherwise`, or parted links."""
    flow = flow_of(contract)
    has_links = bool(flow.correlator and flow.correlator.keys.links)
    if not contract.opening_signals or not (has_links or any(handler.keys.otherwise for handler in flow.handlers)):
        return
    taken = {part for probe in probes for part in predict(contract, probe.case)[-1].taken}
    for signal in contract.opening_signals:
        healthy = predict(contract, CaseBuilder(contract).then(SendSignal(signal)).build())[-1]
        for name in (name for name in contract.fallible if has_links or name in flow.needed):
            probe = _Troubles(contract, SendSignal(signal)).down(
                "stub" if name in contract.stubs else "down", name, [name]
            )
            outcome = predict(contract, probe.case)[-1]
            if not outcome.chance and (outcome.taken - taken or outcome.entities > healthy.entities > 0):
                taken |= outcome.taken
                yield probe


def _second_rounds(contract: Contract, probes: list[Probe]) -> Iterator[Probe]:
    """A `limit` is for each origin. So the first case that reaches its handler is tried with a second signal too."""
    untried = {handler for handler in flow_of(contract).handlers if handler.keys.limit}
    for probe in probes:
        if not untried:
            return
        timeline, arranged = probe.case.timeline, probe.arranged
        if len(timeline) > 1 or not (reached := untried & predict(contract, probe.case)[-1].taken):
            continue
        twice = Probe("twice", "", replace(arranged, timeline=[*timeline, *timeline]))
        if not is_left_to_chance(contract, twice.case):
            untried -= reached
            yield twice


def _with_the_usual_signal(contract: Contract) -> Iterator[Probe]:
    flow = flow_of(contract)
    fallible = [name for name, agent in contract.agents.items() if agent.can_fail]
    usual = _Troubles(contract, SIGNAL)
    yield usual.probe("healthy", "", CaseBuilder(contract))
    for name in contract.opening_signals:
        yield Probe("signal", name, CaseBuilder(contract).then(SendSignal(name)))
    for name in fallible:
        is_correlator = flow.correlator and flow.correlator.agent == name
        yield usual.down("correlator-down" if is_correlator else "one-down", name, [name])
    for name in contract.stubs:
        yield from usual.stub_modes(name)
    for group, members in contract.groups.items():
        if down := [name for name in members if name in fallible]:
            yield usual.down("group-down", group, down)
    for handler in flow.handlers:
        inputs = {other.agent for other in flow.handlers if handler in flow.followers(other)} - {handler.agent}
        if handler.trigger == "any" and inputs and inputs <= set(fallible):
            yield usual.down("inputs-down", handler.agent, [name for name in fallible if name in inputs])
    for name, agent in contract.agents.items():
        yield from usual.side_by_side(name)
        for count in agent.instances[1:] if contract.topology else ():
            hosts = max((k for k in range(2, _MOST_HOSTS + 1) if count % k == 0), default=count)
            yield usual.probe("spread", name, CaseBuilder(contract).run(name, count // hosts, hosts))
        if agent.queue and agent.can_fail and (count := min((n for n in agent.instances if n > 1), default=0)):
            yield usual.probe("one-killed", name, CaseBuilder(contract).run(name, count).then(Kill(f"{name}-1")))
    if usual.has_hosts:
        yield usual.probe("host-each", "", CaseBuilder(contract).place(HOST_EACH))
        yield from map(usual.cut_off, fallible)
    awaited = {name for h in flow.handlers if h.keys.retries for name in h.needs if name in contract.stubs}
    yield from (usual.restart(name) for name in contract.fallible if name in fallible or name in awaited)
    for entry in contract.exceptions:
        yield Probe("exception", "", CaseBuilder(contract).take_down(entry.down).then(SendSignal(entry.signal or "")))


def _with_named_signals(contract: Contract) -> Iterator[Probe]:
    """The troubles of one agent or stub once more, with a signal under which a defect of it can show."""
    for name, signal in further_signals(contract):
        named = _Troubles(contract, SendSignal(signal))
        if name in contract.stubs:
            yield from named.stub_modes(name)
            continue
        yield from named.side_by_side(name)
        if name in contract.fallible:
            yield named.down("down", name, [name])
            yield named.restart(name)
            if named.has_hosts:
                yield named.cut_off(name)


@dataclass(frozen=True)
class _Troubles:
    """The probes that end with one signal, be it the usual or a named one."""

    contract: Contract
    signal: SendSignal

    @property
    def has_hosts(self) -> bool:
        return self.contract.topology and len(self.contract.agents) > 1

    def probe(self, kind: str, about: str, arranged: CaseBuilder) -> Probe:
        return Probe(f"signal-{kind}" if self.signal.name else kind, about, arranged.then(self.signal))

    def down(self, kind: str, about: str, names: list[str]) -> Probe:
        return self.probe(kind, about, CaseBuilder(self.contract).take_down(names))

    def stub_modes(self, name: str) -> Iterator[Probe]:
        for mode in STUB_MODES[1:] if self.contract.stubs[name].can_fail else ():
            yield self.probe("stub", name, CaseBuilder(self.contract).set_stub(name, mode))

    def side_by_side(self, name: str) -> Iterator[Probe]:
        for count in self.contract.agents[name].instances[1:]:
            yield self.probe("together", name, CaseBuilder(self.contract).run(name, count))

    def restart(self, name: str) -> Probe:
        earlier = self.signal, Stop(name), self.signal, Start(name)
        return self.probe("restart", name, CaseBuilder(self.contract).then(*earlier))

    def cut_off(self, name: str) -> Probe:
        apart = CaseBuilder(self.contract).place(HOST_EACH)
        return self.probe("cut", name, apart.then(Cut(name), self.signal, Reconnect(name)))


@lru_cache(maxsize=8)
def signals_giving_work(contract: Contract) -> dict[str, list[str]]:
    """For each agent and stub, the first signal to reach each handler that it has or serves. The usual one is ""."""
    found: dict[str, list[str]] = {name: [] for name in (*contract.agents, *contract.stubs)}
    reached: set[Handler] = set()
    for signal in ("", *contract.opening_signals):
        taken = predict(contract, CaseBuilder(contract).then(SendSignal(signal)).build())[-1].taken
        new = {part for part in taken if isinstance(part, Handler)} - reached
        for name in {name for handler in new for name in (handler.agent, *handler.needs)}:
            found[name].append(signal)
        reached |= new
    return found


def further_signals(contract: Contract) -> list[tuple[str, str]]:
    """Each agent and stub, with each named signal that gives it work which the usual signal does not."""
    if not contract.opening_signals:
        return []
    return [(name, signal) for name, signals in signals_giving_work(contract).items() for signal in signals if signal]


def reached_only_by_name(contract: Contract) -> set[str]:
    """The agents and stubs that only a named signal gives any work."""
    if not contract.opening_signals:
        return set()
    return {name for name, signals in signals_giving_work(contract).items() if signals and "" not in signals}
