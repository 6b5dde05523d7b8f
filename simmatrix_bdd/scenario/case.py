"""A case: who is down, where every instance runs, and what happens in which order."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from ..contract import Contract, did_you_mean, limits
from ..contract.keys.stubs import StubMode
from ..errors import CannotTell
from .events import SIGNAL, Event, Start
from .placement import HOST_EACH, ONE_HOST, Hosts, hosts_text

StubModes = tuple[tuple[str, StubMode], ...]


@lru_cache(maxsize=1024)
def agent_of(instance: str) -> str:
    return instance.rpartition("-")[0]


@dataclass(frozen=True)
class Case:
    down: tuple[str, ...]
    placement: tuple[tuple[str, tuple[int, ...]], ...]
    """For each agent that runs at some point, the host of each of its instances."""
    timeline: tuple[Event, ...] = (SIGNAL,)
    stubs: StubModes = ()
    """The stubs that are not up at the start."""
    previous: tuple[str, ...] | None = None
    """The agents that start at the previous version. `None` where versions play no part."""

    @property
    def involves_the_previous(self) -> bool:
        return bool(self.previous) or any(event.changes_versions for event in self.timeline)

    @cached_property
    def id(self) -> str:
        """Depends on the case alone: not on the order of the contract's agents, nor on how hosts are numbered."""
        numbers: dict[int, int] = {}
        placed = [
            (name, [numbers.setdefault(h, len(numbers)) for h in hosts]) for name, hosts in sorted(self.placement)
        ]
        events = [event.stored() for event in self.timeline]
        further: list[object] = [sorted(self.stubs)] if self.stubs else []
        further += [{"previous": sorted(self.previous)}] if self.previous else []
        return hashlib.sha256(json.dumps([sorted(self.down), placed, events, *further]).encode()).hexdigest()[:12]

    @cached_property
    def instances(self) -> dict[str, dict[str, int]]:
        """The host of each instance, by agent."""
        return {name: {f"{name}-{i}": host for i, host in enumerate(hosts, 1)} for name, hosts in self.placement}

    @cached_property
    def hosts(self) -> int:
        return max((host for _, hosts in self.placement for host in hosts), default=1)

    def describe(self) -> str:
        parts = [f"{', '.join(self.down)} down" if self.down else "all up"]
        if troubled := [f"{name} {mode}" for name, mode in self.stubs]:
            parts = [*parts, *troubled] if self.down else troubled
        residents = [[name for name, hosts in self.placement if host in hosts] for host in range(1, self.hosts + 1)]
        if any(len(set(hosts)) > 1 for _, hosts in self.placement):
            parts.append(f"{self.hosts} hosts")
        elif self.hosts == 1:
            parts.append(ONE_HOST)
        else:
            parts.append(HOST_EACH if self.hosts == len(self.placement) else f"hosts {hosts_text(residents)}")
        if counts := ", ".join(f"{name} x{len(hosts)}" for name, hosts in self.placement if len(hosts) > 1):
            parts.append(f"with {counts}" if parts[-1].startswith("hosts ") else counts)
        if self.previous:
            parts.append(f"{' and '.join(self.previous)} at the previous version")
        if self.timeline != (SIGNAL,):
            parts.append("then " + " > ".join(map(str, self.timeline)))
        return ", ".join(parts)


def known_agent(contract: Contract, name: str) -> str:
    if name not in contract.agents:
        raise CannotTell(f'unknown agent "{name}"; {did_you_mean(name, contract.agents)}')
    return name


def known_stub(contract: Contract, name: str) -> str:
    if name not in contract.stubs:
        raise CannotTell(f'unknown stub "{name}"; {did_you_mean(name, contract.stubs)}')
    return name


def require_previous(contract: Contract) -> None:
    if not contract.has_previous:
        raise CannotTell("the contract names no previous version; add previous: {git: origin/main}, for one")


@dataclass
class CaseBuilder:
    """Collects what Given steps say, in any order, and refuses what contradicts itself."""

    contract: Contract
    down: list[str] = field(default_factory=list)
    hosts: Hosts | None = None
    counts: dict[str, tuple[int, int]] = field(default_factory=dict)
    timeline: list[Event] = field(default_factory=list)
    stubs: dict[str, StubMode] = field(default_factory=dict)
    previous: list[str] = field(default_factory=list)

    def take_down(self, names: Sequence[str], group: str = "agents") -> "CaseBuilder":
        groups = {"agents": tuple(self.contract.agents)} | self.contract.groups
        if group not in groups:
            raise CannotTell(f'unknown group "{group}"; {did_you_mean(group, groups)}')
        for name in names:
            if name in self.contract.stubs and group == "agents":
                self.set_stub(name, "down")
            elif known_agent(self.contract, name) in groups[group]:
                self.down.append(name)
            else:
                raise CannotTell(f"{name} is not one of the {group}: {', '.join(groups[group])}")
        return self

    def set_stub(self, name: str, mode: StubMode) -> "CaseBuilder":
        if self.stubs.setdefault(known_stub(self.contract, name), mode) != mode:
            raise CannotTell(f"{name} is said to be both {self.stubs[name]} and {mode}")
        return self

    def run(self, name: str, each: int, hosts: int = 1) -> "CaseBuilder":
        """`each` instances on each of `hosts` hosts. No instance at all is another way to say down."""
        agent, total = self.contract.agents[known_agent(self.contract, name)], each * hosts
        if self.counts.setdefault(name, (each, hosts)) != (each, hosts):
            raise CannotTell(f"the instances of {name} are given twice")
        if total > limits.INSTANCES or hosts > limits.HOSTS:
            raise CannotTell(f"{name}: the limits are {limits.INSTANCES} instances and {limits.HOSTS} hosts")
        if total > 1 and any(handler.window for handler in agent.all_handlers):
            raise CannotTell(f"{name} is the correlator, which runs as one instance")
        if total > 1 and agent.durable and not agent.queue:
            raise CannotTell(f"several instances of the durable {name} need queue: true")
        return self if total else self.take_down([name])

    def place(self, hosts: Hosts) -> "CaseBuilder":
        if self.hosts is not None:
            raise CannotTell("the placement is given twice")
        if not isinstance(hosts, str):
            for name, times in Counter(name for names in hosts for name in names).items():
                if times > 1 and known_agent(self.contract, name):
                    raise CannotTell(f'{name} is placed {times} times; spread it with "on each of {times} hosts"')
                known_agent(self.contract, name)
        self.hosts = hosts
        return self

    def at_previous(self, names: Iterable[str]) -> "CaseBuilder":
        self.previous += [known_agent(self.contract, name) for name in names]
        return self

    def then(self, *events: Event) -> "CaseBuilder":
        self.timeline += events
        return self

    def build(self) -> Case:
        agents = self.contract.agents
        targets = [event.target for event in self.timeline if isinstance(event, Start)]
        started = {target if target in agents else agent_of(target) for target in targets}
        running = [name for name in agents if name not in self.down or name in started]
        for name, (each, spread) in self.counts.items():
            if each * spread and name not in running:
                raise CannotTell(f"{name} is down and never started, so it cannot run {each * spread} instances")
        groups = [[name] for name in running] if self.hosts == HOST_EACH else self.hosts or ()
        home = {} if isinstance(groups, str) else {name: i for i, names in enumerate(groups, 1) for name in names}
        placement = {}
        for name in running:
            each, spread = self.counts.get(name, (0, 1))
            hosts = range(1, spread + 1) if spread > 1 else [home.get(name, 1)]
            placement[name] = [host for host in hosts for _ in range(each or agents[name].instances[0])]
        number = {host: i for i, host in enumerate(sorted({h for hosts in placement.values() for h in hosts}), 1)}
        has_versions = self.previous or any(event.changes_versions for event in self.timeline)
        if has_versions:
            require_previous(self.contract)
        return Case(
            tuple(name for name in agents if name in self.down),
            tuple((name, tuple(number[host] for host in hosts)) for name, hosts in placement.items()),
            tuple(self.timeline),
            tuple((name, self.stubs[name]) for name in self.contract.stubs if self.stubs.get(name, "up") != "up"),
            tuple(name for name in agents if name in self.previous) if has_versions else None,
        )
