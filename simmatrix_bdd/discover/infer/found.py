"""The description of one discovered handler."""

from dataclasses import dataclass, field

from ..observe.experiments import Need
from .records import RecordKind
from .rules import BySignal, Rule


@dataclass(eq=False)
class Found:
    agent: str
    rule: Rule
    serves: bool = False
    needs: tuple[Need, ...] = ()
    reached: set[str] = field(default_factory=set)
    """The signals after which it triggered."""
    active: set[str] = field(default_factory=set)
    """Those of them for which it did anything."""
    produces: dict[str, BySignal] = field(default_factory=dict)
    otherwise: dict[str, BySignal] = field(default_factory=dict)
    stores: dict[RecordKind, BySignal] = field(default_factory=dict)
    on_error: list[str] = field(default_factory=list)
    retries: bool | None = None
    window: float = 0.0
    type: str = ""
    types: dict[str, str] = field(default_factory=dict)
    """Of the channels whose messages are called otherwise."""

    @property
    def is_idle(self) -> bool:
        return not (self.produces or self.otherwise or self.stores or self.needs or self.window)

    def type_of(self, channel: str) -> str:
        return self.types.get(channel, self.type)
