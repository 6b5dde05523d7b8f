"""Experiments, each on a fresh fleet: one signal, perhaps with something down or kept from an agent."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from ...bus.nats.protocol import subjects
from ...deployment.changes import carry_out
from ...errors import CannotTell, FleetFailure
from ...history.entries import Call, Message
from ...scenario.case import agent_of
from ...scenario.events import Kill
from .observer import Observer
from .survey import Survey, is_listening, running
from .tables import Rows, inserted
from .turns import Pace, Stepper, Turn

_RETRIES = 5


class Arrangement(NamedTuple):
    signal: str
    down: str = ""
    """An agent or a stub."""
    deaf: str = ""
    """The agent from which the channels in `withheld` are kept."""
    withheld: frozenset[str] = frozenset()


@dataclass(eq=False)
class Attempt:
    setup: Arrangement
    turns: list[Turn]
    """Those that the signal led to."""
    uncaused: list[Message | Call]
    rows: Rows
    """The new ones, as they stood at the end."""
    mishap: str
    """What cut it short."""

    def turns_of(self, agent: str) -> list[Turn]:
        return [turn for turn in self.turns if turn.agent == agent]


class Trials:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.contract = survey, survey.contract
        self.done: dict[Arrangement, Attempt] = {}
        self.correlator: str | None = None
        self._sizes: dict[tuple[str, str, str], int] = {}
        """How much an agent does about a channel after a signal, where that has been seen at leisure."""

    def channel(self, turn: Turn) -> str:
        """What it was handed. A request goes by the subscription that took it."""
        subject = turn.inputs[0].subject
        served = [s.subject for s in self.survey.subscriptions[turn.agent] if subjects.covers(s.subject, subject)]
        return served[0] if turn.is_request and served else self.survey.channels.of(subject)

    def inputs(self, turn: Turn) -> list[str]:
        if turn.is_request:
            return [self.channel(turn)]
        return [self.survey.channels.of(delivery.subject) for delivery in turn.inputs]

    def fuse_at(self, correlator: str) -> None:
        """From now on, that agent gets its inputs together. What was seen without that no longer counts."""
        self.correlator = correlator
        self.done.clear()
        self._sizes = {key: size for key, size in self._sizes.items() if key[1] != correlator}

    def run(self, setup: Arrangement) -> Attempt:
        if setup not in self.done:
            while not (trial := self._run(setup)):
                continue
            self.done[setup] = trial
            for turn in trial.turns if setup == Arrangement(setup.signal) else ():
                key = setup.signal, turn.agent, self.channel(turn)
                self._sizes[key] = max(turn.size, self._sizes.get(key, 0))
        return self.done[setup]

    @contextmanager
    def fresh_fleet(self) -> Iterator[Observer]:
        survey = self.survey
        with running(self.contract, survey.backend, len(self.done) + 1) as fleet:
            observer = Observer(fleet, survey.background)

            def is_ready(name: str) -> bool:
                is_subscribed = len(observer.subscriptions(name)) >= len(survey.subscriptions[name])
                return is_subscribed and (name not in survey.listening or is_listening(observer, name))

            if not fleet.wait(lambda: all(map(is_ready, self.contract.agents))):
                raise CannotTell("the agents did not subscribe as they had in the first run")
            if survey.backend == "in-process":  # for rows that are written once, at the start
                observer.idle(survey.seconds / 3)
            yield observer

    def _run(self, setup: Arrangement) -> Attempt | None:
        """`None` if it has to be run again."""
        handed: Counter[tuple[str, str]] = Counter()
        most = self._most_inputs() + _RETRIES if setup != Arrangement(setup.signal) else float("inf")

        def withholds(agent: str, subject: str) -> bool:
            """An agent that lacks something may have its input sent again for ever."""
            channel = self.survey.channels.of(subject)
            if agent == setup.deaf and channel in setup.withheld:
                return True
            handed[agent, channel] += 1
            return handed[agent, channel] > most

        with self.fresh_fleet() as observer:
            if setup.down:  # all have started, since one may make another's stream
                carry_out(observer.fleet.deployment, Kill(setup.down))
            before, mishap = observer.rows(), ""
            stepper = Stepper(observer, withholds, self.correlator)
            try:
                stepper.play(setup.signal, self._pace(setup, observer, before))
            except (FleetFailure, CannotTell) as failure:
                if setup == Arrangement(setup.signal):
                    raise
                mishap = failure.summary.removesuffix(".")
                stepper.collect()
            for agent, channel in [key for key, count in handed.items() if count > most]:
                mishap = f"{agent} gets {channel} again and again"
            adrift = {message.id for message in stepper.uncaused}
            turns = [
                turn for turn in stepper.turns if turn.is_request or turn.lineage()[-1].inputs[0].cause not in adrift
            ]
            rows = inserted(before, observer.rows())
            if not mishap and self.survey.finds_slow_background(observer, self.survey.seen):
                return None
            return Attempt(setup, self._merged(turns), stepper.uncaused, rows, mishap)

    def _most_inputs(self) -> int:
        """That one agent has had in a healthy run."""
        healthy = [trial for setup, trial in self.done.items() if setup == Arrangement(setup.signal)]
        counts = (sum(len(turn.inputs) for turn in t.turns_of(name)) for t in healthy for name in self.contract.agents)
        return max(counts, default=0)

    def _pace(self, setup: Arrangement, observer: Observer, before: Rows) -> Pace:
        survey, quiet = self.survey, self.contract.bus.quiet
        margin = quiet / 10 if survey.backend == "in-process" else quiet
        leisure = max(each.took for each in survey.rounds.values()) * 1.1 + margin
        longest = max(leisure, survey.seconds)
        usual = survey.rounds[setup.signal]

        def owing() -> set[str]:
            """The agents that have not yet sent all that they did at their own pace. A poller's delay varies."""
            sent = {(agent_of(m.instance), survey.channels.of(m.subject)) for m in observer.sent()}
            return {agent for agent, subject in usual.sent if (agent, survey.channels.of(subject)) not in sent}

        def end() -> float:
            has_all = not owing() and usual.rows.keys() <= inserted(before, observer.rows()).keys()
            return leisure if has_all and not setup.down else longest

        def calm(turn: Turn) -> float:
            known = self._sizes.get((setup.signal, turn.agent, self.channel(turn)))
            is_done = known is not None and turn.size >= known and turn.agent not in (setup.deaf, self.correlator)
            is_held_up = bool(setup.down and known)  # it may be retrying
            if is_done:
                return margin / 5
            may_have_an_outbox = turn.changes and turn.agent in owing()
            return longest if is_held_up or may_have_an_outbox else leisure

        return Pace(calm, end, lambda turn: (turn.agent, self.channel(turn)) in survey.acknowledging)

    def _merged(self, turns: list[Turn]) -> list[Turn]:
        """A contract counts a message once, however often it is delivered, and one request for each turn."""
        first: dict[object, Turn] = {}
        for turn in turns:
            handed = turn.inputs[0]
            key = (
                turn.agent,
                self.channel(turn),
                turn.parent if turn.is_request and turn.parent else handed.cause or handed.id,
            )
            if (kept := first.setdefault(key, turn)) is not turn:
                kept.sent += turn.sent
                kept.calls += turn.calls
                kept.changes += turn.changes
                kept.is_acknowledged |= turn.is_acknowledged
        return list(first.values())
