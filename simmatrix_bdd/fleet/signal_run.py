"""Watches what one kind of signal does to a fresh fleet that has no flow."""

from collections import Counter, defaultdict
from collections.abc import Collection

from ..bus.nats.protocol import words
from ..deployment import Deployment, due
from ..deployment.changes import carry_out
from ..deployment.observations import Sign, signs_in_stores, signs_on_the_bus
from ..deployment.settling import Calm, Due, settle
from ..errors import FleetFailure
from ..faults.store_access import unseen_stores
from ..history.entries import Delivery
from ..history.observed_flow import looks_periodic, without_ids
from ..rule_chain import EffectKind, Rule
from ..scenario.case import agent_of
from ..scenario.journey import JourneySignal
from .idle_run import sent_since

_MOST_LOOKS = 200
_OTHER_SECOND = 2.0
"""Virtual time begins alike in each run, and a time must not pass for a value that every signal leaves."""
FURTHER_LOOK = 100.0
"""Virtual seconds beyond `bus.watch`."""


class CameLate(Exception):
    """Something happened after a longer pause than the caller would put down to the signal."""


class SignalRun:
    def __init__(self, deployment: Deployment, name: str, longest_pause: float) -> None:
        self.pause = 0.0
        self.has_late_work = False
        """A timer set an agent to work again, after more than `bus.watch`. Scenarios do not wait for that."""
        self.has_failed = False
        self._deployment, self._name, self._longest_pause = deployment, name, longest_pause
        deployment.idle(deployment.contract.bus.quiet)  # an agent may greet the others just after it has subscribed
        for earlier in deployment.contract.leading_up_to(name):
            self._send(deployment, earlier, None, looks_further=False)
        self._began, self._commits = deployment.history.new_id(), _Commits()
        deployment.chain.add(self._commits)
        self._once = once = self._send(deployment, name, None, looks_further=True)
        self._halfway = (deployment.history.signals[-1].time + deployment.world.now()) / 2
        self.first = self.again = Counter({sign: count for sign, count in once.items() if not sign.value})
        self.sent = sent_since(deployment.history, self._began)
        self.answered = {request.channel for request in self._answered_requests()}
        unseen = unseen_stores(deployment.contract, deployment.backend)
        are_commits_unseen = bool(unseen) and any(sign.is_in_a_store for sign in once)
        self.writers = set(deployment.contract.agents) if are_commits_unseen else self._commits.agents
        """Those that may have written to a store."""

    def send_two_in_a_row(self, fresh: Deployment) -> None:
        """That tells what comes of each such signal from what came of one. They follow as closely as in a scenario."""
        counts = self.first
        fresh.idle(_OTHER_SECOND if fresh.backend == "in-process" else 0)
        self._send(fresh, self._name, counts)
        if not self.has_failed:
            self.again = self._once & self._send(fresh, self._name, counts)
            self.first = counts | self.again

    @property
    def at_work(self) -> set[str]:
        """The agents that have published, called or answered."""
        history = self._deployment.history
        effects = (*history.counted, *history.taken_calls(), *self._answered_requests())
        return {agent_of(each.instance) for each in effects if each.id > self._began}

    def shared_subjects(self, shapes: Collection[tuple[str, str]]) -> set[str]:
        """Those of the periodic messages with these shapes on which the signal led to a message too.

        A heartbeat that only tells of the signal from then on is still no more than a heartbeat.
        """
        history, periodic = self._deployment.history, {subject for subject, _ in shapes}
        looks: dict[str, list[bool]] = defaultdict(list)
        for message in history.published:
            if message.id > self._began and without_ids(message.subject) in periodic:
                looks[message.subject].append(looks_periodic(message, shapes, history.signals))
        taken = {delivery.subject for delivery in history.delivered}
        beating = {message.subject for message in history.published if message.time > self._halfway}
        of_its_own = [subject for subject, seen in looks.items() if not any(seen) and subject not in beating]
        mixed = [subject for subject, seen in looks.items() if subject in taken and seen[-1] and not all(seen)]
        return set(map(without_ids, [*of_its_own, *mixed]))

    def _answered_requests(self) -> list[Delivery]:
        history = self._deployment.history
        replies = {message.subject for message in history.published}
        return [each for each in history.delivered if words.awaits_an_answer(each.reply) and each.reply in replies]

    def _send(
        self, deployment: Deployment, name: str, enough: Counter[Sign] | None, *, looks_further: bool = False
    ) -> Counter[Sign]:
        calm = _Pauses(deployment, enough, self.pause, self._longest_pause)
        carry_out(deployment, JourneySignal(name))
        try:
            settle(deployment, calm=calm)
            if due.unacknowledged(deployment):
                self.has_failed = not settle(deployment, Due(lambda: not due.unacknowledged(deployment)))
                settle(deployment, calm=deployment.contract.bus.quiet + calm.longest)
            signs, self.pause = calm.signs(), calm.longest
            if looks_further and deployment.backend == "in-process" and not self._finds_a_slow_agent(calm):
                self.has_late_work = calm.signs() != signs
                return signs
        except FleetFailure:  # a scenario shows it, with its evidence, if it waits for as long
            calm.note_pause(calm.since)
            self.has_failed = True
        self.pause = calm.longest
        return calm.signs()

    def _finds_a_slow_agent(self, calm: "_Pauses") -> bool:
        """Virtual time is cheap, so it looks further. An agent that has done nothing so far may still be at it."""
        deployment, busy = self._deployment, self.at_work | self._commits.agents
        until = deployment.world.now() + FURTHER_LOOK
        while deployment.world.now() < until:
            deployment.idle(FURTHER_LOOK / _MOST_LOOKS)
            calm.is_broken()
        return bool((self.at_work | self._commits.agents) - busy)


class _Pauses(Calm):
    """It lasts for all of `bus.watch`, or only as long as any pause so far once the signal has shown `enough`."""

    def __init__(self, deployment: Deployment, enough: Counter[Sign] | None, longest: float, limit: float) -> None:
        self.longest, self._enough, self._limit = longest, enough, limit
        self._began, self._before = deployment.history.new_id(), deployment.compared_contents()
        super().__init__(deployment, 0)
        self.seconds = self._wanted()

    def signs(self) -> Counter[Sign]:
        in_stores = signs_in_stores(self._before, self.deployment.compared_contents())
        return signs_on_the_bus(self.deployment.history, self._began) + in_stores

    def _wanted(self) -> float:
        bus = self.deployment.contract.bus
        is_through = self._enough is not None and self.signs() >= self._enough
        return bus.quiet + self.longest if is_through else max(bus.watch, bus.quiet)

    def interval(self) -> float:
        return max(self.deployment.contract.bus.quiet / 4, self.seconds / _MOST_LOOKS)

    def is_broken(self) -> bool:
        since = self.since
        if not super().is_broken():
            return False
        self.note_pause(since)
        self.seconds = self._wanted()
        return True

    def note_pause(self, since: float) -> None:
        """One that `bus.quiet` covers with room to spare is none."""
        pause = self.deployment.world.now() - since
        if pause > self._limit:
            raise CameLate
        if pause > self.deployment.contract.bus.quiet * 0.75:
            self.longest = max(self.longest, pause)


class _Commits(Rule):
    def __init__(self) -> None:
        self.agents: set[str] = set()

    def allows(self, instance: str, kind: EffectKind, subject: str) -> bool:
        if kind == "commit":
            self.agents.add(agent_of(instance))
        return True
