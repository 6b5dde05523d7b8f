"""Watches what one kind of signal does to a fresh fleet that has no flow."""

from collections import Counter

from ..bus.nats.protocol import words
from ..deployment import Deployment, due
from ..deployment.changes import carry_out
from ..deployment.observations import Sign, signs_in_stores, signs_on_the_bus
from ..deployment.settling import Calm, Due, settle
from ..errors import FleetFailure
from ..history.observed_flow import sent_since
from ..rule_chain import EffectKind, Rule
from ..scenario.case import agent_of
from ..scenario.events import SendSignal

_MOST_LOOKS = 200


class CameLate(Exception):
    """Something happened after a longer pause than the caller would put down to the signal."""


class SignalRun:
    """The signal is sent twice, which tells what comes of each such signal from what came of one."""

    def __init__(self, deployment: Deployment, name: str, longest_pause: float) -> None:
        self.pause = 0.0
        self._deployment, self._longest_pause, self._has_failed = deployment, longest_pause, False
        history, commits = deployment.history, _Commits()
        deployment.idle(deployment.contract.bus.quiet)  # an agent may greet the others just after it has subscribed
        deployment.chain.add(commits)
        once = self._send(name, None)
        counts = Counter({sign: count for sign, count in once.items() if not sign.value})
        self.again = counts if self._has_failed else once & self._send(name, counts)
        self.first = counts | self.again

        began = history.signals[0].id
        replies = {message.subject for message in history.published}
        asked = [each for each in history.delivered if words.awaits_an_answer(each.reply) and each.reply in replies]
        effects = (*history.counted, *history.taken_calls(), *asked)
        self.sent = sent_since(history, began)
        self.answered = {each.channel for each in asked}
        self.at_work = {agent_of(each.instance) for each in effects if each.id > began}
        are_commits_unseen = deployment.backend != "in-process" and any(sign.is_in_a_store for sign in once)
        self.writers = set(deployment.contract.agents) if are_commits_unseen else commits.agents
        """Those that may have written to a store."""

    def _send(self, name: str, enough: Counter[Sign] | None) -> Counter[Sign]:
        deployment = self._deployment
        calm = _Pauses(deployment, enough, self.pause, self._longest_pause)
        carry_out(deployment, SendSignal(name))
        try:
            settle(deployment, calm=calm)
            if due.unacknowledged(deployment):
                self._has_failed = not settle(deployment, Due(lambda: not due.unacknowledged(deployment)))
                settle(deployment, calm=deployment.contract.bus.quiet + calm.longest)
        except FleetFailure:  # a scenario shows it, with its evidence, if it waits for as long
            calm.note_pause(calm.since)
            self._has_failed = True
        self.pause = calm.longest
        return calm.signs()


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
