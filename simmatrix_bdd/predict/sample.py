"""The rows that features/matrix/ holds: all of them, or the frontier's and a covering sample.

The axes are each agent (down, or up with one of its instance counts), the mode of each stub, the layout (one
host, a host each, or mixed) and the signal. Rows are built greedily: each starts from a combination that no row has
yet, and every further axis takes the value that adds most. Where hosts are mixed, agents that have not shared one yet
are put together.
Only integers and lists decide the order, so the sample is the same on every Python and with every hash seed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations

from ..contract import Contract
from ..contract.keys.stubs import STUB_MODES
from .frontier import frontier
from .rows import Row, Rows, fallible_stubs, row_of

_ONE_HOST, _HOST_EACH, _MIXED = range(3)
_FEWEST_UP = {_ONE_HOST: 0, _HOST_EACH: 2, _MIXED: 3}
_MOST_TRIPLES = 3_000_000


@dataclass(frozen=True)
class RowSample:
    rows: list[Row]
    strength: int | None = None
    """`None` for the whole matrix. Otherwise every combination of this many axis values is in some row."""


def select_rows(contract: Contract) -> RowSample:
    rows, limit = Rows(contract), contract.matrix.max_rows
    if rows.total <= limit:
        return RowSample(list(rows))
    axes = _Axes(contract)
    chosen = dict.fromkeys(row for case in frontier(contract) if (row := row_of(case)))
    fixed, strength = len(chosen), 1
    for attempt in (2, 3) if len(axes.axis_of) ** 3 <= 6 * _MOST_TRIPLES else (2,):
        trial = dict(chosen)
        for row in _Cover(axes, attempt, list(chosen)).rows():
            trial[row] = None
            if len(trial) > limit:
                return RowSample(list(chosen) if strength > 1 else list(trial)[: max(limit, fixed)], strength)
        chosen, strength = trial, attempt
    return RowSample(list(chosen), strength)


class _Axes:
    """Every value of every axis has a number, so that a set of values is the bits of an integer."""

    def __init__(self, contract: Contract) -> None:
        self.names = list(contract.agents)
        self._counts = [(*agent.instances, *([0] if agent.can_fail else [])) for agent in contract.agents.values()]
        self._signals = ("", *contract.opening_signals)
        layouts = max(1, min(3, len(self.names))) if contract.topology else 1
        self._stubs = fallible_stubs(contract)
        sizes = [*map(len, self._counts), *[len(STUB_MODES)] * len(self._stubs), layouts, len(self._signals)]
        self.values = [range(end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)]
        self.axis_of = [axis for axis, values in enumerate(self.values) for _ in values]
        self._down = {self.values[axis][-1] for axis, counts in enumerate(self._counts) if counts[-1] == 0}
        self._layouts = self.values[-2]

    def possible(self, values: Sequence[int]) -> bool:
        """Whether some row has all of these: a layout needs enough agents up."""
        fewest = max((_FEWEST_UP[v - self._layouts[0]] for v in values if v in self._layouts), default=0)
        return len(self.names) - len(self._down.intersection(values)) >= fewest

    def of(self, row: Row) -> list[int]:
        counts = dict(row.instances)
        layout = _ONE_HOST if len(row.hosts) <= 1 else _HOST_EACH if len(row.hosts) == len(counts) else _MIXED
        choices = [own.index(counts.get(name, 0)) for name, own in zip(self.names, self._counts, strict=True)]
        choices += [STUB_MODES.index(dict(row.stubs).get(name, "up")) for name in self._stubs]
        choices += [layout, self._signals.index(row.signal)]
        return [values[choice] for values, choice in zip(self.values, choices, strict=True)]

    def row(self, values: Sequence[int], met: set[tuple[str, str]], turn: int) -> Row:
        *choices, layout, signal = (value - self.values[self.axis_of[value]][0] for value in sorted(values))
        choices, modes = choices[: len(self.names)], choices[len(self.names) :]
        counts = {name: own[i] for name, own, i in zip(self.names, self._counts, choices, strict=True)}
        up = [name for name, count in counts.items() if count]
        hosts = _mix(up, met, turn) if layout == _MIXED else [[n] for n in up] if layout == _HOST_EACH else [up]
        return Row(
            tuple(name for name, count in counts.items() if not count),
            tuple(tuple(host) for host in hosts if host),
            tuple((name, counts[name]) for name in up),
            self._signals[signal],
            tuple((name, STUB_MODES[mode]) for name, mode in zip(self._stubs, modes, strict=True) if mode),
        )


def _mix(names: list[str], met: set[tuple[str, str]], turn: int) -> list[list[str]]:
    """Two or three hosts. Each agent joins the one with the most strangers, or else the emptiest."""
    count, start = min(len(names) - 1, 2 + turn % 2), turn % len(names)
    order = names[start:] + names[:start]
    hosts = [[name] for name in order[:count]]
    for name in order[count:]:
        max(hosts, key=lambda host: (sum((name, other) not in met for other in host), -len(host))).append(name)
    met.update((one, other) for host in hosts for one in host for other in host)
    return sorted((sorted(host, key=names.index) for host in hosts), key=lambda host: names.index(host[0]))


class _Cover:
    def __init__(self, axes: _Axes, strength: int, given: list[Row]) -> None:
        self._axes, self._strength = axes, strength
        everything, own = (1 << len(axes.axis_of)) - 1, [sum(1 << v for v in values) for values in axes.values]
        # For each combination that is one value short, the values that it has not been seen with.
        self._open: dict[tuple[int, ...], int] = {}
        for start in combinations(range(len(axes.axis_of)), strength - 1):
            if len(taken := {axes.axis_of[value] for value in start}) == len(start):
                self._open[start] = everything - sum(own[axis] for axis in taken)
        for row in given:
            self._close(axes.of(row))

    def _close(self, values: list[int]) -> None:
        others = ~sum(1 << value for value in values)
        for start in combinations(sorted(values), self._strength - 1):
            self._open[start] &= others

    def rows(self) -> Iterator[Row]:
        met: set[tuple[str, str]] = set()
        turn = 0
        for start in self._open:
            while bits := self._open[start]:
                seed = [*start, bits.bit_length() - 1]
                self._open[start] ^= 1 << seed[-1]
                if self._axes.possible(seed):
                    values = self._complete(seed)
                    self._close(values)
                    turn += 1
                    yield self._axes.row(values, met, turn)

    def _complete(self, chosen: list[int]) -> list[int]:
        axes = self._axes
        gains = [self._open[start] for start in combinations(sorted(chosen), self._strength - 1)]
        taken = {axes.axis_of[value] for value in chosen}
        for axis in (axis for axis in reversed(range(len(axes.values))) if axis not in taken):
            options = [value for value in axes.values[axis] if axes.possible([*chosen, value])]
            # At a tie the first wins, which is up: more of the fleet is then at work.
            best = max(options, key=lambda value: sum([bits >> value & 1 for bits in gains]))
            gains += [self._open[tuple(sorted((*rest, best)))] for rest in combinations(chosen, self._strength - 2)]
            chosen.append(best)
        return chosen
