"""Which instances run, which hosts are cut off and how the stubs are, as a timeline unfolds."""

from collections import Counter

from ..contract import Contract, did_you_mean
from ..contract.keys.stubs import StubMode
from ..errors import CannotTell
from .case import Case, known_stub
from .events import Cut, Event, Kill, Reconnect, SendSignal, SetStub, Start, Stop


class FleetState:
    def __init__(self, contract: Contract, case: Case) -> None:
        self.contract = contract
        self.instances = {
            name: case.instances.get(name) or {f"{name}-{i + 1}": 1 for i in range(agent.instances[0])}
            for name, agent in contract.agents.items()
        }
        """The host of every instance that runs or could be started, by agent."""
        self.host = {instance: host for hosts in self.instances.values() for instance, host in hosts.items()}
        self.running = {i for name, hosts in self.instances.items() if name not in case.down for i in hosts}
        self.cut: set[int] = set()
        self.stubs: dict[str, StubMode] = {name: dict(case.stubs).get(name, "up") for name in contract.stubs}
        self.taker: str | None = None
        """The instance whose turn it was to take the latest signal, if that went straight to an agent that runs."""
        self._turns: Counter[str] = Counter()
        self._placed = {instance for hosts in case.instances.values() for instance in hosts}
        self._running_at_first, self._stubs_at_first = set(self.running), dict(self.stubs)

    @property
    def is_incomplete(self) -> bool:
        """An instance is stopped, a host is cut off or a stub has changed, beyond what the case began with."""
        return bool(self.cut or self._running_at_first - self.running or self.stubs != self._stubs_at_first)

    def named(self, target: str) -> list[str]:
        """The instances that an agent's or an instance's name stands for."""
        if target in self.instances:
            return list(self.instances[target])
        if target not in self.host:
            known = [*self.instances, *self.host]
            raise CannotTell(f'unknown agent or instance "{target}"; {did_you_mean(target, known)}')
        return [target]

    def up(self, target: str) -> list[str]:
        return [instance for instance in self.named(target) if instance in self.running]

    def host_of(self, target: str) -> int:
        hosts = {self.host[i] for i in self.named(target) if i in self._placed or i in self.running}
        if not hosts:
            raise CannotTell(f"{target} is down, so it has no host")
        if len(hosts) > 1:
            raise CannotTell(f"{target} runs on {len(hosts)} hosts; name one instance, such as {target}-1")
        return hosts.pop()

    def linked(self, one: int, other: int) -> bool:
        return one == other or not (one in self.cut or other in self.cut)

    def absent(self) -> frozenset[str]:
        """The agents of which no instance both runs and is on a connected host, and the stubs that do no work."""
        agents = [name for name in self.instances if all(self.host[i] in self.cut for i in self.up(name))]
        return frozenset([*agents, *(name for name in self.stubs if not self.stub_works(name))])

    def stub_works(self, name: str) -> bool:
        return self.stubs[name] in ("up", "slow")

    def apply(self, event: Event) -> list[str]:
        """Follow an event, and return the instances that it starts or ends. One that changes nothing is refused."""
        match event:
            case SetStub(name, mode):
                self._set_stub(name, mode)
            case Stop(name) | Kill(name) | Start(name) if name in self.stubs:
                self._set_stub(name, "up" if isinstance(event, Start) else "down")
            case Stop() | Kill() | Start():
                return self._start_or_end(event)
            case Cut() | Reconnect():
                self._relink(event)
            case SendSignal(name) if name and name not in self.contract.signals:
                raise CannotTell(f'unknown signal "{name}"; {did_you_mean(name, self.contract.signals)}')
            case SendSignal(name):
                self.taker = self._take_turn(self.contract.signal_named(name or None).agent)
        return []

    def _take_turn(self, agent: str | None) -> str | None:
        if not agent or not (up := self.up(agent)):
            return None
        self._turns[agent] += 1
        return up[(self._turns[agent] - 1) % len(up)]

    def _set_stub(self, name: str, mode: StubMode) -> None:
        if self.stubs[known_stub(self.contract, name)] == mode:
            raise CannotTell(f"{name} is already {mode}")
        self.stubs[name] = mode

    def _start_or_end(self, event: Stop | Kill | Start) -> list[str]:
        starting = isinstance(event, Start)
        changed = [instance for instance in self.named(event.target) if (instance in self.running) != starting]
        if not changed:
            raise CannotTell(f"cannot {event}: it is {'already' if starting else 'not'} running")
        self.running.symmetric_difference_update(changed)
        return changed

    def _relink(self, event: Cut | Reconnect) -> None:
        host = self.host_of(event.target)
        if (host in self.cut) == isinstance(event, Cut):
            raise CannotTell(f"the host of {event.target} is {'already' if host in self.cut else 'not'} cut off")
        if len({self.host[i] for i in self._placed}) < 2:
            raise CannotTell(f"{event.target} is on the only host; first say: Given the agents run on a host each")
        self.cut ^= {host}
