"""A case on real brokers and in real time. Both backends run instances on this machine; docker adds containers."""

import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from ...bus.nats import consumers, jetstream
from ...bus.nats.protocol.subscription import Subscription
from ...bus.nats.protocol.wire import Publish
from ...bus.nats.real.cluster import details
from ...bus.nats.real.proxy import Proxy, TlsTerms
from ...bus.nats.real.recorder import Recorder
from ...history.entries import Message
from ...history.output.capture import Outputs
from ...network.ports import answers
from ...network.relay_thread import RelayThread
from ...stores import CaseDatabase, Stores
from ...stores.relayed import server_stores
from ...stores.server_store import Caller
from ..base import Addresses, CaseSetup, Launch, OneShotProgram
from ..cleanup import remove_folder, uninterrupted
from ..other_stores import OtherStores
from .backend import RealBackend
from .call_relays import CallRelays
from .instance_ports import InstancePorts
from .local_programs import Invocation, LocalPrograms, function_command
from .store_relays import StoreRelays
from .warm.starts import WarmStarts

_POLL = 0.025
"""Exits, output and the spread of interest wake nobody, so they are looked at this often."""


class Program(Protocol):
    def terminate(self) -> None: ...

    def kill(self) -> None: ...

    def pause(self) -> None: ...

    def resume(self) -> None: ...

    def status(self) -> int | None: ...


class RealWorld(ABC):
    stores: Stores
    store_relays: StoreRelays

    def __init__(self, backend: RealBackend, setup: CaseSetup) -> None:
        self.contract = contract = backend.contract
        self._problems, run = backend.problems, backend.run
        self.setup, self._authority = setup, backend.authority
        self._offer_tls = partial(backend.authority.offer, setup.history.doubts)
        self.recorder = Recorder(setup.history)
        self.programs: dict[str, Program] = {}
        self.launches: dict[str, Launch] = {}
        self.proxies: dict[str, Proxy] = {}
        self.outputs = Outputs()
        self.undo = run.undo.enter_context(ExitStack())
        try:
            self.folder = Path(tempfile.mkdtemp(prefix="case-", dir=run.folder))
            self.undo.callback(remove_folder, self.folder)
            self.case_dir, self.logs = self.folder / "files", self.folder / "logs"
            self.case_dir.mkdir()
            self.logs.mkdir()
            self.cluster = self.undo.enter_context(backend.lending_cluster())
            self.relay_thread = RelayThread(self.recorder.fail)
            self.undo.callback(self.relay_thread.close)
            self.ports = InstancePorts(contract, self.undo)
            self.call_relays = CallRelays(contract, setup.chain, self.relay_thread, self.port_to)
            self.other_stores = OtherStores(contract, self.folder, self.logs, backend.redis, self.undo)
            self.llm_port = setup.model.open(setup.history.signals) if setup.model else None
            if setup.stubs:
                setup.stubs.open(self.recorder, setup.chain, self._offer_tls)
            self.build()
            backend.versions[f"nats-server ({backend.name})"] = self.cluster.version
            shared = backend.warm_folder
            warm = WarmStarts(shared, self.logs, lambda: setup.history.actions) if shared else None
            self._local = LocalPrograms(self.folder, self.case_dir, self.logs, warm)
            self.undo.callback(self._local.close)
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def build(self) -> None:
        """Grow the cluster and make the stores, and put what undoes them on `undo`."""

    def open_stores(self, sql: Mapping[str, CaseDatabase]) -> None:
        others = self.other_stores.open(
            self.case_dir, sql, lambda call, body: jetstream.ask(self.cluster.linked_broker(), call, body)
        )
        self.stores = Stores(self.contract, {**sql, **others})
        self.store_relays = StoreRelays(
            server_stores(self.stores.databases, self.undo), self.relay_thread, self._caller
        )

    def _caller(self, instance: str, store: str) -> Caller:
        tls, doubts = self._offer_tls(instance, f"the store {store}"), self.setup.history.doubts
        return Caller(instance, self.setup.chain, self.recorder.now, tls, doubts, self.recorder.fail)

    def local_addresses(self, nats_url: str) -> Addresses:
        llm_url = f"http://127.0.0.1:{self.llm_port}" if self.llm_port else ""
        agents = {name: f"127.0.0.1:{self.port_to(f'{name}-1')}" for name in self.contract.listeners}
        ca_file = str(self._authority.ca_file)
        addresses = Addresses.of(self.contract, nats_url, str(self.case_dir), self.stores.locations, ca_file)
        return replace(addresses, llm_url=llm_url, address=agents)

    def now(self) -> float:
        return self.recorder.now()

    def wall_clock(self) -> datetime:
        return datetime.now(UTC)

    def advance(self, seconds: float) -> None:
        self.recorder.news.wait(max(0, min(seconds, _POLL)))
        self.recorder.news.clear()
        self.cluster.forget()
        self.observe()

    def observe(self) -> None:
        while self._problems:
            self.recorder.fail(self._problems.pop(0))
        self.recorder.flush()
        for instance, proxy in self.proxies.items():
            if proxy.lines:
                self._local.has_connected(instance)
        for broker in self.cluster.brokers.values():
            broker.check_alive()
        self.other_stores.check_alive()
        if self.setup.stage != "to be migrated":  # a migration rightly goes past the relays
            self.store_relays.look_for_bypasses(self.setup.chain)

    def expects_work(self, until: float) -> bool:
        """An agent's timers cannot be seen from outside. What JetStream will deliver again can."""
        return self.awaits_ack()

    def awaits_ack(self) -> bool:
        if not self.contract.bus.jetstream:
            return False
        for instance, launch in self.launches.items():
            reports = self.cluster.jetstream_reports()
            if consumers.has_unacknowledged(reports, instance, self._plain_subscriptions(launch), self.recorder.pulls):
                return True
        return False

    def proxy(self, launch: Launch) -> Proxy:
        broker = self.cluster.brokers[launch.host]
        if launch.name not in self.proxies or self.proxies[launch.name].broker is not broker:
            chain, is_meant = self.setup.chain, launch.is_given_ca_file()
            offer = self._offer_tls(launch.name, "its broker")
            tls = TlsTerms(offer, is_announced=is_meant or bool(self.trust(launch)), may_come_first=is_meant)
            self.proxies[launch.name] = Proxy(
                launch.name, broker, self.relay_thread, self.recorder, chain, self.proxies, tls
            )
        return self.proxies[launch.name]

    def trust(self, launch: Launch) -> dict[str, str]:
        return launch.trust(self._authority.variables)

    def _local_variables(self, launch: Launch, addresses: Addresses) -> dict[str, str]:
        return launch.trust(self._authority.variables) | launch.variables(addresses)

    def hang_up(self, instance: str) -> None:
        self.relay_thread.call(self.proxies[instance].hang_up())

    def set_broker_away(self, instance: str, is_away: bool) -> None:
        launches = {launch.name: launch for launch in self.setup.launches} | self.launches
        self.relay_thread.call(self.relay_thread.set_shut(self.proxy(launches[instance]).port, is_away))
        if is_away:
            self.hang_up(instance)

    def acknowledge(self, ack_subject: str, word: bytes) -> None:
        self.cluster.linked_broker().publish(Publish(ack_subject, "", b"", word))

    def deliver(self, instance: str, message: Message) -> bool:
        return instance in self.proxies and self.relay_thread.call(self.proxies[instance].deliver(message))

    def start(self, launch: Launch) -> None:
        self.proxy(launch)
        self.launches[launch.name] = launch
        contract, addresses = self.contract, self.addresses_beside(launch.name)
        command = launch.arguments(addresses) or function_command(str(launch.python))
        folder, variables = launch.workdir(addresses), self._local_variables(launch, addresses)
        version = "" if launch.contract is contract else " as it was"
        warm_as = launch.agent + version if contract.agents[launch.agent].warm else None
        wrapper, varying = self.wrapper(launch, folder), launch.varying_variables()
        invocation = Invocation(command, folder, variables, launch.contract.python_folders, wrapper, warm_as, varying)
        self.programs[launch.name] = self._local.start(launch.name, invocation, self.outputs.begin(launch.name))

    def started_warm(self) -> Collection[str]:
        return self._local.forked

    def wrapper(self, launch: Launch, folder: Path) -> list[str]:
        """What a command is put behind, to run where that instance does."""
        return []

    def own_port(self, instance: str) -> int:
        return self.ports.own(instance)

    def port_to(self, instance: str) -> int:
        return self.ports.reserved(instance)

    def is_listening(self, instance: str) -> bool:
        return answers(self.port_to(instance))

    def stub_ports(self, instance: str) -> dict[str, int]:
        return self.setup.stubs.ports_of(instance) if self.setup.stubs else {}

    def addresses_of(self, instance: str) -> Addresses:
        return self.addresses_beside(instance)

    def addresses_beside(self, instance: str) -> Addresses:
        stubs = {name: f"127.0.0.1:{port}" for name, port in self.stub_ports(instance).items()}
        addresses = replace(self.local_addresses(self.proxies[instance].url), port=self.ports.own(instance))
        addresses = addresses.with_agents(self.call_relays.addresses_for(instance))
        return addresses.with_stubs(stubs).with_stores(self.contract, self.store_relays.locations_for(instance))

    def start_job(self, job: Callable[[], None]) -> None:
        threading.Thread(target=job, name="simmatrix-signal", daemon=True).start()

    def run_beside(self, instance: str, command: Sequence[str], stdin: bytes) -> OneShotProgram:
        launch, folder = self.launches[instance], self.contract.folder
        variables = self._local_variables(launch, self.addresses_beside(instance))
        invocation = Invocation(command, folder, variables, self.contract.python_folders, self.wrapper(launch, folder))
        return self._local.run_once("the signal's command", invocation, stdin)

    def terminate(self, instance: str) -> None:
        self.programs[instance].terminate()

    def kill(self, instance: str) -> None:
        self.programs[instance].kill()

    def pause(self, instance: str) -> None:
        self.programs[instance].pause()

    def resume(self, instance: str) -> None:
        self.programs[instance].resume()

    def exit_status(self, instance: str) -> int | None:
        return self.programs[instance].status()

    def output(self, instance: str) -> str:
        self._local.catch_up(instance)
        return self.outputs.whole(instance)

    def latest_output(self, instance: str) -> str:
        self._local.catch_up(instance)
        return self.outputs.latest(instance)

    def connections(self, launch: Launch) -> list[dict[str, Any]]:
        """The instance's connections, as its own host's broker reports them."""
        own = {line.client_id for line in list(self.proxies[launch.name].lines.values())}
        return [each for each in self.cluster.connections(launch.host) if each["cid"] in own] if own else []

    def _plain_subscriptions(self, launch: Launch) -> list[Subscription]:
        return [Subscription(each["subject"], each.get("qgroup", "")) for each in details(self.connections(launch))]

    def subscriptions(self, instance: str) -> Collection[Subscription]:
        if not (launch := self.launches.get(instance)):
            return []
        found = self._plain_subscriptions(launch)
        if found and self.contract.bus.jetstream:
            reports = self.cluster.jetstream_reports()
            return [*found, *consumers.consumers_read(reports, instance, found, self.recorder.pulls)]
        return found

    def is_connected(self, instance: str) -> bool:
        return instance in self.launches and bool(self.connections(self.launches[instance]))

    def unlinked(self) -> str | None:
        return self.cluster.unlinked(self.setup.hosts)

    def cut(self, host: int) -> None:
        self.cluster.set_cut(host, True)

    def reconnect(self, host: int) -> None:
        self.cluster.set_cut(host, False)

    def restart_broker(self, host: int) -> None:
        self.cluster.restart(host)

    def publish(self, host: int, message: Message) -> None:
        self.cluster.brokers[host].publish(Publish(message.subject, message.reply, message.headers, message.payload))

    def close(self) -> None:
        with uninterrupted():
            self.undo.close()
