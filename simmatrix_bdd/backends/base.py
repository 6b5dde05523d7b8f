"""Defines what the harness needs of a backend, which is a place where a fleet can run.

A backend starts, stops, links and observes, and no more. Its methods act and return: they never wait for an
agent. Readiness, settling, time limits and verdicts belong to the harness, which is written once. A backend raises
CannotTell when its own machinery fails. Abilities that not every backend has are the protocols at the end.
"""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from os import environ
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from ..bus.nats.protocol.subscription import Subscription
from ..bus.nats.stand_in_terms import SCRIPT
from ..contract import Contract
from ..contract.keys.stores import MAIN
from ..contract.placeholders import PlaceholderError, fill_text, names_in, used_in
from ..errors import CannotTell
from ..history.entries import Message
from ..history.record import History
from ..rule_chain import RuleChain
from ..scenario.draws import Draws
from ..stores import Stage, Stores
from ..stores.locations import Location, Members, members_of
from ..stubs import Stubs
from ..stubs.llm import ScriptedModel
from .releases import Releases

TERMINAL = "SIMMATRIX_TERMINAL"
"""A worker's variable: the descriptor to which a debugger writes. Empty where nobody is there to answer."""


@dataclass(frozen=True)
class Addresses:
    """Where things are, as one instance sees them. The fields are placeholders."""

    nats_url: str
    case_dir: str
    db_path: str
    db_url: str
    db: Mapping[str, Members]
    ca_file: str
    llm_url: str = ""
    port: int = 0
    address: Mapping[str, str] = field(default_factory=dict)
    stub: Mapping[str, str] = field(default_factory=dict)
    stub_tls: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, contract: Contract, nats_url: str, case_dir: str, stores: Mapping[str, Location], ca_file: str
    ) -> "Addresses":
        return cls(nats_url, case_dir, "", "", {}, ca_file).with_stores(contract, stores)

    def with_stores(self, contract: Contract, stores: Mapping[str, Location]) -> "Addresses":
        """The others stay where they are."""
        db = {name: members_of(contract.stores[name], location) for name, location in stores.items()}
        path, url = stores.get(MAIN, (self.db_path, self.db_url))
        return replace(self, db_path=path, db_url=url, db={**self.db, **db})

    def with_agents(self, places: Mapping[str, str]) -> "Addresses":
        """The others stay where they are."""
        return replace(self, address={**self.address, **places})

    def with_stubs(self, places: Mapping[str, str]) -> "Addresses":
        """`places` has the `host:port` of each, where it takes both schemes."""
        plain, tls = ({name: f"{scheme}://{at}" for name, at in places.items()} for scheme in ("http", "https"))
        return replace(self, stub=plain, stub_tls=tls)


@dataclass(frozen=True)
class Launch:
    """One instance and how to run it. Exactly one of `python`, `command` and `service` is set."""

    name: str
    agent: str
    host: int
    contract: Contract
    """Of the version that it runs."""
    python: str | None = None
    """module:function, or a module. A stand-in has this on every backend, and runs beside the harness."""
    command: tuple[str, ...] = ()
    service: str | None = None
    stand_in: Callable[[Mapping[str, Any]], dict[str, str]] | None = None
    """For a stand-in: makes the variables that tell it what to play, from the placeholders."""

    @property
    def _templates(self) -> dict[str, str]:
        return self.contract.env | self.contract.agents[self.agent].env

    def placeholders(self, addresses: Addresses) -> dict[str, Any]:
        own = {"agent": self.agent, "instance": self.name, "host": self.host}
        return fixed_placeholders(self.contract) | vars(addresses) | own

    def variables(self, addresses: Addresses) -> dict[str, str]:
        """The variables that the contract gives this instance, filled in."""
        values = self.placeholders(addresses)
        filled = {key: self._fill(text, values) for key, text in self._templates.items()}
        return filled | self.stand_in(values) if self.stand_in else filled

    def is_given_ca_file(self) -> bool:
        return "ca_file" in used_in([*self.command, *self._templates.values()])

    def trust(self, variables: Mapping[str, str], others: Collection[str] = ()) -> dict[str, str]:
        """The variables that have it trust the run's authority, or none if it says for itself whom it trusts.

        `others` are the names of the variables that it has from elsewhere than the contract.
        """
        templates = dict.fromkeys(others, "") | self._templates
        has_own = any("ca_file" not in names_in(text) for name, text in templates.items() if name in variables)
        return {} if has_own or self.stand_in else dict(variables)

    def varying_variables(self) -> list[str]:
        """Those that may be another in the next case, or for another instance."""
        fixed = {*fixed_placeholders(self.contract), "agent"}
        varying = [key for key, text in self._templates.items() if names_in(text) - fixed]
        return [*varying, SCRIPT] if self.stand_in else varying

    def arguments(self, addresses: Addresses) -> list[str]:
        values = self.placeholders(addresses)
        return [self._fill(argument, values) for argument in self.command]

    def workdir(self, addresses: Addresses) -> Path:
        template = self.contract.agents[self.agent].workdir
        if self.stand_in or not template:
            return self.contract.folder
        folder = (self.contract.folder / self._fill(template, self.placeholders(addresses))).resolve()
        if folder.is_relative_to(Path(addresses.case_dir).resolve()):
            folder.mkdir(parents=True, exist_ok=True)
        elif not folder.is_dir():
            raise CannotTell(f"{self.name}: its workdir {folder} is no folder; only one under case_dir is made for it")
        return folder

    def _fill(self, text: str, values: Mapping[str, Any]) -> str:
        try:
            return fill_text(text, values)
        except PlaceholderError as error:
            raise CannotTell(f"{self.name}: {error}") from None


def fixed_placeholders(contract: Contract) -> dict[str, Any]:
    return {"python": sys.executable, "contract_dir": str(contract.folder), "env": environ, "window": contract.window}


def fixed_broker_hosts(contract: Contract) -> list[str]:
    return [contract.bus.address.host] if contract.bus.address else []


def private_home(case_dir: Path) -> dict[str, str]:
    """The variables that keep an agent out of the caller's home. The folder `HOME` is made here."""
    home = case_dir / "home"
    home.mkdir(exist_ok=True)
    folders = {"CONFIG": ".config", "CACHE": ".cache", "DATA": ".local/share", "STATE": ".local/state"}
    return {"HOME": str(home)} | {f"XDG_{kind}_HOME": f"{home}/{folder}" for kind, folder in folders.items()}


def no_proxy() -> dict[str, str]:
    """Where the caller has an HTTP proxy, the variables that keep calls to stubs and other agents away from it."""
    has_proxy = any(name in environ for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"))
    spared = environ.get("no_proxy") or environ.get("NO_PROXY")
    if not has_proxy or spared == "*":
        return {}
    hosts = ",".join(filter(None, [spared, "127.0.0.1,localhost"]))
    return {"no_proxy": hosts, "NO_PROXY": hosts}


@dataclass(frozen=True)
class CaseSetup:
    hosts: int
    """Hosts are numbered from 1. Each has a broker, and all are linked."""
    launches: Sequence[Launch]
    """Every instance that the case is known to start, now or later. `start` may still be given another."""
    draws: Draws
    history: History
    chain: RuleChain
    """The world shows it all that crosses the edge of an instance."""
    restore: Path | None = None
    """A folder written by `World.save`, to start from in place of an empty database."""
    model: ScriptedModel | None = None
    """The world opens it. Agents reach it through `Addresses.llm_url`."""
    stubs: Stubs | None = None
    """The world opens them, so that their calls stand in one order with its messages."""
    variant: int = 0
    """Runs of one case that have to show what may differ between them are numbered."""
    stage: Stage = "new"


class OneShotProgram(Protocol):
    """A program that runs once, and is killed with the case at the latest."""

    def status(self) -> int | None: ...

    def output(self) -> str: ...


class World(Protocol):
    """One case's brokers, database and instances. It opens with the brokers up and no instance started."""

    @property
    def stores(self) -> Stores: ...

    @property
    def tick(self) -> float:
        """How often, in seconds, it is worth reading the database while waiting for it to come to rest."""

    @property
    def addresses(self) -> Addresses:
        """The placeholders for a signal's payload."""

    def now(self) -> float:
        """Seconds since the case began, on the clock that the history uses."""

    def wall_clock(self) -> datetime:
        """The time of day, in UTC, as the agents see it."""

    def advance(self, seconds: float) -> None:
        """Let at most `seconds` pass. Return early when there may be something new to see."""

    def expects_work(self, until: float) -> bool:
        """Whether an agent may be set to work by then with no new message: by a timer, or by a redelivery."""

    def awaits_ack(self) -> bool:
        """Whether JetStream has handed a running agent a message that it has not acknowledged."""

    def start(self, launch: Launch) -> None:
        """Start an instance, or start it again after it ended, perhaps at another version."""

    def terminate(self, instance: str) -> None:
        """Send SIGTERM."""

    def kill(self, instance: str) -> None:
        """Send SIGKILL."""

    def pause(self, instance: str) -> None:
        """Freeze it, as SIGSTOP does. Its connections stay open."""

    def resume(self, instance: str) -> None: ...

    def exit_status(self, instance: str) -> int | None:
        """`None` while it runs. Negative for a signal."""

    def output(self, instance: str) -> str:
        """What it wrote to stdout and stderr, over all its starts. The middle of a long one is left out."""

    def latest_output(self, instance: str) -> str:
        """The same, since its latest start."""

    def subscriptions(self, instance: str) -> Collection[Subscription]:
        """What the broker of the instance's own host shows for it now; nothing once its connections are gone."""

    def is_connected(self, instance: str) -> bool:
        """To its broker."""

    def unlinked(self) -> str | None:
        """What has yet to happen until every link and every subscription has reached all brokers that it should."""

    def cut(self, host: int) -> None:
        """Cut a host's broker from all others. What crosses the cut is lost, not delayed."""

    def reconnect(self, host: int) -> None: ...

    def restart_broker(self, host: int) -> None:
        """Kill that broker and start it again at the same address. Its clients have to reconnect by themselves."""

    def hang_up(self, instance: str) -> None:
        """Its broker loses its connections."""

    def set_broker_away(self, instance: str, is_away: bool) -> None:
        """While it is away, that instance has no connection to it, and new ones are refused."""

    def publish(self, host: int, message: Message) -> None:
        """Publish as the harness, on that host's broker."""

    def deliver(self, instance: str, message: Message) -> bool:
        """Hand a message to this instance alone. False when it has no plain subscription that matches."""

    def acknowledge(self, ack_subject: str, word: bytes) -> None:
        """Answer a JetStream delivery in its reader's place."""

    def own_port(self, instance: str) -> int:
        """The port as the instance itself knows it."""

    def port_to(self, instance: str) -> int:
        """A loopback port of this machine that leads there, over restarts too."""

    def is_listening(self, instance: str) -> bool: ...

    def addresses_of(self, instance: str) -> Addresses:
        """As the instance itself sees them."""

    def addresses_beside(self, instance: str) -> Addresses:
        """As a program that `run_beside` starts sees them."""

    def start_job(self, job: Callable[[], None]) -> None:
        """Run it beside the case, where `port_to` holds. It may block."""

    def run_beside(self, instance: str, command: Sequence[str], stdin: bytes) -> OneShotProgram:
        """On this machine. What it publishes at `nats_url` counts as the instance's."""

    def save(self, folder: Path) -> None:
        """Write the database and the case's files into the empty `folder`, in a form that every backend restores."""

    def close(self) -> None:
        """Kill and remove all that the case made. Safe to call twice."""


class Backend(Protocol):
    """What lasts for a run: templates, images and support services. Built as `Backend(contract)`."""

    @property
    def versions(self) -> Mapping[str, str]:
        """Of the programs that it has used so far, by name."""

    @property
    def releases(self) -> Releases: ...

    def open(self, setup: CaseSetup) -> World: ...

    def close(self) -> None: ...


@runtime_checkable
class OnThisMachine(Protocol):
    def pid(self, instance: str) -> int:
        """Of its latest start."""


@runtime_checkable
class OnVirtualTime(Protocol):
    def leap_towards(self, until: float) -> None:
        """Like `advance`, but cheap, since it goes on whatever is sent. It ends early when an instance does."""


@runtime_checkable
class Debugging(Protocol):
    def stop_at(self, mark: int, reason: str) -> None:
        """Open a debugger when the history makes the mark with that id, which an earlier run of the case has shown."""


@runtime_checkable
class StartingWarm(Protocol):
    def started_warm(self) -> Collection[str]:
        """The instances that have come from a warm interpreter."""


@runtime_checkable
class Sharing(Protocol):
    """Its agents do not see this machine's files."""

    def share(self, source: Path, name: str, *, beside: bool) -> str:
        """Copy a file to `name` under the case's folder, and return its path as the agents see it.

        With `beside`, that path also holds a copy for a program that `run_beside` starts.
        """
