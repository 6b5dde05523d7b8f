"""Which trials are run: each signal; then whatever those leave open about joins, needs and the correlator."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from ...bus.nats.protocol import subjects
from ...contract.placeholders import used_in
from ...history.entries import Call, Message
from ...scenario.case import agent_of
from ..skeleton import is_described, is_told_window
from .trials import Arrangement, Attempt, Trials
from .turns import Turn

_DELIBERATE = 0.25  # seconds; an agent that answers sooner is not waiting for more input
_MOST_PAIRED = 6


class Need(NamedTuple):
    name: str
    """An agent or a stub."""
    subject: str = ""
    """The subscription on which that agent is asked."""


class Experiments:
    def __init__(self, trials: Trials) -> None:
        self.trials, self.survey, self.contract = trials, trials.survey, trials.contract
        self.notes: list[str] = []
        self.window = self._find_correlator()
        self.healthy = [trials.run(Arrangement(signal)) for signal in self.survey.rounds]
        self.called_at_port: dict[tuple[str, str], list[str]] = defaultdict(list)
        """For an agent and a channel of its inputs."""
        for name in self.contract.agents:
            self._try_port(name)
        self._try_needs_down()
        for trial in self.healthy:
            for turn in trial.turns:
                self._try_without_earlier_inputs(trial, turn)
        self.pairs = self._try_pairs()

    def all_trials(self) -> list[Attempt]:
        return list(self.trials.done.values())

    def served(self) -> list[Need]:
        turns = [turn for trial in self.all_trials() for turn in trial.turns if turn.is_request]
        return list(dict.fromkeys(Need(turn.agent, self.trials.channel(turn)) for turn in turns))

    def senders(self, turn: Turn) -> list[str]:
        """The agent from which each of its inputs came."""
        trial = next(trial for trial in self.all_trials() if turn in trial.turns)
        sent = {message.id: each.agent for each in trial.turns for message in each.sent}
        return [sent.get(delivery.cause or 0, "") for delivery in turn.inputs]

    def asked(self, effect: Message | Call) -> list[Need]:
        """Nothing, for a message that is no request."""
        if isinstance(effect, Call):
            return [Need(effect.exchange.stub)]
        return [need for need in self.served() if effect.reply and subjects.covers(need.subject, effect.subject)]

    def overhears(self, turn: Turn) -> bool:
        """It was handed a request that another agent serves, and did nothing."""
        is_served = any(subjects.covers(need.subject, turn.inputs[0].subject) for need in self.served())
        return bool(is_served and turn.inputs[0].reply and not (turn.size or turn.is_request))

    def needs(self, turn: Turn) -> list[Need]:
        effects: list[Message | Call] = [*turn.sent, *turn.calls]
        seen = [need for effect in effects for need in self.asked(effect)]
        at_port = self.called_at_port.get((turn.agent, self.trials.channel(turn)), []) if turn.size else []
        return list(dict.fromkeys([*seen, *map(Need, at_port)]))

    def needs_without_input(self, agent: str) -> list[Need]:
        """Of an agent that is called at its port."""
        effects = [each for trial in self.all_trials() for each in trial.uncaused if agent_of(each.instance) == agent]
        return list(dict.fromkeys(need for effect in effects for need in self.asked(effect)))

    def lacks(self, trial: Attempt, turn: Turn) -> bool:
        """Whether what is down in that trial is something that this turn needs, at first hand or not."""
        channel, waiting = self.trials.channel(turn), [Need(turn.agent, self.trials.channel(turn))]
        if trial.setup.down in self.called_at_port.get((turn.agent, channel), ()):
            return True
        for need in waiting if trial.setup.down else ():
            turns = [t for each in self.all_trials() for t in each.turns_of(need.name)]
            further = [n for t in turns if self.trials.channel(t) == need.subject for n in self.needs(t)]
            further += self.needs_without_input(need.name) if not need.subject else []
            waiting += [each for each in dict.fromkeys(further) if each not in waiting]
        return any(need.name == trial.setup.down for need in waiting[1:])

    def _is_open(self, agent: str) -> bool:
        return not is_described(self.contract.agents[agent])

    def _find_correlator(self) -> float:
        """It waits, and then makes one thing of several inputs."""
        contract, trials = self.contract, self.trials
        for name, agent in contract.agents.items():
            if agent.window or any(handler.window for handler in agent.handlers):
                trials.fuse_at(name)
                return contract.window
        alone = trials.run(Arrangement(""))
        for name in filter(self._is_open, contract.agents):
            turns = [turn for turn in alone.turns_of(name) if turn.took >= _DELIBERATE and not turn.is_request]
            if self._fuses(alone, turns) and (not contract.window or is_told_window(contract, name)):
                trials.fuse_at(name)
                return contract.window or round(min(turn.took for turn in turns), 1)
        return 0.0

    def _fuses(self, alone: Attempt, turns: list[Turn]) -> bool:
        once, twice = self.survey.rounds[""].rows, self.survey.double.rows
        places = {change.place for turn in turns for change in turn.changes if not change.old}
        counts = [[len(rows.get(place, ())) for rows in (alone.rows, once, twice)] for place in places]
        return any(together < apart or 0 < double < 2 * apart for apart, together, double in counts)

    def _try_port(self, name: str) -> None:
        """Calls at a port cannot be seen. Its callers are those that act differently without it."""
        callers = [other for other in self.contract.agents if self._is_open(other) and self._may_call(other, name)]
        for healthy in self.healthy:
            reached = {(t.agent, self.trials.channel(t)) for t in healthy.turns if t.agent in callers and t.size}
            earlier = self.healthy[: self.healthy.index(healthy)]
            if reached - {(t.agent, self.trials.channel(t)) for trial in earlier for t in trial.turns if t.size}:
                without = self.trials.run(Arrangement(healthy.setup.signal, down=name))
                for caller in callers:
                    for channel in self._differing(healthy.turns_of(caller), without.turns_of(caller)):
                        known = self.called_at_port[caller, channel]
                        if name not in known:
                            known.append(name)

    def _may_call(self, caller: str, name: str) -> bool:
        contract, agent = self.contract, self.contract.agents[caller]
        is_taker = name == contract.signal.agent
        if (
            caller == name
            or is_taker
            or name not in self.survey.listening
            or any(n.name == name for n in self.served())
        ):
            return False
        addressed = used_in([*agent.command, *(contract.env | agent.env).values()]).get("address", set())
        return name in addressed or bool(contract.agents[name].port)

    def _differing(self, usual: list[Turn], without: list[Turn]) -> Iterator[str]:
        for one, other in zip(usual, without, strict=False):
            if self.trials.inputs(one) != self.trials.inputs(other):
                return
            if self._outline(one) != self._outline(other):
                yield self.trials.channel(one)

    def _outline(self, turn: Turn) -> Counter[object]:
        sent = [self.survey.channels.of(message.subject) for message in turn.sent]
        return Counter([*sent, *(call.exchange.stub for call in turn.calls), *(each.place for each in turn.changes)])

    def _try_needs_down(self) -> None:
        """Once for each way in which a caller acts while it has all that it needs."""
        tried: set[object] = set()
        for trial in self.healthy:
            for turn in trial.turns:
                for need in self.needs(turn) if self._is_open(turn.agent) else ():
                    way = need.name, turn.agent, self.trials.channel(turn), frozenset(self._outline(turn).items())
                    if way not in tried and need.name != turn.agent:
                        tried.add(way)
                        if mishap := self.trials.run(Arrangement(trial.setup.signal, down=need.name)).mishap:
                            self.notes.append(f"with {need.name} down, {mishap}")

    def _try_without_earlier_inputs(self, trial: Attempt, turn: Turn) -> None:
        """Shows whether it waited for them, or had done its work at one of them."""
        channel, name = self.trials.channel(turn), turn.agent
        own = [each for each in trial.turns_of(name) if not each.is_request]
        if turn not in own or not self._is_open(name) or name == self.trials.correlator:
            return
        earlier = own[: own.index(turn)]
        needed = {channel, *(self.trials.channel(each) for each in turn.lineage() if each.agent == name)}
        others = frozenset(map(self.trials.channel, earlier)) - needed
        is_known = any((s.deaf, s.withheld) == (name, others) for s in self.trials.done)
        if not others or is_known or not any(each.size for each in (*earlier, turn)):
            return
        alone = self.trials.run(Arrangement(trial.setup.signal, deaf=name, withheld=others))
        same = [each for each in alone.turns_of(name) if self.trials.channel(each) == channel]
        if len(others) > 1 and any(self._outline(turn) - self._outline(each) for each in same[-1:]):
            for other in sorted(others):
                self.trials.run(Arrangement(trial.setup.signal, deaf=name, withheld=frozenset([other])))

    def _try_pairs(self) -> dict[tuple[str, str], Attempt]:
        """The correlator gets two of its channels alone."""
        name = self.trials.correlator
        if not name or not self._is_open(name):
            return {}
        pairs: dict[tuple[str, str], Attempt] = {}
        for trial in self.healthy:
            channels = {channel for turn in trial.turns_of(name) for channel in self.trials.inputs(turn)}
            if len(channels) > _MOST_PAIRED:
                self.notes.append(f"{name} has too many inputs to try each pair; that all of them fuse is assumed")
                return {}
            for pair in combinations(sorted(channels), 2):
                withheld = frozenset(channels - set(pair))
                if pair not in pairs:
                    setup = Arrangement(trial.setup.signal, deaf=name, withheld=withheld)
                    pairs[pair] = self.trials.run(setup) if withheld else trial
        return pairs
