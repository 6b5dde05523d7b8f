"""The keys of one agent."""

from typing import Literal

from pydantic import Field, JsonValue

from ...bus.nats.protocol import subjects
from .claims import Claim
from .handlers import HandlerKeys
from .previous import PreviousAgent
from .section import Section
from .values import Durable, EntryPoint, InstanceCount, Many, Name, Port, Regex, Verbatim


class StandIn(Section):
    payload: JsonValue = Field(default_factory=dict)
    """What it publishes or replies. `input` is the JSON that triggered it."""
    origin: str | None = None
    """For `any`, `all`, `after` and `limit`: what inputs of one origin share, such as "{{ input.root_id }}"."""
    drops: str | None = None
    """For `dropped_by`: true of the inputs that it ignores, such as "{{ input.amount > 500 }}"."""


class Agent(HandlerKeys):
    description: str = ""
    """What readers of the features call it, such as "the warehouse"."""
    handlers: Many[HandlerKeys] = ()
    """What it does. An agent with one handler writes that handler's keys directly."""
    bystander: bool = False
    """It runs beside the flow. Its traffic is not counted, and its absence must change nothing."""
    group: Name | None = None
    """A plural noun for steps and tags."""
    instances: Many[InstanceCount] = Field((1,), min_length=1)
    """The instance counts to try. The first is the usual one."""
    queue: bool = False
    """Its instances share a queue group."""
    shared_state: bool = False
    """With `queue`: its instances share what they have heard, as in a database. For `any`, `all`, `after`, `limit`."""
    durable: Durable = False
    """It reads through a JetStream consumer. If it does so for only some of its inputs: their subjects."""
    can_fail: bool = True
    """`false`: never down, restarted or cut off in a generated scenario."""
    survives: Many[Claim] = ()
    """The troubles that it survives, in place of the fleet's list."""
    gives_up_on: Many[Name] = ()
    """Stubs, agents and stores that it may do without after one error, as it does while they are down."""
    python: EntryPoint | None = None
    """module:function, which takes no arguments and runs until stopped; or a module, to run as `__main__`."""
    command: Many[Verbatim] = ()
    """A program in any language, as an argument list."""
    service: str | None = None
    """A service of the compose files."""
    port: Port | None = None
    """A TCP port that its code fixes. Otherwise {{ port }} is a free one."""
    workdir: str | None = None
    """Its working folder as a process, such as "{{ case_dir }}". Default: the contract's folder."""
    warm: bool = True
    """`false`: as a process, it always starts in a fresh interpreter."""
    stand_in: StandIn | None = None
    """The harness plays this agent where it has no program."""
    ready_log: Regex | None = None
    """It is ready only once its output also matches this."""
    env: dict[str, Verbatim] = Field(default_factory=dict)
    """Its own variables."""
    previous: PreviousAgent | None = None
    """How its previous version differs, beyond what the fleet's `previous` says."""
    probe: Many[Verbatim] = ()
    """A command that exits 0 when the agent can work on this machine."""
    tier: Literal["core", "extended"] = "core"
    """A missing core agent is an error. A missing extended one skips the scenarios that need it."""

    @property
    def all_handlers(self) -> tuple[HandlerKeys, ...]:
        """Those under `handlers`, or else the one whose keys stand in the agent itself."""
        serves_with_effect = self.serves and (self.produces or self.stores or self.otherwise or self.on_error)
        return self.handlers or ((self,) if (self.consumes or serves_with_effect) and not self.bystander else ())

    def is_durable_on(self, channel: str) -> bool:
        return self.durable if isinstance(self.durable, bool) else subjects.any_covers(self.durable, channel)

    @property
    def has_part_in_a_flow(self) -> bool:
        """Whether any key says what it does. `needs` may only open the way to another agent's port."""
        keys = self.model_fields_set & {"handlers", *HandlerKeys.model_fields}
        return not self.bystander and bool(keys - {"needs"})

    @property
    def served(self) -> tuple[str, ...]:
        return tuple(keys.serves for keys in (self, *self.handlers) if keys.serves)
