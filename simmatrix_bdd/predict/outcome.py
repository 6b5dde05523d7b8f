"""What the oracle predicts."""

from collections import Counter
from dataclasses import dataclass, field

from ..contract import ExceptionEntry
from .handler import Handler, Product


@dataclass(frozen=True)
class Entity:
    evidence: Counter[str]
    sensors: int


@dataclass
class Outcome:
    """What one event brings about; added up, what a timeline does."""

    published: Counter[str] = field(default_factory=Counter)
    subjects: Counter[str] = field(default_factory=Counter)
    stored: Counter[str] = field(default_factory=Counter)
    delivered: Counter[str] = field(default_factory=Counter)
    """To sinks, by the type of their handler."""
    entities: int = 0
    made: tuple[Entity, ...] = ()
    """The entities of the latest event."""
    chance: str | None = None
    """Why the real outcome may differ from this one without anything being wrong."""
    calls: Counter[str] = field(default_factory=Counter)
    """That each stub has taken."""
    possible_calls: Counter[str] = field(default_factory=Counter)
    """Further ones, by handlers that need something else too and may have found it missing first."""
    accepted: bool | None = None
    """Of the latest event, if that is a signal whose answer follows from the contract."""
    status: int | None = None
    """The HTTP status that the contract gives an accepted one."""
    exception: ExceptionEntry | None = None
    """The entry of the contract that holds in place of all this."""
    taken: set[Handler | Product] = field(default_factory=set)
    """The handlers that triggered, and what they published."""
    stranded: set[str] = field(default_factory=set)
    """The agents that found something that they need out of reach."""
    signals: tuple[str, ...] = ()
    """By name, which is empty for the usual one."""
    lacked: bool = False
    """An agent or a stub was missing, or a host was cut off."""

    @property
    def entity(self) -> Entity | None:
        """The first of the latest event."""
        return self.made[0] if self.made else None

    @property
    def has_effects(self) -> bool:
        return bool(self.published or self.stored or self.delivered or self.entities or self.calls)

    def __add__(self, later: "Outcome") -> "Outcome":
        return Outcome(
            published=self.published + later.published,
            subjects=self.subjects + later.subjects,
            stored=self.stored + later.stored,
            delivered=self.delivered + later.delivered,
            entities=self.entities + later.entities,
            made=later.made,
            chance=self.chance or later.chance,
            calls=self.calls + later.calls,
            possible_calls=self.possible_calls + later.possible_calls,
            accepted=later.accepted,
            status=later.status,
            exception=self.exception or later.exception,
            taken=self.taken | later.taken,
            stranded=self.stranded | later.stranded,
            signals=self.signals + later.signals,
            lacked=self.lacked or later.lacked,
        )
