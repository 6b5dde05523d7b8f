"""An error: one thing that an agent asks of something else fails, once."""

from dataclasses import dataclass
from functools import partial

from ...contract import did_you_mean
from ...deployment import Deployment
from ...errors import CannotTell, Harm, PointMissed
from ...scenario.asks import JETSTREAM, LOST_ANSWERS, Ask, AskKind, Way
from ...scenario.case import agent_of, known_agent
from ...scenario.phrase import Phrase
from .. import remedies
from ..asks import Asked, AskLog
from ..gate import Gate, GatedTrouble
from ..recovery import await_recovery

_MOST_RESTARTS = 5


@dataclass(frozen=True)
class Fail(GatedTrouble):
    """A `connection`, `statement`, `commit`, `command`, `call`, `request`, `publish` or `ack`, counted from this step.

    [Errors](claims.md#errors) has the targets and the ways. An agent that exits over it is started again.
    """

    kind, phrase = "fail", Phrase('{ask:AskKind} {k:Count} of {agent:Name} to "{target:Quoted}" {way:Way}')
    takes_asks, is_the_same_on_real_brokers = True, False
    agent: str
    ask: AskKind
    k: int
    target: str
    """A service, or one action there."""
    way: Way

    def begin(self, fleet: Deployment) -> None:
        contract = fleet.contract
        known_agent(contract, self.agent)
        services = [*contract.stores, *contract.stubs, *contract.agents, JETSTREAM]
        if (service := self.target.partition(": ")[0]) not in services and self.ask != "command":  # of any bucket
            raise CannotTell(f'unknown store, stub or agent "{service}"; {did_you_mean(service, services)}')
        gate = Gate(fleet, self, "")
        gate.why_missed = partial(_why_missed, Failing(gate, self))

    def remedy(self, harm: Harm) -> str:
        if self.way in LOST_ANSWERS:
            return (
                "With no answer, it may have happened all the same. Set a timeout, and try again with the same "
                "idempotency key or message id, or look first whether it has happened."
            )
        if harm == "doubled":
            return f"The retry does again what had been done before the error. {remedies.IDEMPOTENT}"
        retry = (
            "Roll back and try again, or hand the message back with nak(). "
            "Acknowledge, or answer with success, only once the work is done."
        )
        return f"{retry} {remedies.OUTBOX}" if self.ask == "publish" else retry

    def means(self, ask: Ask) -> bool:
        is_own = (agent_of(ask.instance), ask.kind) == (self.agent, self.ask)
        return is_own and self.target in (ask.service, ask.target)

    def goes_on(self, failures: int, seconds: float) -> bool:
        """Whether the next try fails too, after so many have, and so long after the first."""
        return False

    def is_ready(self, gate: Gate) -> bool:
        return self._rule(gate).failed is not None

    def strike(self, gate: Gate) -> None:
        failing = self._rule(gate)
        assert failing.failed
        if self.way not in failing.failed.ask.ways:
            ways = ", ".join(failing.failed.ask.ways)
            raise PointMissed(f"on {gate.fleet.backend} this cannot happen: {self.sentence()}. It can end in: {ways}")
        await_recovery(gate, failing.failed, self.way, failing.retry)

    def _rule(self, gate: Gate) -> "Failing":
        return next(rule for rule in failings(gate.fleet) if rule.gate is gate)


class Failing(AskLog):
    """It stays on the chain, to see what the agent does next."""

    def __init__(self, gate: Gate, trouble: Fail) -> None:
        self.gate, self.trouble = gate, trouble
        self.failed: Asked | None = None
        self.printed_before = 0
        """How much that instance had printed before the trouble's step."""
        self._count, self._index = 0, 0
        self._outputs = {instance: len(text) for instance, text in gate.fleet.outputs().items()}
        super().__init__(gate.fleet)

    def fails(self, ask: Ask) -> Way | None:
        super().fails(ask)
        if not self.trouble.means(ask):
            return None
        self._count += 1
        if self._count == self.trouble.k:
            self.printed_before = self._outputs.get(ask.instance, 0)
            self.failed, self._index = self.entries[-1], len(self.entries)
        elif not self.failed or not self.trouble.goes_on(self._count - self.trouble.k, self._since(self.failed)):
            return None
        self.gate.note_strike(ask.instance)
        self.fleet.restarts_left += _MOST_RESTARTS
        return self.trouble.way if self.trouble.way in ask.ways else None

    def _since(self, asked: Asked) -> float:
        return self.fleet.world.now() - asked.time

    def afterwards(self) -> list[Asked]:
        """What that agent has asked since."""
        return [each for each in self.entries[self._index :] if agent_of(each.ask.instance) == self.trouble.agent]

    def retry(self) -> Asked | None:
        return next((each for each in self.afterwards() if self.failed and each.ask.repeats(self.failed.ask)), None)


def failings(fleet: Deployment) -> list[Failing]:
    return [rule for rule in fleet.chain.rules if isinstance(rule, Failing)]


def _why_missed(failing: Failing) -> str:
    asked = dict.fromkeys(f'{ask.kind} to "{ask.target}"' for _, ask in failing.afterwards())
    return (
        f"What {failing.trouble.agent} asked, as far as {failing.fleet.backend} sees: {', '.join(asked) or 'nothing'}."
    )
