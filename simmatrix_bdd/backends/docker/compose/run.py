"""What lasts for a docker run: images, a network, support services, and a model container of each service."""

import itertools
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from ....bus.nats.real.cluster import Cluster
from ....contract import Contract
from ....contract.keys.stores import Store
from ....network.authority import Authority
from ....network.closable_port import ClosablePort
from ....network.relay_thread import RelayThread
from ...background import submit
from ...base import Launch, fixed_broker_hosts
from ...cleanup import ENGINE_FILE, RunFolder
from ...real.backend import RealBackend
from ...releases import Releases
from ..broker import CLIENT_PORT, MONITOR_PORT, ContainerBroker
from ..engine.background_jobs import BackgroundJobs
from ..engine.client import LABEL, Json, connect, find_engine, trying
from ..engine.clone import mounts_of
from ..engine.container import Container
from ..engine.data import SEED_VOLUME, fetch_seed
from ..engine.volume import Volume
from ..network.own_loopback import loopback_address
from ..network.run_network import RunNetwork
from ..postgres import PostgresService
from ..redis import REDIS_PORT, ContainerRedis, service_for
from ..stores import template_for
from .override import NETWORK, POSTGRES_PORT
from .previous import PreviousServices
from .project import Project, is_job, names_of
from .service_ports import service_ports
from .support import await_support, has_ended_well, is_up
from .trust import CA_FOLDER
from .volumes_from import spell_out

_SERVICE_LABEL = "com.docker.compose.service"


class ComposeRun(RealBackend):
    name = "docker"
    models: dict[str, Json]

    def __init__(self, contract: Contract) -> None:
        super().__init__(contract)
        self.loopback_address = loopback_address(contract)
        engine = find_engine()
        self.run = RunFolder()
        try:
            self.api = self.run.undo.enter_context(connect(engine))
            self.pool = self.run.undo.enter_context(ThreadPoolExecutor(16, "simmatrix-docker"))
            self.background_jobs = self.run.undo.enter_context(closing(BackgroundJobs()))
            self.project = Project(contract)
            (self.run.folder / ENGINE_FILE).write_text(engine)
            with trying("set up the run"):
                self._set_up()
        except BaseException:
            self.close()
            raise

    def _set_up(self) -> None:
        api, project, run = self.api, self.project, self.run
        self.versions["Docker Engine"] = api.version()["Version"]
        project.create(run.id, run.folder)
        self.labels = {LABEL: run.id}
        self._find_models()
        self.service_ports = service_ports(self.contract, project.services, self.models)
        self.network = RunNetwork(api, f"{run.id}_{NETWORK}", self.labels, run.undo)
        self.broker_names = names_of(project.services, project.broker)
        self.client_ports = {CLIENT_PORT}
        if (fixed := self.contract.bus.address) and not self.loopback_address:
            self.broker_names.append(fixed.host)
            self.client_ports.add(fixed.port)
        self.database_names = names_of(project.services, project.database) if project.database else []
        self._find_redis_services()
        self.network.open_fixed_ports({MONITOR_PORT, POSTGRES_PORT, REDIS_PORT, *self.client_ports})
        self.broker_image = api.inspect_image(self.models[project.broker]["Image"])
        hosts = [
            *self.broker_names,
            *self.database_names,
            *self.redis_names,
            *fixed_broker_hosts(self.contract),
            str(self.network.relay_address),
        ]
        self.authority = Authority(run.folder, hosts)
        self.trust_bind = self._share_authority()
        mounts = [mount for model in self.models.values() for mount in mounts_of(model)]
        self.replaced = frozenset(
            source for source, at in mounts if source and str(PurePosixPath(at)) == project.data_dir
        )
        self.lasting_volumes = {source for service in project.support for source, _ in mounts_of(self.models[service])}
        run.undo.callback(self.remove_idle_clusters)
        self.numbers = itertools.count(1)
        if project.support:
            project.start_support()
        self.await_support()
        self.seed = self._seed() if any(project.seeding.values()) else None
        self.releases = self._releases()

    def await_support(self) -> None:
        """Also before each case: one that has died since must not pass for a fault of the fleet."""
        for service in self.project.support:
            ready, what = (
                (has_ended_well, "finish") if is_job(self.project.services, service) else (is_up, "become healthy")
            )
            with trying(f'look at the service "{service}"'):
                await_support(self.api, service, self.models[service]["Id"], ready, what)

    def fill_lent(self, name: str, volume: str) -> None:
        """The engine fills an empty volume from the image of the first container that is created with it."""
        lent = self.lent[name]
        keeper = self.keeper(f"{volume}-lender", volume, lent.image, lent.target)
        keeper.create()
        keeper.remove()

    def _share_authority(self) -> str:
        """Puts its certificate into a volume, and returns how a container mounts that."""
        volume, folder = f"{self.run.id}-trust", self.run.folder / "trust"
        folder.mkdir()
        shutil.copy(self.authority.ca_file, folder)
        self.api.create_volume(volume, labels=self.labels)
        keeper = self.keeper(volume, volume)
        keeper.create()
        Volume(self.api, keeper.name).fill(folder)
        keeper.remove()
        return f"{volume}:{CA_FOLDER}:ro"

    def _seed(self) -> Path:
        folder, keeper = self.run.folder / "seed", self.keeper(f"{self.run.id}-seed", f"{self.run.id}_{SEED_VOLUME}")
        keeper.create()
        fetch_seed(Volume(self.api, keeper.name), self.contract, folder)
        return folder

    def keeper(self, name: str, volume: str, image: str = "", target: str = "/files") -> Container:
        """The engine reaches a volume only through a container that mounts it."""
        config = {
            "Image": image or self.broker_image["Id"],
            "Cmd": ["never-started"],
            "Labels": self.labels,
            "HostConfig": {"Binds": [f"{volume}:{target}"], "NetworkMode": "none"},
        }
        return Container(self.api, name, config, print)

    def _releases(self) -> Releases:
        service = self.project.database
        server = PostgresService(self.api, service, self.models[service]["Id"]) if service else None
        variables = [value for name in self.project.agents for value in self.models[name]["Config"]["Env"] or []]
        make, in_volume = partial(template_for, server, variables), self.contract.stores_in_volume
        return Releases(
            self.contract,
            "docker",
            self.run.folder,
            self.run.undo,
            make,
            in_volume,
            lambda name: self._previous.is_the_same(name),
        )

    @cached_property
    def _previous(self) -> PreviousServices:
        return PreviousServices(self.contract, self.project, self.releases.previous)

    def service_of(self, launch: Launch) -> str:
        """Those of the previous version are built when a case first needs one."""
        if launch.contract is self.contract:
            return str(launch.service)
        service = self._previous.names[launch.agent]
        if service not in self.models:
            with trying("set up the previous version"):
                self._previous.create(self.run.folder)
                self._find_models()
        return service

    def _find_models(self) -> None:
        """The containers that Compose has created, by service. Their copies do not have its labels."""
        labels = [f"{LABEL}={self.run.id}", _SERVICE_LABEL]
        created = self.api.containers(all=True, filters={"label": labels})
        self.models = {each["Labels"][_SERVICE_LABEL]: self.api.inspect_container(each) for each in created}
        self.lent = spell_out(self.models, self.project.services)

    def start_redis(self, store: Store) -> ContainerRedis | None:
        if not (service := self._redis_services[store.name]):
            return None
        name = f"{self.run.id}-redis{next(self.numbers)}"
        return ContainerRedis(self.api, name, self.models[service], self.network.name, self.labels)

    def _find_redis_services(self) -> None:
        support = {name: self.models[name] for name in self.project.support}
        stores = [store for store in self.contract.stores.values() if store.keys.redis]
        self._redis_services = {store.name: service_for(store, support) for store in stores}
        self.only_redis = stores[0].name if len(stores) == 1 else ""
        service = self._redis_services.get(self.only_redis)
        self.redis_names = names_of(self.project.services, service) if service else []
        """They lead each container to its own relay. Several stores could not be told apart by their port."""

    def make_cluster(self, relay_thread: RelayThread, undo: ExitStack) -> Cluster:
        removals: list[Callable[[], None]] = []
        undo.callback(self.background_jobs.add, partial(self.together, removals))

        def make_broker(host: int) -> ContainerBroker:
            name = f"{self.run.id}-broker{next(self.numbers)}-host{host}"
            broker = ContainerBroker(host, self.api, name, self.broker_image, self.network.name, self.labels)
            removals.append(broker.container.remove)
            return broker

        make_gate = partial(
            ClosablePort, relay_thread, expose=lambda port: undo.enter_context(self.network.exposing(port))
        )
        return Cluster(make_broker, make_gate, self.contract.bus)

    def together(self, actions: Iterable[Callable[[], object]]) -> None:
        """The engine spends most of each call waiting."""
        wait(futures := [submit(self.pool, action) for action in actions])
        for future in futures:
            future.result()
