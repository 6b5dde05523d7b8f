"""What is true of which scenario. A set of scenarios is an integer, with a bit for each in the order of results."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from itertools import combinations
from operator import or_
from typing import Any

from ...faults.base import ChaosFault
from ...faults.catalog import read_event
from ...plurals import counted
from ...scenario.events import Chaos, Cut, Kill, SendSignal, SetStub, Stop
from ..results import Result

Key = tuple[Any, ...]
_EVENTS = {Stop.kind: "{} is stopped", Kill.kind: "{} is killed", Cut.kind: "the host of {} is cut off"}


class Facts:
    def __init__(self, most: int) -> None:
        self._bytes: dict[Key, bytearray] = defaultdict(lambda: bytearray(most // 8 + 1))

    def add(self, index: int, *keys: Key) -> None:
        byte, bit = index >> 3, 1 << (index & 7)
        for key in keys:
            self._bytes[key][byte] |= bit

    def __call__(self, *key: Any) -> int:
        return int.from_bytes(self._bytes.get(key, b""), "little")

    def values(self, *start: Any) -> list[Key]:
        """How the known keys that start like this go on."""
        return sorted(key[len(start) :] for key in self._bytes if key[: len(start)] == start)

    def conditions(self, agents: list[str]) -> tuple[dict[str, int], dict[str, list[str]]]:
        """Every condition that tells some cases from others, and the look-alikes of each.

        Of those that mean the same in this run, the plainest stands for all. If they blame different agents, one
        that blames none does, and the others are its look-alikes.
        """
        cases, alike = self("case"), defaultdict[int, dict[frozenset[str], str]](dict)
        names = frozenset(agents)
        for text, where in self._conditions(agents):
            if where & cases not in (0, cases):
                alike[where & cases].setdefault(names.intersection(text.split()), text)
        found, look_alikes = {}, {}
        for where, texts in alike.items():
            chosen, blaming = next(iter(texts.values())), [text for blamed, text in texts.items() if blamed]
            if len(blaming) > 1:
                chosen = texts.get(frozenset(), chosen)
                look_alikes[chosen] = [text for text in blaming if text != chosen]
            found[chosen] = where
        return found, look_alikes

    def _conditions(self, agents: list[str]) -> Iterator[tuple[str, int]]:
        for name in agents:
            yield f"{name} is down", self("down", name)
            yield f"{name} is up", ~self("down", name)
        for name in dict.fromkeys(name for name, _ in self.values("stub")):
            down, failing, slow = (self("stub", name, mode) for mode in ("down", "failing", "slow"))
            yield from ((f"{name} is down", down), (f"{name} is failing", failing), (f"{name} is slow", slow))
            yield f"{name} is down or failing", down | failing
            yield f"{name} is up or slow", ~(down | failing)
        for name in agents:
            yield from self._counted(("count", name), f"{name} has {{}}", "instance")
        for (signal,) in self.values("signal"):
            yield f'the signal is "{signal}"' if signal else "the signal is the usual one", self("signal", signal)
        for kind, target in self.values("event"):
            text = _EVENTS[kind].format(target) if kind in _EVENTS else f"{target or 'the fleet'} suffers {kind}"
            yield text, self("event", kind, target)
        has_hosts = any(count > 1 for (count,) in self.values("hosts"))
        for one, other in combinations(agents, 2) if has_hosts else ():
            together, absent = self("share", *sorted((one, other))), self("down", one) | self("down", other)
            yield f"{one} and {other} are on different hosts", ~together & ~absent
            yield f"{one} and {other} share a host", together
        yield from self._counted(("hosts",), "the fleet runs on {}", "host")
        for name in agents:
            company = reduce(or_, (self("share", *sorted((name, other))) for other in agents))
            yield f"{name} is spread over hosts", self("spread", name)
            yield f"{name} has a host to itself", ~company & ~self("down", name)
            away = self("down", name) | self("event", Stop.kind, name) | self("event", Kill.kind, name)
            yield f"{name} is down or stopped", away
            yield f"{name} is down, stopped or cut off", away | self("event", Cut.kind, name)
        yield "every agent has a host of its own", ~reduce(or_, (self("share", *p) for p in self.values("share")), 0)
        for (kind,) in self.values("kind"):
            yield f"any agent suffers {kind}", self("kind", kind)
        for (backend,) in self.values("backend"):
            yield f"the backend is {backend}", self("backend", backend)

    def _counted(self, key: Key, text: str, noun: str) -> Iterator[tuple[str, int]]:
        sets = {count: self(*key, count) for (count,) in self.values(*key)}
        for count in list(sets)[1:]:
            yield text.format(f"{count} or more {noun}s"), reduce(or_, (s for n, s in sets.items() if n >= count))
        for count, where in sets.items():
            yield text.format(f"exactly {counted(count, noun)}"), where
        for count in list(sets)[1:-1]:
            yield text.format(f"at most {count} {noun}s"), reduce(or_, (s for n, s in sets.items() if n <= count))


def keys_of(result: Result) -> Iterator[Key]:
    if "placement" not in result:
        return
    yield ("case",)
    if "row" in result or result["feature"].split("/")[-2:-1] == ["matrix"]:
        yield ("row",)
    if "pending" in result:
        yield ("pending",)
    if "backend" in result:
        yield "backend", result["backend"]
    yield from (("down", name) for name in result["down"])
    yield from (("stub", name, mode) for name, mode in result.get("stubs", {}).items())
    residents: dict[int, list[str]] = defaultdict(list)
    for name, hosts in sorted(result["placement"].items()):
        yield "count", name, len(hosts)
        if len(distinct := set(hosts)) > 1:
            yield "spread", name
        for host in distinct:
            residents[host].append(name)
    yield "hosts", max(1, len(residents))
    yield "most", max(map(len, result["placement"].values()), default=1)
    for names in residents.values():
        yield from (("share", *pair) for pair in combinations(names, 2))
    for kind, target, detail in result["timeline"]:
        event = read_event(kind, target, detail)
        if isinstance(event, SendSignal):
            yield "signal", event.name
        elif isinstance(event, SetStub):
            yield "stub", event.stub, event.mode
        elif isinstance(event, Stop | Kill | Cut | ChaosFault | Chaos):
            yield from (("event", kind, target), ("kind", kind))


def size_of(result: Result) -> int:
    """How far a case is from the healthy fleet on one host."""
    hosts = [host for hosts in result.get("placement", {}).values() for host in hosts]
    further = len(hosts) - len(result.get("placement", ())) + max(hosts, default=1) - 1
    further += len(result.get("stubs", ()))
    return further + len(result.get("down", ())) + 2 * len(result.get("timeline", ()))
