"""What a store that is a server has to offer, so that each instance can reach it through a relay of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from ..contract.keys.values import HostAndPort
from ..errors import CannotTell
from ..network.conversation import Conversation, Line
from ..network.tls import TlsOffer
from ..rule_chain import Rule, RuleChain, Step, StepKind
from .base import CaseDatabase
from .locations import Location

NO_STORE = "not a store of the contract (that is the db_url or db.NAME placeholder)"


def watches_stores(chain: RuleChain) -> bool:
    """Whether a rule counts on seeing all that the instances do there."""
    return chain.takes_asks or chain.takes_steps or any(type(rule).allows is not Rule.allows for rule in chain.rules)


def note_unseen(chain: RuleChain, what: str, advice: str = "") -> CannotTell | None:
    """Errors at stores are most of their claim, which then has no verdict. Other claims have their other points."""
    text = f"{what}, so no error, crash or hold-up can be tried there{advice}"
    if watches_stores(chain) and text not in chain.history.remarks:
        chain.history.remarks.append(text)
    return CannotTell(text) if chain.takes_asks else None


@dataclass(frozen=True)
class Caller:
    """The instance at the client's end of a relay."""

    instance: str
    chain: RuleChain
    now: Callable[[], float]
    """Seconds since the case began, on the agents' clock."""
    tls: TlsOffer
    doubts: list[str]
    """The history's."""
    give_up: Callable[[str], None]
    """Ends the case without a verdict."""
    is_in_process: bool = False
    thread: Callable[[], int] = lambda: 0
    """In-process: which of its threads has sent the latest bytes."""

    def refuse(self, action: str) -> None:
        self.give_up(f"{self.instance} {action}. The in-process backend cannot run that faithfully: use @process")

    def goes_unseen(self, store: str, cause: str) -> None:
        connection = f"a connection to the store {store} that {cause}"
        if self.is_in_process:
            self.refuse(f"has {connection}")
        elif error := note_unseen(self.chain, f"{self.instance} has {connection}"):
            self.give_up(error.text)

    def delay_before(self, kind: StepKind, store: str, *, writes: bool, detail: str = "") -> float:
        if not self.chain.takes_steps:
            return 0.0
        step = Step(self.instance, kind, self.now(), frozenset([store]), writes, detail, self.thread())
        return self.chain.delay_before(step)


class StoreConversation(Conversation, ABC):
    """In-process it is called between the agents' turns, and virtual time stands still while it awaits the server."""

    def __init__(self, line: Line, caller: Caller) -> None:
        super().__init__(line)
        self.caller = caller
        self._is_cut_off = False

    @property
    def is_cut_off(self) -> bool:
        """The instance has crashed. It must hear nothing more, and nothing more of it may reach the server."""
        self._is_cut_off = self._is_cut_off or self.caller.instance in self.caller.chain.crashed
        return self._is_cut_off

    @property
    @abstractmethod
    def awaits_server(self) -> bool:
        """The server has yet to answer something that it was sent."""

    def is_blocked(self) -> bool:
        """Whether that answer cannot come until another client acts. Asked in-process, and may take real time."""
        return False


class ServerStore(ABC):
    """One for each case and store. `databases` has all the stores of the case, by name."""

    def __init__(self, name: str, databases: Mapping[str, CaseDatabase]) -> None:
        self.name = name
        self.location = Location(databases[name].path, databases[name].url)
        """For the harness, which goes direct."""

    @property
    def address(self) -> HostAndPort | str:
        """Where the server listens. A string is the path of a Unix socket."""
        url = urlsplit(self.location.url)
        return HostAndPort(str(url.hostname), url.port or 0)

    def location_at(self, relay: str) -> Location:
        """For an instance whose relay listens at that `host:port`."""
        url = urlsplit(self.location.url)
        login, at, _ = url.netloc.rpartition("@")
        return self.location._replace(url=url._replace(netloc=f"{login}{at}{relay}").geturl())

    @abstractmethod
    def converse(self, caller: Caller, line: Line) -> StoreConversation:
        """For each connection, once the server has taken it."""

    def is_bypassed(self) -> bool:
        """Whether somebody has connected to it who is not the harness, and not through a relay."""
        return False

    def close(self) -> None:  # noqa: B027
        """Of what it has opened for itself."""
