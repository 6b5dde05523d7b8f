"""A case in this process: the threads of its instances take turns, and time jumps to whatever is due next."""

import shutil
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path

from ...bus.nats import consumers
from ...bus.nats.memory.brokers import PORT, Brokers, broker_name
from ...bus.nats.protocol.subscription import Subscription
from ...contract import Contract
from ...errors import CannotTell
from ...history.entries import HARNESS, Exchange, Message, SeenMessage
from ...history.output.capture import Output, Outputs
from ...history.record import nowhere
from ...network.authority import Authority
from ...network.http_server import Server
from ...stores import Stores, Templates
from ...stores.locations import members_of, tcp_address
from ...stores.redis.database import VirtualClock
from ...stores.relayed import server_stores
from ...stores.sqlite import SqliteDatabase
from ..base import Addresses, CaseSetup, Launch, OneShotProgram, no_proxy, private_home
from ..case_files import restore_case, save_case
from ..other_stores import OtherStores
from ..redis_servers import RedisServers
from .debugging.locator import Locator
from .network.jetstream import ask, open_jetstream, refusal
from .network.ports import LOOPBACK, Network
from .network.store_relays import SimulatedRelays
from .processes.environ import environ_with
from .processes.garbage import Garbage
from .processes.instance import Instance, Surroundings
from .processes.isolation import Isolation
from .processes.modules import OwnModules
from .processes.programs import prepare, run_program
from .processes.turn_state import TurnState
from .processes.virtual_process import ProcessState, SharedByProcesses, VirtualProcess
from .scheduler.actors import Scheduler
from .scheduler.clock import Clock
from .scheduler.timers import Timers

_FIRST_PID = 5_000_000  # above what any kernel hands out
_INSTANT = 0.001
_STEPS_IN_A_LEAP = 200


@dataclass
class SharedByCases:
    """What the cases of a run have in common."""

    contract: Contract
    folder: Path
    templates: Templates
    modules: OwnModules
    varying: set[str]
    authority: Authority
    redis: RedisServers


class InProcessWorld:
    tick = float("inf")

    def __init__(self, run: SharedByCases, setup: CaseSetup) -> None:
        contract = self._contract = run.contract
        self._history, self._modules, self._stubs = setup.history, run.modules, setup.stubs
        self.clock = Clock()
        self.brokers = Brokers(setup.history, setup.chain, setup.draws, self.clock, contract.bus.max_payload)
        self._network = Network(contract, run.authority)
        self._folder = Path(tempfile.mkdtemp(prefix="case-", dir=run.folder))
        scheduler = Scheduler(self.clock, Timers(self.clock, setup.history.timers, run.modules.owns))
        self._case = SharedByProcesses(
            scheduler, self._network, setup.chain, setup.history.doubts, self._folder.resolve()
        )
        state = TurnState(self.clock, run.modules, setup.draws, run.varying)
        self._isolation = Isolation(state, self._case, contract.bus.timeout)
        self._outputs = Outputs()
        self._telling_outputs: list[Output] = []
        """Those that say when their instance is ready."""
        self._instances: dict[str, Instance] = {}
        self._locator = setup.history.locate = Locator(state, setup.chain, self._instances)
        self._started: list[Instance] = []
        self._first_pid = _FIRST_PID + 1000 * setup.variant
        self._closed = False
        with ExitStack() as made:
            made.callback(shutil.rmtree, self._folder, ignore_errors=True)
            self._home = private_home(self._folder) | no_proxy()
            self._open(run, setup, made)
            self._undo = made.pop_all()
        self._garbage = Garbage()

    def _open(self, run: SharedByCases, setup: CaseSetup, undo: ExitStack) -> None:
        contract = self._contract
        stores = run.templates.copy(setup.stage, self._folder, undo)
        if setup.restore:
            restore_case(setup.restore, self._folder)
        open_jetstream(self.brokers, contract.bus, setup.hosts, self._case.refusals)
        others = OtherStores(contract, self._folder, self._folder, run.redis, undo).open(
            self._folder, stores, partial(ask, self.brokers), VirtualClock(self.clock.in_wall_ns, setup.history.doubts)
        )
        self.stores = Stores(contract, {**stores, **others})
        for database in stores.values():
            if isinstance(database, SqliteDatabase):
                database.clock = self.clock.unix_time
        servers = server_stores(self.stores.databases, undo)
        relays = undo.enter_context(closing(SimulatedRelays(servers, self._case, self._isolation.watchdog)))
        port = setup.model.open(setup.history.signals, self._server, self.now) if setup.model else None
        if setup.stubs:
            setup.stubs.open(self, setup.chain, partial(run.authority.offer, setup.history.doubts), self._server)
            self._network.stub_at = setup.stubs.name_at
        nats_url, ca_file = f"nats://{broker_name(1)}:{PORT}", str(run.authority.ca_file)
        common = Addresses.of(contract, nats_url, str(self._folder), self.stores.locations | relays.locations, ca_file)
        agents = {name: f"{LOOPBACK}:{self.port_to(f'{name}-1')}" for name in sorted(contract.listeners)}
        self.addresses = replace(common, llm_url=f"http://{LOOPBACK}:{port}" if port else "", address=agents)
        direct = (members_of(contract.stores[name], server.location) for name, server in servers.items())
        self._network.store_hosts = {found.host for found in map(tcp_address, direct) if found}
        if any(store.keys.server for store in contract.stores.values()):
            from .drivers.postgres import watch_clocks  # it needs psycopg

            watch_clocks(servers.values(), setup.history.doubts)

    @cached_property
    def _harness(self) -> Instance:
        """The process in which the stubs and the model answer, and signals are sent by HTTP."""
        invocation = ProcessState(environ_with({}), str(self._contract.folder), [HARNESS], sys.path[:])
        return self._spawn(HARNESS, invocation, Output(), lambda process: process.main.wait_for(lambda: False))

    def _server(self) -> Server:
        from .network.servers import CaseServer  # it needs aiohttp

        return CaseServer(self._harness)

    def _spawn(
        self, name: str, invocation: ProcessState, output: Output, program: Callable[[VirtualProcess], object]
    ) -> Instance:
        around = Surroundings(self._case, self.brokers, self._isolation)
        self._started.append(Instance(name, self._first_pid + len(self._started), invocation, output, around, program))
        return self._started[-1]

    def now(self) -> float:
        return self.clock.now

    def wall_clock(self) -> datetime:
        return datetime.fromtimestamp(self.clock.unix_time(), UTC)

    def advance(self, seconds: float) -> None:
        """Runs to the end of the first instant in which something was sent, received, subscribed to or ended."""
        clock, refusals, watchdog = self.clock, self._case.refusals, self._isolation.watchdog
        deadline = clock.now + seconds
        if clock.next_due <= deadline and not refusals:
            before = self._activity()
            with self._isolation.set():
                while clock.next_due <= deadline and not refusals:
                    clock.step()
                    if watchdog.interruption:
                        deadline = clock.now
                        break
                    if clock.next_due > clock.now + _INSTANT and self._activity() != before:
                        deadline = min(deadline, clock.now)
        if refusals:
            raise refusals[0]
        clock.now = max(clock.now, deadline)

    def leap_towards(self, until: float) -> None:
        clock, scheduler, refusals = self.clock, self._case.scheduler, self._case.refusals
        with self._isolation.set():
            for _ in range(_STEPS_IN_A_LEAP):
                if clock.next_due > until:
                    clock.now = max(clock.now, until)
                    break
                scheduler.latest = None
                self._history.turns_in_waits += 1
                clock.step()
                has_ended = scheduler.latest and scheduler.latest.owner.is_over
                if has_ended or refusals or self._isolation.watchdog.interruption:
                    break
        if refusals:
            raise refusals[0]

    def _activity(self) -> tuple[int, ...]:
        interests = sum(len(client.interests) for client in self.brokers.clients)
        written = sum(output.size for output in self._telling_outputs)
        ended = sum(process.status is not None for process in self._started)
        sent = len(self._history.published) + len(self._history.intercepted)
        served = self._harness.turns if "_harness" in vars(self) else 0
        received = len(self._history.delivered) + self._case.chain.serials.total()  # a rule may keep one waiting
        return sent, received, interests, written, ended, served, self._network.changes

    def expects_work(self, until: float) -> bool:
        return self.clock.next_due <= until or self.awaits_ack()

    def awaits_ack(self) -> bool:
        if not (jetstream := self.brokers.jetstream):
            return False
        reports, pulls = jetstream.reports(), jetstream.pulls
        return any(
            consumers.has_unacknowledged(reports, i, self._plain_subscriptions(i), pulls) for i in self._instances
        )

    def start(self, launch: Launch) -> None:
        self._network.hosts[launch.name] = launch.host
        addresses = self.addresses_of(launch.name)
        usual = self._home | launch.trust(self._network.authority.variables)
        program, invocation = prepare(launch, addresses, usual, self._modules)
        run = partial(run_program, program=program, modules=self._modules)
        output = self._outputs.begin(launch.name)
        if launch.stand_in or launch.contract.agents[launch.agent].ready_log:
            self._telling_outputs.append(output)
        self._instances[launch.name] = self._spawn(launch.name, invocation, output, run)

    def own_port(self, instance: str) -> int:
        return self._network.own_port(instance)

    def port_to(self, instance: str) -> int:
        return self._network.port_to(instance)

    def is_listening(self, instance: str) -> bool:
        return self._network.is_listening(instance)

    def addresses_of(self, instance: str) -> Addresses:
        ports = self._stubs.ports_of(instance) if self._stubs else {}
        return replace(
            self.addresses.with_stubs({name: f"{LOOPBACK}:{port}" for name, port in ports.items()}),
            nats_url=f"nats://{broker_name(self._network.hosts[instance])}:{PORT}",
            port=self.own_port(instance),
        )

    addresses_beside = addresses_of

    def start_job(self, job: Callable[[], None]) -> None:
        self._harness.start_actor(job)

    def run_beside(self, instance: str, command: Sequence[str], stdin: bytes) -> OneShotProgram:
        raise CannotTell("a signal by command needs @process or @docker")

    def called(self, seen: SeenMessage, exchange: Exchange) -> None:
        self._history.record_call(seen, exchange)

    def terminate(self, instance: str) -> None:
        self._instances[instance].signal(signal.SIGTERM)

    def kill(self, instance: str) -> None:
        self._instances[instance].end(-signal.SIGKILL)

    def exit_status(self, instance: str) -> int | None:
        return self._instances[instance].status

    def output(self, instance: str) -> str:
        return self._outputs.whole(instance)

    def latest_output(self, instance: str) -> str:
        return self._outputs.latest(instance)

    def subscriptions(self, instance: str) -> Collection[Subscription]:
        found, jetstream = self._plain_subscriptions(instance), self.brokers.jetstream
        if found and jetstream:
            return [*found, *consumers.consumers_read(jetstream.reports(), instance, found, jetstream.pulls)]
        return found

    def _plain_subscriptions(self, instance: str) -> list[Subscription]:
        clients = [client for client in self.brokers.clients if client.instance == instance]
        return [Subscription(i.subject, i.queue) for client in clients for i in client.interests.values()]

    def is_connected(self, instance: str) -> bool:
        return any(client.instance == instance for client in self.brokers.clients)

    def unlinked(self) -> None:
        """Interest needs no time to spread here."""

    def cut(self, host: int) -> None:
        if self.brokers.jetstream:
            raise refusal("the scenario", "a host that is cut off")
        self.brokers.cut.add(host)

    def reconnect(self, host: int) -> None:
        self.brokers.cut.discard(host)

    def publish(self, host: int, message: Message) -> None:
        if (size := len(message.headers) + len(message.payload)) > self.brokers.max_payload:
            raise CannotTell(
                f"the broker of host {host} did not take {size} bytes on {message.subject}: see bus.max_payload"
            )
        self.brokers.route(host, message)

    def pause(self, instance: str) -> None:
        self._instances[instance].paused = True

    def resume(self, instance: str) -> None:
        self._instances[instance].resume()

    def restart_broker(self, host: int) -> None:
        if jetstream := self.brokers.jetstream:
            if any(stream.config["storage"] == "memory" for stream in jetstream.api.streams.values()):
                raise refusal("the scenario", "the restart of a broker that keeps a stream in memory")
            consumers_made = (consumer.config for consumer in jetstream.api.consumers.values())
            if any(config.get("mem_storage") and "durable_name" in config for config in consumers_made):
                raise refusal("the scenario", "the restart of a broker that keeps a durable consumer in memory")
        for client in [client for client in self.brokers.clients if client.host == host]:
            client.drop()

    def deliver(self, instance: str, message: Message) -> bool:
        for client in self.brokers.clients:
            if client.instance == instance and (interest := client.matching(message.subject)):
                client.deliver(interest, message)
                return True
        return False

    def acknowledge(self, ack_subject: str, word: bytes) -> None:
        if self.brokers.jetstream:
            self.brokers.jetstream.acknowledge(ack_subject, word)

    def hang_up(self, instance: str) -> None:
        for client in [client for client in self.brokers.clients if client.instance == instance]:
            client.drop()

    def set_broker_away(self, instance: str, is_away: bool) -> None:
        self.brokers.away_for.discard(instance)
        if is_away:
            self.brokers.away_for.add(instance)
            self.hang_up(instance)

    def stop_at(self, mark: int, reason: str) -> None:
        self._locator.stops[mark] = reason

    def save(self, folder: Path) -> None:
        save_case(self._contract, self._folder, self.stores, folder)

    def close(self) -> None:
        if self._closed:
            return
        self._closed, self._history.locate = True, nowhere
        try:
            self._garbage.plan()
            with self._isolation.set(), warnings.catch_warnings(action="ignore"):
                self._unwind()
        finally:
            self._garbage.close()
            self._network.close()
            self._undo.close()

    def _unwind(self) -> None:
        for process in self._started:
            process.end(-signal.SIGKILL)
        self.clock.clear()
        for process in reversed(self._started):
            process.unwind()
        self._case.scheduler.probes.clear()
        self.clock.clear()
        for process in self._started[:1]:
            process.tidy(self._garbage.collect)
        while self._started:
            self._started.pop().descriptors.close()
        self._instances.clear()
        vars(self).pop("_harness", None)
