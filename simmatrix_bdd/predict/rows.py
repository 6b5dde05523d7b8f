"""The matrix: every way to take agents down, split the rest over hosts, and choose their instance counts.

With u agents up there are Bell(u) splits, so the count is the sum over all up-sets U of
Bell(|U|) times the product of their numbers of instance counts, for each kind of signal and each mix of stub modes.
Any row can be computed from its index, so nothing is enumerated to count, shard or resume.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import overload

from ..contract import Contract
from ..contract.keys.stubs import STUB_MODES
from ..scenario.case import Case, StubModes
from ..scenario.events import SendSignal
from ..scenario.placement import HOST_EACH, ONE_HOST, Hosts


@dataclass(frozen=True)
class Row:
    down: tuple[str, ...]
    hosts: tuple[tuple[str, ...], ...]
    """The agents that are up, host by host."""
    instances: tuple[tuple[str, int], ...]
    """The instance count of each agent that is up, in the contract's order."""
    signal: str = ""
    """The name of the signal; empty for the usual one."""
    stubs: StubModes = ()
    """The stubs that are not up."""

    @property
    def case(self) -> Case:
        home = {name: host for host, names in enumerate(self.hosts, 1) for name in names}
        placement = tuple((name, (home[name],) * count) for name, count in self.instances)
        return Case(self.down, placement, (SendSignal(self.signal),), self.stubs)

    @property
    def layout(self) -> Hosts:
        """The hosts as a step says them."""
        if len(self.hosts) <= 1:
            return ONE_HOST
        return HOST_EACH if len(self.hosts) == len(self.instances) else self.hosts

    def __str__(self) -> str:
        return self.case.describe()


def row_of(case: Case) -> Row | None:
    """The row that is exactly this case, unless it has a finer placement or a longer timeline."""
    signal = case.timeline[0] if len(case.timeline) == 1 else None
    if not isinstance(signal, SendSignal) or any(len(set(hosts)) > 1 for _, hosts in case.placement):
        return None
    residents: dict[int, list[str]] = {}
    for name, hosts in case.placement:
        residents.setdefault(hosts[0], []).append(name)
    counts = tuple((name, len(hosts)) for name, hosts in case.placement)
    return Row(case.down, tuple(map(tuple, residents.values())), counts, signal.name, case.stubs)


def fallible_stubs(contract: Contract) -> list[str]:
    return [name for name, stub in contract.stubs.items() if stub.can_fail]


class Rows(Sequence[Row]):
    """Every row of a contract, once, the healthy fleet first. Use `total`: a big matrix overflows `len`."""

    def __init__(self, contract: Contract) -> None:
        self._agents = list(contract.agents.items())
        self._signals = ("", *contract.opening_signals)
        self._stubs = fallible_stubs(contract)
        size = len(self._agents)
        # _choices[i][u]: the ways to have u of the agents from i on up, each with an instance count.
        self._choices = [[0] * (size + 2) for _ in range(size + 1)]
        self._choices[size][0] = 1
        for i, (_, agent) in reversed(list(enumerate(self._agents))):
            rest = self._choices[i + 1]
            for up in range(size + 1):
                self._choices[i][up] = len(agent.instances) * rest[up - 1] + (rest[up] if agent.can_fail else 0)
        # _splits[n][h]: the ways to place n more agents when h hosts are in use.
        self._splits = [[1] * (size + 2)]
        for _ in range(size):
            last = self._splits[-1]
            self._splits.append([h * last[h] + last[h + 1] for h in range(len(last) - 1)])
        self._topology = contract.topology
        self.by_down = {size - up: self._count(up) for up in range(size, -1, -1) if self._count(up)}
        """The number of rows for each number of agents down."""
        self.total = sum(self.by_down.values())

    def _layouts(self, up: int) -> int:
        return self._splits[up][0] if self._topology else 1

    def _count(self, up: int) -> int:
        stub_modes: int = len(STUB_MODES) ** len(self._stubs)
        return self._choices[0][up] * self._layouts(up) * len(self._signals) * stub_modes

    def __len__(self) -> int:
        return self.total

    def __iter__(self) -> Iterator[Row]:
        return map(self._row, range(self.total))

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        chosen = range(self.total)[index]
        return self._row(chosen) if isinstance(chosen, int) else [self._row(i) for i in chosen]

    def _row(self, index: int) -> Row:
        up = len(self._agents)
        while index >= self._count(up):
            index -= self._count(up)
            up -= 1
        index, layout = divmod(index, self._layouts(up))
        index, chosen = divmod(index, self._choices[0][up])
        index, signal = divmod(index, len(self._signals))
        stubs = []
        for name in self._stubs:
            index, mode = divmod(index, len(STUB_MODES))
            if mode:
                stubs.append((name, STUB_MODES[mode]))
        down, counts = [], []
        for i, (name, agent) in enumerate(self._agents):
            ways = self._choices[i + 1][up - 1]
            if chosen < ways * len(agent.instances):
                choice, chosen = divmod(chosen, ways)
                counts.append((name, agent.instances[choice]))
                up -= 1
            else:
                chosen -= ways * len(agent.instances)
                down.append(name)
        hosts = self._split([name for name, _ in counts], layout)
        return Row(tuple(down), hosts, tuple(counts), self._signals[signal], tuple(stubs))

    def _split(self, names: list[str], index: int) -> tuple[tuple[str, ...], ...]:
        hosts: list[list[str]] = []
        for placed, name in enumerate(names, 1):
            ways = self._splits[len(names) - placed][len(hosts)]
            host = min(index // ways, len(hosts))
            index -= host * ways
            if host == len(hosts):
                hosts.append([])
            hosts[host].append(name)
        return tuple(map(tuple, hosts))
