"""SimFleet: one case, on any backend, from the first start to the last snapshot."""

import itertools
import random
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Self

from ..backends.base import CaseSetup, Launch, World, fixed_placeholders
from ..backends.journal import HARNESS, Happening, Journal, Message, agent_of
from ..contract import BACKENDS, BackendName, Contract, did_you_mean, find_contract, load_contract
from ..contract.placeholders import PlaceholderError
from ..database import Table
from ..errors import CannotTell, FleetFailure
from ..matrix.case import SIGNAL, Case, CaseBuilder, Event
from ..matrix.oracle import Oracle, Outcome
from ..matrix.rows import Row
from . import checks
from .chains import records_trace_back
from .diagnosis import diagnose, last_output
from .drift import Traffic
from .launches import make_launch
from .parts import parts_for
from .payloads import make_payload
from .pool import backend_for
from .readiness import unready
from .snapshot import Snapshot, Tables

_GRACE = 10.0  # from SIGTERM to SIGKILL, as in Docker
_cases_on_real_time = itertools.count(random.SystemRandom().randrange(2000))


@lru_cache(maxsize=32)
def _contract_in(file: Path, modified: int) -> Contract:
    return load_contract(file)


def backend_named(name: str) -> BackendName:
    if name not in BACKENDS:
        raise CannotTell(f'unknown backend "{name}"; {did_you_mean(name, BACKENDS)}')
    return name


class SimFleet:
    """Runs one case. Entering starts the fleet and waits until it is ready; leaving removes all that it made.

        with SimFleet("simmatrix.yaml", row) as fleet:
            fleet.run()
            fleet.verify()

    Each event returns once the fleet has settled. FleetFailure means that the fleet is wrong, CannotTell that
    there is no verdict.
    """

    world: World

    def __init__(
        self,
        contract: Contract | str | PathLike[str] | None = None,
        case: Case | Row | None = None,
        *,
        backend: str | None = None,
        seed: int = 0,
        restore: Path | None = None,
    ) -> None:
        if not isinstance(contract, Contract):
            file = Path(contract or find_contract(Path.cwd())).absolute()
            contract = _contract_in(file, file.stat().st_mtime_ns) if file.exists() else load_contract(file)
        self.contract = contract
        self.case = case.case if isinstance(case, Row) else case or CaseBuilder(contract).then(SIGNAL).build()
        self.backend = backend_named(backend or contract.backend)
        self.seed = seed
        self.journal = Journal()
        self.oracle = Oracle(contract, self.case)
        self.state = self.oracle.state
        self.random = random.Random(f"{seed} {self.case.id}")
        self.parts = parts_for(contract, self.backend)
        self.stand_ins = frozenset(a for a in contract.agents if contract.program(a, self.backend) == "stand_in")
        self.disturbed: dict[object, float] = {}
        """Faults in force that the oracle cannot follow, each with the seconds by which it may hold messages up."""
        self.paused: set[str] = set()
        self._restore = restore
        self._traffic = Traffic(contract, self.journal)
        self._output_from: dict[str, int] = {}
        self._baseline: Tables = {}
        self._snapshot: Snapshot | None = None
        block = self.random.randrange(2000) if self.backend == "in-process" else next(_cases_on_real_time) % 2000
        self._seq = block * 1_000_000 + self.random.randrange(1, 500_000)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            launches = [self._launch(i) for hosts in self.case.instances.values() for i in hosts]
            setup = CaseSetup(self.case.hosts, launches, f"{self.seed} {self.case.id}", self.journal, self._restore)
            for part in self.parts:
                cleanup.callback(part.close)
                setup = part.prepare(setup)
            self.world = backend_for(self.contract, self.backend).open(setup)
            cleanup.callback(self.world.close)
            for launch in launches:
                if launch.name in self.state.running:
                    self._start(launch)
            self.await_ready()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def run(self) -> Snapshot:
        """Play the case's timeline."""
        for event in self.case.timeline:
            self.apply(event)
        return self.snapshot

    def signal(self, name: str = "") -> None:
        self.apply(Event("signal", name))

    def stop(self, target: str) -> None:
        """SIGTERM for an agent's instances, or for one instance."""
        self.apply(Event("stop", target))

    def kill(self, target: str) -> None:
        self.apply(Event("kill", target))

    def start(self, target: str) -> None:
        self.apply(Event("start", target))

    def cut_off(self, target: str) -> None:
        """Cut the host of an agent or instance from all other hosts."""
        self.apply(Event("cut", target))

    def reconnect(self, target: str) -> None:
        self.apply(Event("reconnect", target))

    @property
    def snapshot(self) -> Snapshot:
        """Bus and database as they were when the fleet last settled."""
        if self._snapshot is None or not self._snapshot.signals:
            raise CannotTell("no signal has been sent, so there is nothing to look at")
        return self._snapshot

    @property
    def expected(self) -> Outcome:
        """What the contract predicts for the events so far."""
        return self.oracle.total

    def output(self, instance: str) -> str:
        return self.world.output(instance) if instance in self._output_from else ""

    def verify(self) -> None:
        """Raise FleetFailure unless bus and database are as the contract predicts."""
        if self.expected.chance:
            raise CannotTell(f"the outcome is a matter of chance: {self.expected.chance}")
        try:
            checks.outcome(self.snapshot, self.expected)
            if self.expected.stored and {"root", "parent"} <= set(self.snapshot.table("records").columns):
                records_trace_back(self.snapshot)
        except FleetFailure as failure:
            failure.args = (self.explain(failure),)
            raise failure.with_traceback(None) from None

    def explain(self, failure: Exception) -> str:
        """A failure with the case above it, and with what led to it below."""
        lines = [f"{self.case.describe()}  (case {self.case.id}, {self.backend}, seed {self.seed})", str(failure)]
        if isinstance(failure, checks.Mismatch):
            lines += diagnose(self)
        lines += [f"CHAOS {h.time:.3f}s {h.text}" for h in self.journal.happenings if h.kind == "chaos"]
        return "\n".join(lines)

    def apply(self, event: Event) -> None:
        """Do one event, and wait until the fleet has settled."""
        with self.settling() as predictions:
            predictions.append(self.begin(event))

    def begin(self, event: Event) -> Outcome:
        """Do one event, without waiting for what follows from it. Returns what should."""
        if event.kind == "signal":
            self.await_ready()
        running = set(self.state.running)
        predicted = self.oracle.apply(event)
        changed = [
            instance for instance in self.state.host if (instance in running) != (instance in self.state.running)
        ]
        self.note(event.kind, f"{event.kind} {event.target}".strip(), event.target)
        if event.kind == "signal":
            self._send_signal(event.target)
        elif event.kind == "start":
            for instance in changed:
                self._start(self._launch(instance))
            self.await_ready()
        elif event.kind in ("stop", "kill"):
            self._end(changed, gently=event.kind == "stop")
        else:
            {"cut": self.world.cut, "reconnect": self.world.reconnect}[event.kind](self.state.host_of(event.target))
            self.await_ready()
        return predicted

    def note(self, kind: str, text: str, target: str = "") -> None:
        self.journal.happenings.append(Happening(self.world.now(), kind, text, target))

    def _reserve(self, count: int) -> int:
        self._seq += count
        return self._seq - count

    def _launch(self, instance: str) -> Launch:
        return make_launch(self.contract, self.backend, instance, self.state.host[instance], self._reserve)

    def _start(self, launch: Launch) -> None:
        self._output_from[launch.name] = len(self.output(launch.name))
        self.world.start(launch)

    def _end(self, instances: list[str], *, gently: bool) -> None:
        world = self.world

        def alive() -> list[str]:
            return [instance for instance in instances if world.exit_status(instance) is None]

        if gently:
            for instance in instances:
                world.terminate(instance)
            self.wait(lambda: not alive(), min(_GRACE, self.contract.bus.timeout))
        for instance in alive():
            if gently:
                self.note("kill", f"{instance} outlived SIGTERM and was killed", instance)
            world.kill(instance)
        self.paused -= set(instances)
        if not self.wait(lambda: not alive() and not any(map(world.subscriptions, instances))):
            raise CannotTell(f"{', '.join(instances)} could not be ended within bus.timeout")

    def _send_signal(self, name: str) -> None:
        world, signal = self.world, self.contract.signal_named(name or None)
        if not self.journal.signals:
            self._baseline = self._read()
        values = (
            fixed_placeholders(self.contract)
            | vars(world.addresses)
            | {"agent": HARNESS, "instance": HARNESS, "host": 1}
        )
        message_id = str(uuid.UUID(int=self.random.getrandbits(128), version=4))
        try:
            payload = make_payload(signal.payload, values, message_id, self._reserve(1), world.wall_clock())
        except PlaceholderError as error:
            raise CannotTell(f"the signal: {error}") from None
        self.journal.signals.append(Message(world.now(), HARNESS, signal.subject, payload))
        linked = [host for host in range(1, self.case.hosts + 1) if host not in self.state.cut]
        for host in [*linked[:1], *sorted(self.state.cut)]:
            world.publish(host, signal.subject, payload)

    def wait(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        """Let time pass until the condition holds, for `seconds` or bus.timeout. Ends at once if an agent dies."""
        world = self.world
        deadline = world.now() + (self.contract.bus.timeout if seconds is None else seconds)
        while True:
            self._traffic.catch_up()
            self._check_alive()
            if condition():
                return True
            if (left := deadline - world.now()) <= 1e-9:
                return False
            world.advance(left)

    def _check_alive(self) -> None:
        for part in self.parts:
            part.check()
        for instance in self._output_from:
            if instance in self.state.running and (status := self.world.exit_status(instance)) is not None:
                how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
                served = self.journal.signals or any(m.instance == instance for m in self.journal.delivered)
                awaited = None if served else unready(self.contract, self.world, instance)
                when = f" while waiting for {awaited.partition(', which')[0]}" if awaited else ", unplanned"
                raise FleetFailure(f"{instance} {how}{when}. {last_output(self.output(instance))}")

    def await_ready(self) -> None:
        """Wait until every running instance is subscribed, and every broker that has to know it does."""
        waiting = [i for i in self._output_from if i in self.state.running and i not in self.paused]

        def awaited(instance: str) -> str | None:
            return unready(self.contract, self.world, instance, self._output_from[instance])

        def ready() -> bool:
            waiting[:] = filter(awaited, waiting)
            return not waiting and not self.world.unlinked()

        if self.wait(ready):
            return
        limit = f"bus.timeout ({self.contract.bus.timeout:g}s)"
        if not waiting:
            raise CannotTell(f"the brokers were not linked within {limit}: {self.world.unlinked()}")
        reports = [
            f"{i} was not ready within {limit}. Awaited: {awaited(i)}. {last_output(self.output(i))}" for i in waiting
        ]
        raise FleetFailure("\n".join(reports[:3]))

    def _read(self) -> Tables:
        return self.world.database.read(self.contract.database.queries)

    @contextmanager
    def settling(self) -> Iterator[list[Outcome]]:
        """Around events: afterwards, wait for what was predicted and then for calm, and take the snapshot."""
        predictions: list[Outcome] = []
        self._traffic.catch_up()
        first, before = len(self._traffic.counted), self._snapshot
        yield predictions
        if not self.disturbed:
            predicted = sum(predictions, Outcome())
            self.wait(
                lambda: (
                    not predicted.subjects - Counter(m.subject for m in self._traffic.counted[first:])
                    or self._traffic.drift
                )
            )
            self._await_rows(predicted, before.tables if before and before.signals else self._baseline)
        tables = self._await_calm()
        self._snapshot = Snapshot(
            self.contract,
            tuple(self._traffic.counted),
            tuple(self.journal.signals),
            tables,
            self._baseline,
            before,
            self.stand_ins,
        )
        self._check_drift()

    def _await_rows(self, predicted: Outcome, before: Tables) -> None:
        """Agents often publish first and save afterwards, and a sink only saves."""
        played = {h.type for name in self.stand_ins for h in self.contract.handlers_of[name]}
        wanted = {
            "entities": predicted.entities,
            "records": sum(n for t, n in predicted.stored.items() if t not in played),
        }

        def size(tables: Tables, query: str) -> int:
            return len(table.rows) if isinstance(table := tables.get(query), Table) else 0

        def arrived() -> bool:
            tables = self._read()
            return all(size(tables, query) >= size(before, query) + count for query, count in wanted.items() if count)

        began = self.journal.happenings[-1].time if self.journal.happenings else 0
        deadline = began + self.contract.bus.timeout
        while not self._traffic.drift and not arrived() and (left := deadline - self.world.now()) > 1e-9:
            self.wait(lambda: False, min(left, self.world.tick, self.contract.bus.quiet))

    def _await_calm(self) -> Tables:
        world, bus = self.world, self.contract.bus
        calm = self.contract.window + bus.quiet + sum(self.disturbed.values())
        deadline = world.now() + bus.timeout + calm

        def look() -> tuple[object, Tables]:
            self._traffic.catch_up()
            return (len(self._traffic.counted), [part.activity() for part in self.parts]), self._read()

        def comparable(view: tuple[object, Tables]) -> object:
            return view[0], {name: table for name, table in view[1].items() if isinstance(table, Table)}

        seen, since = look(), world.now()
        while (left := since + calm - world.now()) > 1e-9:
            self.wait(lambda: False, min(left, world.tick))
            if comparable(now := look()) != comparable(seen):
                seen, since = now, world.now()
                if since > deadline:
                    recent = Counter(m.subject for m in self._traffic.counted if m.time > since - calm)
                    busy = ", ".join(recent) or "what the queries return"
                    raise FleetFailure(
                        f"The fleet did not settle within bus.timeout ({bus.timeout:g}s). Still changing: {busy}"
                    )
        return seen[1]

    def _check_drift(self) -> None:
        found = dict(self._traffic.drift)
        for instance in self._output_from:
            if instance in self.state.running:
                found |= dict.fromkeys(
                    self._traffic.stray_subscriptions(agent_of(instance), self.world.subscriptions(instance))
                )
        if found:
            raise FleetFailure(
                "\n".join(["The contract and the code have drifted apart:", *(f"  {line}" for line in found)])
            )
