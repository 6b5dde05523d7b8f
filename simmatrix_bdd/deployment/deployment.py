"""Starts, ends and watches the instances of one case, on any backend."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from ..backends.base import CaseSetup, Launch, OnThisMachine, OnVirtualTime, StartingWarm, World
from ..bus.nats.jetstream import declared_streams_excuse
from ..checks.drift import advice_on_missing_inputs
from ..checks.end_states.rules import Rules
from ..checks.health import how_it_ended, unplanned_exit
from ..checks.validators.loading import contract_validators
from ..contract import BackendName, Contract
from ..contract.secret_values import hide_secrets
from ..errors import CannotTell, FleetFailure, OutOfTime
from ..history.end_state import Moment
from ..history.ids import spelled_alike
from ..history.observed_flow import ObservedFlow
from ..history.output.text import last_output
from ..history.record import History
from ..history.tables import Contents, Tables
from ..predict.flow import flow_of
from ..predict.oracle import Oracle
from ..rule_chain import RuleChain
from ..scenario.case import Case, agent_of
from ..scenario.events import SendSignal
from ..stores.contents import read_contents
from ..stubs import Stubs
from ..stubs.llm import ScriptedModel
from .availability import require_available
from .backend_pool import backend_for, require_runnable
from .identities import Comparable, Identities
from .launches import make_launch
from .load.blame import Blame
from .load.lost_time import Deadline, LostTime
from .load.pacing import Pacer
from .observations import Observations, without_the_ignored
from .readiness import may_be_starting, unready, watch_ready_logs
from .resource import Resource
from .signals import SignalSender
from .versions import Versions

_GRACE = 10.0  # from SIGTERM to SIGKILL, as in Docker
_SILENT_START = 5.0  # a bystander need not use the bus at all
_MOST_STRETCH, _SPARE = 4, 10.0  # how far a wait may grow on a loaded machine: a factor, and further seconds
_ORDERLY = (0, -15, 128 + 15)
LONGEST_STEP = 10.0
"""Seconds of one advance. The simulator gives each only bus.timeout of real time, however much it has to do."""

Condition = Callable[[], object]


def never() -> bool:
    return False


class Deployment:
    world: World
    began: Moment
    """Before any instance started."""

    def __init__(
        self,
        contract: Contract,
        case: Case,
        backend: BackendName,
        seed: int,
        restore: Path | None,
        comparable: Comparable | None = None,
        observed: Observations | None = None,
    ) -> None:
        self.contract, self.case, self.backend, self.seed = contract, case, backend, seed
        self.oracle = Oracle(contract, case)
        self.state = self.oracle.state
        """Which instances are meant to run. Whoever starts or ends one changes this first."""
        self.versions = Versions(contract, case, backend, self.state)
        self.observed = observed
        """Where the contract has no flow."""
        flow = ObservedFlow(contract, observed.habits, self.versions.retired) if observed else flow_of(contract)
        self.history = History(flow)
        self.stand_ins = frozenset(name for name in contract.agents if contract.program(name, backend) == "stand_in")
        self.model = ScriptedModel(contract.llm, contract.bus.timeout) if contract.llm else None
        self.stubs = Stubs(contract, self.state.stubs) if contract.stubs else None
        self.started: dict[str, None] = {}
        """Every instance that has run."""
        self.paused: set[str] = set()
        self.chain = RuleChain(self.history)
        self.chain.expects_asks = any(event.takes_asks for event in case.timeline)
        self.lasting_faults: list[str] = []
        """The target of each fault that is in force, and that the oracle cannot follow."""
        self.history.remarks += observed.remarks if observed else []
        self.baseline: Tables = {}
        """The tables just before the first signal."""
        self.comparable = comparable
        self.contents_before: Contents = {}
        """Of a comparable or an observed case: every table just before the first signal."""
        self._output_before: dict[str, int] = {}
        self.contents_since: list[tuple[Moment, Contents]] = []
        """The same, whenever the fleet has settled since. It shows by when a row had been written."""
        self.supervised: set[str] = set()
        """The instances that may end by themselves just now."""
        self.restarts_left = 0
        """So many more times, any other instance that ends by itself is started again, as by a supervisor."""
        self.restarted: list[tuple[float, str, int]] = []
        """When that was, the instance, and its exit status."""
        self.has_hurried_jetstream = False
        """A message was sent again at once, which a server does only after `ack_wait`."""
        self.signals_at_once = 1
        self.longest_step = LONGEST_STEP
        """The most time that may pass before the resources are checked again."""
        self.is_open = False
        self.lost = LostTime()
        self.blame = Blame(contract, self.history, self.lost)
        self._restore = restore
        self.identities = Identities(contract, case, backend, seed, restore, comparable)
        self.draws = self.identities.draws
        self.signals = SignalSender(contract, self.state, self.history, self.chain, self.identities)
        self.resources: list[Resource] = [each for each in (self.signals, self.model, self.stubs) if each]
        self._cleanup = ExitStack()

    def open(self) -> None:
        hide_secrets(self.contract)  # a test may have set variables since the contract was read
        contract_validators(self.contract)  # those that read output begin to watch it
        require_runnable(self.contract, self.backend)  # first, or a skip for a missing agent would hide it
        placed = [instance for hosts in self.case.instances.values() for instance in hosts]
        self.state.running -= {instance for instance in placed if self.versions.is_absent(instance)}
        launches = [self._launch(instance) for instance in placed if not self.versions.is_absent(instance)]
        require_available(self.contract, self.backend, [launch.agent for launch in launches])
        pacer = Pacer() if self.backend == "in-process" else Pacer.current
        with ExitStack() as cleanup, pacer.starting(), self.weighing():
            for resource in self.resources:
                cleanup.callback(resource.close)
            setup = CaseSetup(
                self.case.hosts,
                launches,
                self.draws,
                self.history,
                self.chain,
                self._restore,
                self.model,
                self.stubs,
                self.comparable.variant if self.comparable else 0,
                self.versions.stage,
            )
            self.world = backend_for(self.contract, self.backend).open(setup)
            cleanup.callback(self.world.close)
            self.history.now = self.world.now
            self.world.stores.may_be_older = self.case.involves_the_previous
            self.began = self.moment()
            for launch in launches:
                if launch.name in self.state.running:
                    self._start(launch)
            self._await_start(self.running)
            self._cleanup, self.is_open = cleanup.pop_all(), True

    def close(self) -> None:
        self.is_open = False
        self._cleanup.close()

    @contextmanager
    def weighing(self) -> Iterator[None]:
        """Around all that can fail. A failure that the backend or the machine's load may explain becomes no verdict."""
        try:
            yield
        except (FleetFailure, CannotTell) as error:
            self.weigh(error)
            raise

    def weigh(self, error: FleetFailure | CannotTell) -> None:
        if isinstance(error, FleetFailure) and self.history.doubts:
            raise CannotTell(f"There is no verdict: {self.history.doubts[0]}.\n{error}") from None
        if self.backend != "in-process":
            self.blame.weigh(error, sorted(self.started_warm))

    @property
    def running(self) -> list[str]:
        return [instance for instance in self.started if instance in self.state.running]

    @property
    def working(self) -> list[str]:
        """Those that run, and that no fault has paused or just ended."""
        ended = {instance for instance in self.supervised if self.world.exit_status(instance) is not None}
        idle = self.paused | self.chain.crashed | ended
        return [instance for instance in self.running if instance not in idle]

    @property
    def started_warm(self) -> Collection[str]:
        return self.world.started_warm() if self.started and isinstance(self.world, StartingWarm) else ()

    def output(self, instance: str) -> str:
        return self.world.output(instance) if instance in self.started else ""

    def outputs(self) -> dict[str, str]:
        return {instance: self.world.output(instance) for instance in self.started}

    def outputs_since_signal(self) -> dict[str, str]:
        """Since the first."""
        return {instance: text[self._output_before.get(instance, 0) :] for instance, text in self.outputs().items()}

    def read(self) -> Tables:
        return self.world.stores.read()

    def contents(self) -> Contents:
        """Every table, without what is known to change by itself."""
        return self.without_the_periodic(read_contents(self.contract, self.world.stores))

    def without_the_periodic(self, contents: Contents) -> Contents:
        if not self.observed:
            return contents
        signal_ids = {spelled_alike(signal.id) for signal in self.identities.of_signals}
        return self.observed.periodic_rows.strip(contents, signal_ids)

    def compared_contents(self) -> Contents:
        return without_the_ignored(self.contents(), Rules.of(self.contract))

    @property
    def quiet(self) -> float:
        """For how many seconds a fleet may show nothing while it is still at work."""
        return self.contract.bus.quiet + (self.observed.pause if self.observed else 0.0)

    def moment(self) -> Moment:
        return Moment(self.world.wall_clock().timestamp(), time.time())

    def note_contents(self) -> None:
        if self.comparable and self.history.signals:
            self.contents_since.append((self.moment(), self.contents()))

    def excuse_dead_letters(self) -> None:
        self.history.excused.update(self.contract.agents)

    def start(self, instances: Collection[str]) -> None:
        for instance in instances:
            self.launch(instance)
        self._await_start(instances)

    def launch(self, instance: str) -> None:
        """Start it, without waiting until it is ready."""
        self._start(self._launch(instance))

    def _await_start(self, instances: Collection[str]) -> None:
        with declared_streams_excuse(self.contract.bus, self.history):
            self.await_ready()
        if self.history.flow.bystanders:
            is_starting = partial(may_be_starting, self.contract, self.world, self.history)
            self.wait(lambda: not any(map(is_starting, instances)), _SILENT_START)

    def stop(self, instances: Collection[str]) -> list[str]:
        """SIGTERM. Returns the instances that outlived it."""
        for instance in instances:
            self.world.terminate(instance)
        return self.await_exit(instances)

    def await_exit(self, instances: Collection[str]) -> list[str]:
        """After SIGTERM. Returns the instances that outlived it."""
        self.lost.note_ending(list(instances))
        self.wait_until(lambda: not self._alive(instances), self.time_limit(min(_GRACE, self.contract.bus.timeout)))
        for instance in instances:
            if (status := self.world.exit_status(instance)) not in _ORDERLY:
                how = "outlived SIGTERM and was killed" if status is None else f"met SIGTERM with status {status}"
                self.history.remarks.append(f"{agent_of(instance)} {how}")
        return self._alive(instances)

    def kill(self, instances: Collection[str]) -> None:
        """SIGKILL for those that still run. Returns once their brokers have forgotten them."""
        for instance in self._alive(instances):
            self.world.kill(instance)
        self.paused -= set(instances)
        if not self.wait(lambda: not self._alive(instances) and not any(map(self.world.subscriptions, instances))):
            raise CannotTell(f"{', '.join(instances)} could not be ended within bus.timeout")

    def send(self, event: SendSignal) -> None:
        if not self.history.signals:
            self.baseline = self.read()
            self.contents_before = self.contents() if self.comparable or self.observed else {}
            self._output_before = {instance: len(text) for instance, text in self.outputs().items()}
        self.signals.send(self.world, event, self.case.hosts)

    def wait(self, condition: Condition, seconds: float | None = None) -> bool:
        """Let time pass until the condition holds, for `seconds` or bus.timeout. Ends at once if an agent dies."""
        if seconds is None:
            return self.wait_until(condition, self.time_limit(self.contract.bus.timeout))
        end = self.world.now() + seconds
        return self._wait(condition, lambda: end - self.world.now())

    def idle(self, seconds: float) -> None:
        self.wait(never, seconds)

    def leave_alone(self, seconds: float) -> None:
        """The same for a long time in which no trouble waits for its moment."""
        world, until = self.world, self.world.now() + seconds
        self.wait(lambda: not self.signals.are_any_waiting, seconds)
        while isinstance(world, OnVirtualTime) and world.now() < until:
            world.leap_towards(until)
            self._check_alive()
        self.idle(until - world.now())

    def wait_until(self, condition: Condition, deadline: Deadline) -> bool:
        """For something that is due."""
        has_come = self._wait(condition, deadline.left)
        self.blame.gave_up |= not has_come
        return has_come

    def allow_time_for(self, signals: int) -> None:
        """The fleet may have to work on so many at once before it settles."""
        self.signals_at_once = max(self.signals_at_once, signals)

    def time_limit(self, seconds: float) -> Deadline:
        return Deadline(self.world.now, self.lost, seconds, seconds * _MOST_STRETCH + _SPARE)

    def quiet_time(self, seconds: float) -> Deadline:
        """An agent that is silent because it gets no core has not come to rest."""
        return Deadline(self.world.now, self.lost, seconds, seconds * _MOST_STRETCH)

    def _wait(self, condition: Condition, time_left: Callable[[], float]) -> bool:
        world = self.world
        while True:
            self._check_alive()
            if condition():
                return True
            if (left := time_left()) <= 1e-9:
                return False
            before = world.now()
            world.advance(min(left, self.longest_step))
            self.lost.note_pause(world.now() - before)  # on real time, one step is a few milliseconds
            self.lost.look()

    def await_ready(self) -> None:
        """Wait until every running instance is subscribed, and every broker that has to know it does."""
        waiting = self.working

        def ready() -> bool:
            working = self.working
            waiting[:] = [instance for instance in waiting if instance in working and self.awaited(instance)]
            return not waiting and not self.world.unlinked()

        deadline = self.time_limit(self.contract.bus.timeout)
        if self.wait_until(ready, deadline):
            self.lost.note_ready(self.working)
            return
        limit = f"bus.timeout ({self.contract.bus.timeout:g}s)"
        if not waiting:
            raise CannotTell(f"the brokers were not linked within {limit}: {self.world.unlinked()}")
        raise self.not_ready(waiting, limit, deadline)

    def not_ready(self, instances: list[str], limit: str, deadline: Deadline) -> OutOfTime:
        lines = []
        for instance in instances[:3]:
            lines.append(f"{instance} was not ready within {limit}. Awaited: {self.awaited(instance)}.")
            lines.append(last_output(self.output(instance)))
            # Later, it has had those subscriptions and lost them.
            if not self.is_open and instance not in self.versions.old:
                shown = self.world.subscriptions(instance)
                lines += advice_on_missing_inputs(self.history.flow, agent_of(instance), shown)
        return OutOfTime(
            *lines, symptom=f"{agent_of(instances[0])} was not ready", was_cut_short=deadline.was_cut_short
        )

    def awaited(self, instance: str) -> str | None:
        """What keeps it from being ready."""
        return unready(self.versions.contract_of(instance), self.history, self.world, instance)

    def _alive(self, instances: Collection[str]) -> list[str]:
        return [instance for instance in instances if self.world.exit_status(instance) is None]

    def _check_alive(self) -> None:
        for resource in self.resources:
            resource.check()
        for instance in self.running:
            if instance not in self.supervised and (status := self.world.exit_status(instance)) is not None:
                self.history.mark(instance, "life", how_it_ended(status))
                if not self.restarts_left:
                    raise self._unplanned_exit(instance, status)
                self.restarts_left -= 1
                self.restarted.append((self.world.now(), instance, status))
                self.launch(instance)

    def _unplanned_exit(self, instance: str, status: int) -> FleetFailure:
        has_served = self.history.signals or any(each.instance == instance for each in self.history.delivered)
        awaited = None if has_served else self.awaited(instance)
        when = f" while waiting for {awaited.partition(', which')[0]}" if awaited else ", unplanned"
        who = f"The previous version of {instance}" if instance in self.versions.old else instance
        return unplanned_exit(instance, f"{who} {how_it_ended(status)}{when}.", status, self.output(instance))

    def _launch(self, instance: str) -> Launch:
        contract = self.versions.contract_of(instance)
        return make_launch(contract, self.backend, instance, self.state.host[instance], self.identities.reserve)

    def _start(self, launch: Launch) -> None:
        if launch.name in self.started:
            self.history.mark(launch.name, "life", "starts again")
        self.started[launch.name] = None
        watch_ready_logs(launch.contract)
        self.history.inputs.forget(launch.name)
        self.world.start(launch)
        if self.backend != "in-process":
            self.lost.follow(
                launch.name, self.world.pid(launch.name) if isinstance(self.world, OnThisMachine) else None
            )
