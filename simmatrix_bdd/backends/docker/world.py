"""Runs one case on docker, with a new container for each instance and new volumes."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...bus.nats.protocol.subscription import Subscription
from ...errors import CannotTell
from ...network.authority import TRUST_VARIABLES
from ...predict.flow import flow_of
from ...scenario.case import agent_of
from ...stores.locations import Location
from ..base import Addresses, CaseSetup, Launch
from ..case_files import restore_case
from ..cleanup import uninterrupted
from ..real.world import RealWorld
from .broker import CLIENT_PORT
from .compose.names import aliases, host_name
from .compose.override import POSTGRES_PORT
from .compose.project import names_of
from .compose.run import ComposeRun
from .compose.trust import CA_PATH, own_variables
from .engine.client import Json
from .engine.clone import Storage, clone_config
from .engine.data import volume_files
from .engine.execute import Hooks
from .engine.prefetch import Prefetcher
from .engine.volume import VolumeDatabase, recover
from .instance import ContainerInstance
from .network.own_loopback import OwnLoopback, Routes
from .network.stub_routes import StubRoutes
from .redis import REDIS_PORT
from .stores import seen_from_containers


class DockerWorld(RealWorld):
    tick = 0.25

    def __init__(self, compose: ComposeRun, prefetcher: Prefetcher, setup: CaseSetup) -> None:
        self._compose, self._prefetcher = compose, prefetcher
        self._api = compose.api
        self._entrances: dict[str, int] = {}
        self._instances: dict[str, ContainerInstance] = {}
        self._settings: dict[str, tuple[str, Json]] = {}
        """By instance: the service, and what its container was made from."""
        self._relayed: dict[str, dict[str, Location]] = {}
        """By instance: where its container finds the stores that are servers."""
        self._callees: dict[str, dict[str, str]] = {}
        """Likewise, the agents that it calls through a relay."""
        self._just_started: list[str] = []
        self._llm_url = ""
        super().__init__(compose, setup)

    def build(self) -> None:
        compose = self._compose
        compose.await_support()
        self.open_stores(compose.releases.templates.copy(self.setup.stage, self.case_dir, self.undo))
        if saved := self.setup.restore or compose.seed:
            restore_case(saved, self.case_dir)
        with uninterrupted():  # the engine would finish a call that the teardown had overtaken
            self._make_storage()
            self.cluster.grow(self.setup.hosts)
        self._locations = {
            name: seen_from_containers(
                self.contract, self.contract.stores[name], here, self._storage.data_dir, self.expose
            )
            for name, here in self.stores.locations.items()
        }
        in_service = (
            name
            for name in compose.releases.templates.new
            if compose.database_names and name in self.store_relays.servers
        )
        self._on_service = next(in_service, None)
        """A store of `docker.database`. The names of that service lead each container to its own relay."""
        self._stub_routes = StubRoutes(compose.network, self.setup.stubs)
        self.undo.callback(self._stub_routes.close)
        if self.llm_port:
            self._llm_url = f"http://{self.expose(self.llm_port)}"

    def expose(self, port: int) -> str:
        """The `host:port` at which containers reach that port of this machine's loopback, until the case ends."""
        return self.undo.enter_context(self._compose.network.exposing(port))

    def reach(self, instance: str, port: int) -> int:
        """A loopback port of this machine that leads to that port of the instance's container, until the case ends.

        It may be asked for before the instance starts. While nothing listens there, it takes a call and hangs up.
        """
        return self.undo.enter_context(self._compose.network.reaching(partial(self._endpoint, instance), port))

    def answers(self, instance: str, port: int) -> bool:
        """Whether that port of the instance's container takes connections just now."""
        return self._compose.network.answers(self._endpoint(instance), port)

    def _endpoint(self, instance: str) -> str:
        return self._instances[instance].endpoint if instance in self._instances else ""

    def _is_container(self, instance: str) -> bool:
        known = {launch.name: launch for launch in self.setup.launches} | self.launches
        return bool(known[instance].service if instance in known else self.contract.agents[agent_of(instance)].service)

    def own_port(self, instance: str) -> int:
        declared = self._compose.service_ports.get(agent_of(instance))
        return declared if declared and self._is_container(instance) else super().own_port(instance)

    def port_to(self, instance: str) -> int:
        if not self._is_container(instance):
            return super().port_to(instance)
        if instance not in self._entrances:
            self._entrances[instance] = self.reach(instance, self.own_port(instance))
        return self._entrances[instance]

    def is_listening(self, instance: str) -> bool:
        if not self._is_container(instance):
            return super().is_listening(instance)
        return self.answers(instance, self.own_port(instance))

    def addresses_of(self, instance: str) -> Addresses:
        if not self._is_container(instance):
            return self.addresses_beside(instance)
        if instance not in self._relayed:
            self._relayed[instance] = self.store_relays.locations_for(instance, self.expose)
            self._callees[instance] = self.call_relays.addresses_for(instance, self.expose)
        addresses = replace(self.addresses, port=self.own_port(instance)).with_agents(self._callees[instance])
        return addresses.with_stubs(self._stub_routes.places_for(instance)).with_stores(
            self.contract, self._relayed[instance]
        )

    def addresses_beside(self, instance: str) -> Addresses:
        addresses = super().addresses_beside(instance)
        return replace(addresses, port=self.port_to(instance)) if addresses.port else addresses

    def share(self, source: Path, name: str, *, beside: bool) -> str:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            copy = Path(folder, name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
            self._resources.data.fill(Path(folder))
            if not beside:
                return f"{self._storage.data_dir}/{name}"
            local = self.case_dir / name
            local.parent.mkdir(parents=True, exist_ok=True)
            return str(copy.replace(local))

    def _make_storage(self) -> None:
        compose = self._compose
        self._resources = resources = self._prefetcher.resources()
        self.undo.callback(compose.background_jobs.add, resources.remove)
        self.undo.callback(lambda: compose.together(each.leave_network for each in self._instances.values()))
        volume, data = resources.data, resources.data_volume
        volume.fill(self.case_dir)
        data_dir, files = compose.project.data_dir, volume_files(self.contract)
        commands_name_files = any(signal.command and signal.files for signal in self.contract.all_signals.values())
        mirror = str(self.case_dir) if commands_name_files else None
        self._storage = Storage(data, data_dir, list(files.values()), compose.replaced, resources.own_volume, mirror)
        for name, file in files.items():
            self.stores.databases[name] = VolumeDatabase(volume, file, self.stores.databases[name], self._frozen)

    @property
    def addresses(self) -> Addresses:
        """The same on every host: in each container, the broker's names lead to its own proxy."""
        hosts = {name: host_name(self.contract, self._resources.case, name) for name in self.contract.listeners}
        agents = {name: f"{host}:{self.own_port(f'{name}-1')}" for name, host in hosts.items()}
        nats_url = f"nats://{self._compose.project.broker}:{CLIENT_PORT}"
        addresses = Addresses.of(self.contract, nats_url, self._storage.data_dir, self._locations, CA_PATH)
        return replace(addresses, llm_url=self._llm_url, address=agents)

    def trust(self, launch: Launch) -> dict[str, str]:
        own = own_variables(self._compose.models[self._compose.service_of(launch)]) if launch.service else []
        return launch.trust(dict.fromkeys(TRUST_VARIABLES, CA_PATH), own)

    def start(self, launch: Launch) -> None:
        if not launch.service:
            return super().start(launch)
        service, before = self._compose.service_of(launch), self.launches.get(launch.name)
        with uninterrupted():
            self.proxy(launch)
            self.launches[launch.name] = launch
            if before and before.contract is not launch.contract:
                self._instances.pop(launch.name).leave_network()
            if launch.name not in self._instances:
                self.programs[launch.name] = self._instances[launch.name] = self._make_instance(launch, service)
            self._instances[launch.name].start(self._compose.pool, self.outputs.begin(launch.name))
        self._just_started.append(launch.name)

    def _make_instance(self, launch: Launch, service: str) -> ContainerInstance:
        compose, network = self._compose, self._compose.network
        usual = str(self.contract.agents[launch.agent].service)  # others call both versions by that name
        config = clone_config(
            compose.models[service],
            self.trust(launch) | launch.variables(self.addresses_of(launch.name)),
            self._storage,
            aliases=aliases(self.contract, self._resources.case, launch, names_of(compose.project.services, usual)),
            links=dict.fromkeys(
                [*compose.broker_names, *compose.redis_names, *(compose.database_names if self._on_service else ())],
                network.relay.name,
            ),
        )
        config["HostConfig"]["Binds"].append(compose.trust_bind)
        for lacking in compose.project.not_from_files(service):
            self.setup.history.doubts.append(f"{launch.agent} lacks {lacking}, since that does not come from a file")
        ways = self._loopback_routes(launch)
        existing = self._prefetcher.existing(self._resources, launch.name, config)
        name = existing or self._resources.container_name(service)
        loopback = OwnLoopback(network, f"{name}-loopback", config, ways) if ways else None
        hooks = Hooks(self._api, service, compose.project.services[service])
        instance = ContainerInstance(self._api, name, config, hooks, loopback)
        self._resources.removals[name] = instance.remove
        if existing:
            instance.take_existing()
        if not loopback:
            self._settings[launch.name] = service, config
        network.routes[instance.endpoint] = partial(self._route, launch.name)
        self.undo.callback(network.routes.pop, instance.endpoint)
        return instance

    def _loopback_routes(self, launch: Launch) -> Routes:
        """Code that has its broker on loopback finds there the fixed ports of the agents that it needs, too."""
        contract, address = self.contract, self._compose.loopback_address
        if not address or not contract.bus.address:
            return {}
        ways = {(address, contract.bus.address.port): partial(self._route, launch.name, CLIENT_PORT)}
        for name in flow_of(contract).needs_of[launch.agent]:
            fixed = contract.agents[name].port if name in contract.listeners else None
            if fixed and fixed != self.own_port(launch.name):
                port = partial(self.call_relays.port_for, launch.name, name)
                port()  # opened now, since a call looks it up on another thread
                ways.setdefault(("127.0.0.1", fixed), port)
        return ways

    def _route(self, instance: str, port: int) -> int:
        proxy = self.proxies[instance]
        if port == REDIS_PORT and self._compose.redis_names:
            return self.store_relays.ports_of(instance)[self._compose.only_redis]
        if port == POSTGRES_PORT and self._on_service:
            return self.store_relays.ports_of(instance)[self._on_service]
        return proxy.port if port in self._compose.client_ports else proxy.broker.monitor_port

    def now(self) -> float:
        """Told only once the engine has started what it was given, so that a slow engine uses up no agent's time."""
        for name in list(self._just_started):
            self._instances[name].await_engine()
        return super().now()

    def subscriptions(self, instance: str) -> Collection[Subscription]:
        """One whose hook has failed must not pass for ready."""
        if instance in self._instances:
            self._instances[instance].check_started()
        return super().subscriptions(instance)

    def observe(self) -> None:
        while self._just_started:
            self._instances[self._just_started.pop()].check_started()
        for problem in self._compose.network.problems:
            self.recorder.fail(problem)
        if self.setup.history.signals and self._settings:
            self._prefetcher.look_ahead(self._resources, self._settings)
            self._settings = {}
        super().observe()

    @contextmanager
    def _frozen(self) -> Iterator[None]:
        containers = [instance.container for instance in self._instances.values()]
        moving = [container for container in containers if container.running and not container.paused]
        try:
            self._compose.together(container.pause for container in moving)
            yield
        finally:
            self._compose.together(container.resume for container in moving)

    def save(self, folder: Path) -> None:
        files = volume_files(self.contract)
        if len(files) < len(self.contract.stores):
            raise CannotTell("only SQLite databases can be saved, and on docker this fleet has another store")
        with self._frozen():
            self._resources.data.copy_to(folder)
        for file in files.values():
            recover(folder / "files" / file)
