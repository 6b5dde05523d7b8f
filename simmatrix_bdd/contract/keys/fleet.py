"""What a contract holds. The docstrings of the keys are shown by editors, through the JSON Schema."""

import pkgutil
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from pydantic import Field, JsonValue, PrivateAttr

from .. import placeholders
from ..payloads import leaves
from ..python_commands import is_python_command
from .agent import Agent
from .bus import Bus
from .claims import CLAIMS, Claim, Promises, Sentence, StateKeys
from .journeys import Journey
from .llm import Llm
from .previous import Previous
from .section import Section
from .signal import NamedSignal, Signal, earlier_parts, signal_name
from .stores import MAIN, Database, Store
from .stubs import Stub
from .values import Address, Many, Name, StepText, Verbatim

BackendName = Literal["in-process", "process", "docker"]
BACKENDS: tuple[BackendName, ...] = get_args(BackendName)
if TYPE_CHECKING:
    FaultName = str
else:  # a fault has the name of its file, so adding one changes nothing here
    _FAULT_FILES = pkgutil.iter_modules([str(Path(__file__).parents[2] / "faults" / "chaos")])
    FaultName = Literal[tuple(file.name for file in _FAULT_FILES)]


class Docker(Section):
    compose: Many[str] = Field(min_length=1)
    """Compose files, used unchanged."""
    broker: str
    """The service that runs nats-server."""
    data_dir: str | None = None
    """The folder of the SQLite files inside containers."""
    database: str | None = None
    """A PostgreSQL service, in place of every store's `server`."""
    support: Many[str] = ()
    """Other services, always up."""


class Matrix(Section):
    max_rows: int = Field(default=2000, ge=1)
    """Above this many rows, features/matrix/ holds a covering sample."""
    topology: bool | None = None
    """`false`: one host only. That is the default when an agent is durable."""


class Pending(Section):
    down: Many[Name]
    """The agents that are down, stopped or cut off, and the stubs that are down or failing."""
    reason: str
    """Printed in the feature and beside the skipped scenario."""
    backend: BackendName | None = None
    """The question is open on this backend only."""
    then: Many[StepText] = ()
    """Steps that do not hold yet. Without them, the matching scenarios become pending."""


class ExceptionEntry(Section):
    down: Many[Name] = ()
    """Exactly the agents that are down, and the stubs that are down or failing."""
    signal: Name | None = None
    """One of `signals`. Default: the usual one."""
    reason: str
    """Printed in the feature."""
    then: Many[StepText] = Field(min_length=1)
    """Steps that are asserted in place of the predicted ones."""


class ValidatorUse(Section):
    use: str
    """A built-in validator, or module:Class."""
    name: Name | None = None
    """What its result is called. Default: `use`."""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """The arguments of its `__init__`."""


class TypeKeys(Section):
    description: str = ""
    """What readers of the features call it, such as "the parcel"."""


class Contract(Section):
    """A fleet of NATS agents, described once."""

    version: Literal[1]
    """The format version."""
    fleet: Name
    """The fleet's name."""
    description: str = ""
    """A sentence for the readers of the features."""
    backend: BackendName = "in-process"
    """For scenarios with no backend tag."""
    features: str = "features"
    """behave's folder, in which features are written."""
    subfolder: Name | None = None
    """A folder in `features` for the generated features, which keeps them apart from a project's own."""
    pythonpath: Many[str] = (".",)
    """Folders that hold the agents' own code."""
    env: dict[str, Verbatim] = Field(default_factory=dict)
    """Variables for every agent."""
    signal: Signal
    """What sets the fleet going."""
    signals: dict[Name, NamedSignal] = Field(default_factory=dict)
    """Further signals, each as it differs from `signal`. Each multiplies the matrix, unless it uses `earlier`."""
    journeys: dict[Sentence, Journey] = Field(default_factory=dict)
    """Titles, each with signals and waits. `signal` is the usual one. Every claim is tried along each."""
    types: dict[Name, TypeKeys] = Field(default_factory=dict)
    """Words for the types that handlers store and publish."""
    bus: Bus = Bus()
    """The brokers, and how long to wait for them."""
    database: Database = Database()
    """The fleet's one store, or the one called `main`."""
    databases: dict[Name, Database] = Field(default_factory=dict)
    """Stores by name. Each is at {{ db.NAME.url }} and the like."""
    labels: dict[Name, dict[str, Many[str | int | float | bool]]] = Field(default_factory=dict)
    """Named tests on an evidence row: for each column, the values that count."""
    expect: Many[StepText] = ()
    """Then-steps added to every generated scenario that expects an entity. With no correlator: the usual outcome."""
    promises: Promises = Promises()
    """Rules about values."""
    survives: Many[Claim] = ()
    """The troubles after which the end state is that of an undisturbed run, for every agent that can fail."""
    state: StateKeys = StateKeys()
    """What claims do not compare."""
    previous: Previous = Previous()
    """The version that the claim `upgrades` starts from."""
    docker: Docker | None = None
    """For the docker backend."""
    matrix: Matrix = Matrix()
    """Its size."""
    pending: Many[Pending] = ()
    """Known open questions."""
    exceptions: Many[ExceptionEntry] = ()
    """Cases whose right outcome is not what the handlers predict."""
    faults: Many[FaultName] = ()
    """The faults that chaos.feature tries on each agent."""
    validators: Many[str | ValidatorUse] = ()
    """Observers that ride along in every scenario."""
    llm: Llm | None = None
    """The scripted model."""
    stubs: dict[Name, Stub] = Field(default_factory=dict)
    """Outside HTTP services, by name. Each is at {{ stub.NAME }}."""
    reaches: Many[Address] = ()
    """Other servers that processes may connect to, where `bus.address` or a `port` has shut them off."""
    agents: dict[Name, Agent] = Field(min_length=1)
    """The fleet, by name."""

    _file: Path = PrivateAttr()

    def __hash__(self) -> int:
        return id(self)

    def __eq__(self, other: object) -> bool:
        return self is other

    @cached_property
    def file(self) -> Path:
        return self._file

    @cached_property
    def folder(self) -> Path:
        return self.file.parent

    @cached_property
    def features_folder(self) -> Path:
        return self.folder / self.features

    @cached_property
    def generated_folder(self) -> Path:
        return self.features_folder / (self.subfolder or "")

    @cached_property
    def python_folders(self) -> tuple[Path, ...]:
        return tuple((self.folder / entry).resolve() for entry in self.pythonpath)

    @cached_property
    def has_flow(self) -> bool:
        """Without one nothing is predicted, and the fleet is observed instead."""
        return any(agent.has_part_in_a_flow for agent in self.agents.values())

    def ports_open_to(self, name: str) -> tuple[str, ...]:
        """With no flow to say who calls whom, it may call any other agent whose code fixes its port."""
        fixed = (other for other, agent in self.agents.items() if agent.port and not agent.bystander)
        return () if self.has_flow else tuple(other for other in fixed if other != name)

    @cached_property
    def window(self) -> float:
        """The correlator's, or 0."""
        windows = (keys.window for agent in self.agents.values() for keys in agent.all_handlers)
        return next(filter(None, windows), 0.0)

    @cached_property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """The members of each declared group."""
        names = dict.fromkeys(agent.group for agent in self.agents.values() if agent.group)
        return {group: tuple(name for name, agent in self.agents.items() if agent.group == group) for group in names}

    @cached_property
    def stores(self) -> dict[str, Store]:
        """A contract that names none has a SQLite file all the same."""
        has_single = "database" in self.model_fields_set or not self.databases
        single = {MAIN: Store(MAIN, ("database",), self.database)} if has_single else {}
        return single | {name: Store(name, ("databases", name), keys) for name, keys in self.databases.items()}

    @cached_property
    def stores_in_volume(self) -> list[Store]:
        """SQLite files on docker. Where no store has a `server`, `docker.database` takes the single one's place."""
        has_service = self.docker and self.docker.database
        is_replaced = has_service and not any(store.keys.server for store in self.stores.values())
        return [s for s in self.stores.values() if s.kind == "file" and (s.is_named or not is_replaced)]

    def stores_with(self, query: str) -> list[Store]:
        return [store for store in self.stores.values() if query in store.query_names]

    @cached_property
    def fallible(self) -> tuple[str, ...]:
        """The agents and stubs that generated scenarios may take down."""
        agents = [name for name, agent in self.agents.items() if agent.can_fail]
        return (*agents, *(name for name, stub in self.stubs.items() if stub.can_fail))

    def claims_of(self, name: str) -> tuple[Claim, ...]:
        agent = self.agents[name]
        if "survives" in agent.model_fields_set:
            return tuple(dict.fromkeys(agent.survives))
        return tuple(dict.fromkeys(self.survives)) if agent.can_fail and not agent.bystander else ()

    @cached_property
    def has_previous(self) -> bool:
        previous = self.previous
        return bool(
            previous.git or previous.pythonpath or previous.env or any(a.previous for a in self.agents.values())
        )

    @property
    def possible_claims(self) -> tuple[Claim, ...]:
        return tuple(claim for claim in CLAIMS if claim != "upgrades" or self.has_previous)

    @cached_property
    def durable(self) -> bool:
        return any(agent.durable for agent in self.agents.values())

    @cached_property
    def topology(self) -> bool:
        return not self.durable if self.matrix.topology is None else self.matrix.topology

    @cached_property
    def all_signals(self) -> dict[str | None, Signal]:
        """By name, each with all its keys. The usual one is under `None`."""
        return {None: self.signal} | {name: own.over(self.signal) for name, own in self.signals.items()}

    def signal_named(self, name: str | None) -> Signal:
        return self.all_signals[name]

    @cached_property
    def earlier_of(self) -> dict[str, tuple[str, ...]]:
        """For each signal, those that it can only follow."""
        return {
            name or "": tuple(sorted({signal_name(part[0]) for part in earlier_parts(signal) if part}))
            for name, signal in self.all_signals.items()
        }

    @cached_property
    def opening_signals(self) -> tuple[str, ...]:
        """The named ones that follow no other. Only they and the usual one have a part in the flow."""
        return tuple(name for name in self.signals if not self.earlier_of[name])

    def leading_up_to(self, name: str) -> list[str]:
        """The signals that have to be sent before this one, in an order that works."""
        before = (each for earlier in self.earlier_of[name] for each in (*self.leading_up_to(earlier), earlier))
        return list(dict.fromkeys(before))

    @cached_property
    def has_fixed_addresses(self) -> bool:
        ports = any(agent.port for agent in self.agents.values())
        return ports or bool(self.bus.address) or any(store.keys.address for store in self.stores.values())

    def has_port(self, name: str) -> bool:
        agent = self.agents[name]
        texts = [*agent.command, *(self.env | agent.env).values()]
        return bool(agent.port) or "port" in placeholders.used_in(texts)

    def is_called_at_its_port(self, name: str) -> bool:
        """Whether the `needs` of others mean its port, and not a subject."""
        return name in self.agents and not self.agents[name].served and self.has_port(name)

    @cached_property
    def listeners(self) -> frozenset[str]:
        """The agents that the harness or another agent connects to. They are ready once their port answers."""
        takers = {signal.agent for signal in self.all_signals.values()}
        texts = [text for agent in self.agents.values() for text in (*agent.command, *agent.env.values())]
        texts += [text for signal in self.all_signals.values() for text in (*signal.command, *signal.headers.values())]
        texts += [text for signal in self.all_signals.values() for text in leaves(signal.payload)]
        texts += [text for agent in self.agents.values() if agent.stand_in for text in leaves(agent.stand_in.payload)]
        addressed = placeholders.used_in([*texts, *self.env.values()]).get("address", set())
        needed = {name for agent in self.agents.values() for keys in (agent, *agent.handlers) for name in keys.needs}
        needed |= {other for name in self.agents for other in self.ports_open_to(name)}
        called = takers | addressed | set(filter(self.is_called_at_its_port, needed))
        return frozenset(name for name in self.agents if name in called and self.has_port(name))

    def program(self, name: str, backend: BackendName) -> str | None:
        """The key that says how `backend` runs this agent, if there is one."""
        keys = {"in-process": ("python",), "process": ("command", "python"), "docker": ("service",)}[backend]
        key = next((key for key in (*keys, "stand_in") if getattr(self.agents[name], key)), None)
        is_runnable = backend == "in-process" and is_python_command(self.agents[name].command)
        return "command" if key is None and is_runnable else key

    def is_meant_for(self, backend: BackendName) -> bool:
        """Whether to choose it unasked. A `command` may run in-process, but was written for a process."""
        has_commands = any(self.program(name, backend) == "command" for name in self.agents)
        return not self.obstacle(backend) and not (backend == "in-process" and has_commands)

    def obstacle(self, backend: BackendName) -> str | None:
        """Why `backend` cannot run this fleet on any machine, or `None`."""
        if backend == "in-process" and any(signal.command for signal in self.all_signals.values()):
            return "a signal by command needs @process or @docker"
        if backend == "in-process" and self.reaches:
            return "reaches leads outside the case, so it needs @process"
        if backend == "docker" and not self.docker:
            return "the contract has no docker section"
        for store in self.stores.values():
            if obstacle := store.obstacle(backend):
                return obstacle
        if missing := [name for name in self.agents if not self.program(name, backend)]:
            wanted = {"in-process": "python", "process": "command, python", "docker": "service"}[backend]
            has_command = backend == "in-process" and any(self.agents[name].command for name in missing)
            hint = (
                " (a command needs @process, unless it is {{ python }} with a script or with -m)" if has_command else ""
            )
            return f"no {wanted} or stand_in is given for {', '.join(missing)}{hint}"
        for name in self.agents:
            if self.program(name, backend) == "stand_in" and self._works_off_the_bus(name):
                return f"a stand-in only speaks NATS, so it cannot play {name}, which takes or makes other calls"
        return None

    def _works_off_the_bus(self, name: str) -> bool:
        agent = self.agents[name]
        needs = [needed for keys in (agent, *agent.handlers) for needed in keys.needs]
        is_taker = any(signal.agent == name for signal in self.all_signals.values())
        return (
            is_taker or name in self.listeners or any(n in self.stubs or self.is_called_at_its_port(n) for n in needs)
        )
