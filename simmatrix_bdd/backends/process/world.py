"""Runs one case on this machine, with fresh stores and a process for each instance."""

import tempfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from ...bus.nats.real.cluster import Cluster
from ...contract import Contract
from ...contract.keys.values import HostAndPort
from ...network.authority import Authority
from ...network.closable_port import ClosablePort
from ...network.relay_thread import RelayThread
from ...predict.flow import flow_of
from ...stores.locations import tcp_address
from ..base import Addresses, CaseSetup, Launch, fixed_broker_hosts
from ..case_files import restore_case, save_case
from ..cleanup import RunFolder, remove_folder
from ..real.backend import RealBackend
from ..real.children import Child
from ..real.world import RealWorld
from ..releases import Releases
from .fixed_addresses import OwnNetworks, Ways, on_loopback
from .server import LocalBroker, find_server


class ProcessBackend(RealBackend):
    name = "process"

    def __init__(self, contract: Contract) -> None:
        super().__init__(contract)
        self.server = find_server()
        with ExitStack() as made:
            self.run = made.enter_context(closing(RunFolder()))
            self.releases = Releases(contract, "process", self.run.folder, self.run.undo)
            self.run.undo.callback(self.remove_idle_clusters)
            made.pop_all()
        # Workers share warm interpreters, in which a library may have read the authority already.
        self.authority = Authority(self.shared_warm_folder or self.run.folder, fixed_broker_hosts(contract))

    def open(self, setup: CaseSetup) -> "ProcessWorld":
        return ProcessWorld(self, setup)

    def make_cluster(self, relay_thread: RelayThread, undo: ExitStack) -> Cluster:
        logs = Path(tempfile.mkdtemp(prefix="brokers-", dir=self.run.folder), "logs")
        undo.callback(remove_folder, logs.parent)
        logs.mkdir()

        def make_broker(host: int) -> LocalBroker:
            broker = LocalBroker(host, self.server, logs)
            undo.callback(broker.kill)
            return broker

        return Cluster(make_broker, partial(ClosablePort, relay_thread), self.contract.bus)


class ProcessWorld(RealWorld):
    tick = 0.05

    def __init__(self, backend: ProcessBackend, setup: CaseSetup) -> None:
        self._backend = backend
        super().__init__(backend, setup)

    def build(self) -> None:
        self._networks = OwnNetworks(self.relay_thread, self.logs, self.undo)
        databases = self._backend.releases.templates.copy(self.setup.stage, self.case_dir, self.undo)
        if self.setup.restore:
            restore_case(self.setup.restore, self.case_dir)
        self.cluster.grow(self.setup.hosts)
        self.open_stores(databases)
        if self.setup.stubs and self.contract.has_fixed_addresses:
            self.setup.stubs.watchers.append(self._offer_stubs)

    @property
    def addresses(self) -> Addresses:
        return self.local_addresses(f"nats://127.0.0.1:{self.cluster.brokers[1].client_port}")

    def port_to(self, instance: str) -> int:
        port = super().port_to(instance)
        if self.contract.has_fixed_addresses:
            self._networks.open_entrance(instance, port, self.own_port(instance))
        return port

    def pid(self, instance: str) -> int:
        child = self.programs[instance]
        assert isinstance(child, Child)
        return child.pid

    def is_listening(self, instance: str) -> bool:
        if self.contract.has_fixed_addresses:
            return self._networks.answers(instance, self.own_port(instance))
        return super().is_listening(instance)

    def wrapper(self, launch: Launch, folder: Path) -> list[str]:
        if launch.stand_in or not self.contract.has_fixed_addresses:
            return []
        wrapper = self._networks.wrapper(launch.name, self._ways_out(launch), folder)
        self._offer_stubs()
        return wrapper

    def _offer_stubs(self) -> None:
        if stubs := self.setup.stubs:
            for instance in self.launches:
                for port in stubs.ports_of(instance).values():
                    self._networks.offer_stub(instance, port, is_up=not stubs.is_shut(port))

    def _ways_out(self, launch: Launch) -> Ways:
        """What placeholders name keeps its address. Fixed ones lead to the broker, and to the agents that it needs."""
        contract, broker = self.contract, self.proxies[launch.name].port
        agents = {name: self.call_relays.port_for(launch.name, name) for name in contract.listeners}
        ports = {broker, self.llm_port, *agents.values()}
        ways = {on_loopback(port): on_loopback(port) for port in ports if port and port != self.own_port(launch.name)}
        ways |= {address: address for address in contract.reaches}
        ways |= self._ways_to_stores(launch.name)
        if contract.bus.address:
            ways[contract.bus.address] = on_loopback(broker)
        for name in flow_of(contract).needs_of[launch.agent]:
            fixed = contract.agents[name].port if name in agents else None
            if fixed and fixed != self.own_port(launch.name):
                ways.setdefault(HostAndPort("localhost", fixed), on_loopback(agents[name]))
        return ways

    def _ways_to_stores(self, instance: str) -> Ways:
        """Where a store has a relay, the server's own address leads there too.

        Stores may share a server and spell its host differently, while an agent's network has one port for them all.
        """
        relays = {name: on_loopback(port) for name, port in self.store_relays.ports_of(instance).items()}
        ways = {relay: relay for relay in relays.values()}
        first_on_port: dict[int, HostAndPort] = {}
        for name, members in self.addresses.db.items():
            if address := tcp_address(members):
                way = relays.get(name, address)
                ways[address] = first_on_port.setdefault(address.port, way) if name in relays else way
                if own_address := self.contract.stores[name].keys.address:
                    ways[own_address] = way
        return ways

    def save(self, folder: Path) -> None:
        save_case(self.contract, self.case_dir, self.stores, folder)
