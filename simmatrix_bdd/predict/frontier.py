"""The frontier: the few cases, derived from the graph, in which each kind of trouble shows on its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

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
    for probe in (*_candidates(contract), *_off_the_usual_way(contract)):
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
    if not contract.signals or not (has_links or any(handler.keys.otherwise for handler in flow.handlers)):
        return
    taken = {part for probe in probes for part in predict(contract, probe.case)[-1].taken}
    for signal in contract.signals:
        healthy = predict(contract, CaseBuilder(contract).then(SendSignal(signal)).build())[-1]
        for name in (name for name in contract.fallible if has_links or name in flow.needed):
            kind = "signal-stub" if name in contract.stubs else "signal-down"
            probe = Probe(kind, name, CaseBuilder(contract).take_down([name]).then(SendSignal(signal)))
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


def _candidates(contract: Contract) -> Iterator[Probe]:
    flow = flow_of(contract)

    def new() -> CaseBuilder:
        return CaseBuilder(contract)

    fallible = [name for name, agent in contract.agents.items() if agent.can_fail]
    yield Probe("healthy", "", new().then(SIGNAL))
    for name in contract.signals:
        yield Probe("signal", name, new().then(SendSignal(name)))
    for name in fallible:
        correlating = flow.correlator and flow.correlator.agent == name
        yield Probe("correlator-down" if correlating else "one-down", name, new().take_down([name]).then(SIGNAL))
    for name, stub in contract.stubs.items():
        for mode in STUB_MODES[1:] if stub.can_fail else ():
            yield Probe("stub", name, new().set_stub(name, mode).then(SIGNAL))
    for group, members in contract.groups.items():
        if down := [name for name in members if name in fallible]:
            yield Probe("group-down", group, new().take_down(down).then(SIGNAL))
    for handler in flow.handlers:
        inputs = {other.agent for other in flow.handlers if handler in flow.followers(other)} - {handler.agent}
        if handler.trigger == "any" and inputs and inputs <= set(fallible):
            down = [name for name in fallible if name in inputs]
            yield Probe("inputs-down", handler.agent, new().take_down(down).then(SIGNAL))
    for name, agent in contract.agents.items():
        for count in agent.instances[1:]:
            yield Probe("together", name, new().run(name, count).then(SIGNAL))
        for count in agent.instances[1:] if contract.topology else ():
            hosts = max((k for k in range(2, _MOST_HOSTS + 1) if count % k == 0), default=count)
            yield Probe("spread", name, new().run(name, count // hosts, hosts).then(SIGNAL))
        if agent.queue and agent.can_fail and (count := min((n for n in agent.instances if n > 1), default=0)):
            yield Probe("one-killed", name, new().run(name, count).then(Kill(f"{name}-1"), SIGNAL))
    if contract.topology and len(contract.agents) > 1:
        yield Probe("host-each", "", new().place(HOST_EACH).then(SIGNAL))
        for name in fallible:
            yield Probe("cut", name, new().place(HOST_EACH).then(Cut(name), SIGNAL, Reconnect(name), SIGNAL))
    awaited = {name for h in flow.handlers if h.keys.retries for name in h.needs if name in contract.stubs}
    for name in (each for each in contract.fallible if each in fallible or each in awaited):
        yield Probe("restart", name, new().then(SIGNAL, Stop(name), SIGNAL, Start(name), SIGNAL))
    for entry in contract.exceptions:
        yield Probe("exception", "", new().take_down(entry.down).then(SendSignal(entry.signal or "")))


def signals_giving_work(contract: Contract) -> dict[str, list[str]]:
    """For each agent and stub, the first signal to reach each handler that it has or serves. The usual one is ""."""
    found: dict[str, list[str]] = {name: [] for name in (*contract.agents, *contract.stubs)}
    reached: set[Handler] = set()
    for signal in ("", *contract.signals):
        taken = predict(contract, CaseBuilder(contract).then(SendSignal(signal)).build())[-1].taken
        new = {part for part in taken if isinstance(part, Handler)} - reached
        for name in {name for handler in new for name in (handler.agent, *handler.needs)}:
            found[name].append(signal)
        reached |= new
    return found


def further_signals(contract: Contract) -> list[tuple[str, str]]:
    """Each agent and stub, with each named signal that gives it work which the usual signal does not."""
    if not contract.signals:
        return []
    return [(name, signal) for name, signals in signals_giving_work(contract).items() for signal in signals if signal]


def reached_only_by_name(contract: Contract) -> set[str]:
    """The agents and stubs that only a named signal gives any work."""
    if not contract.signals:
        return set()
    return {name for name, signals in signals_giving_work(contract).items() if signals and "" not in signals}


def _off_the_usual_way(contract: Contract) -> Iterator[Probe]:
    """Trouble once more, with a signal under which a defect of that agent can show."""

    def new() -> CaseBuilder:
        return CaseBuilder(contract)

    for name, signal_name in further_signals(contract):
        signal, can_fail = SendSignal(signal_name), name in contract.fallible
        if name in contract.stubs:
            for mode in STUB_MODES[1:] if can_fail else ():
                yield Probe("signal-stub", name, new().set_stub(name, mode).then(signal))
            continue
        for count in contract.agents[name].instances[1:]:
            yield Probe("signal-together", name, new().run(name, count).then(signal))
        if can_fail:
            yield Probe("signal-down", name, new().take_down([name]).then(signal))
            yield Probe("signal-restart", name, new().then(signal, Stop(name), signal, Start(name), signal))
        if can_fail and contract.topology and len(contract.agents) > 1:
            yield Probe("signal-cut", name, new().place(HOST_EACH).then(Cut(name), signal, Reconnect(name), signal))
