"""The first look at a fleet, at its own pace: it idles, gets one signal, then two at once, then each named one."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ...bus.nats.protocol import acks, subjects, words
from ...contract import BackendName, Contract
from ...deployment.changes import carry_out
from ...errors import CannotTell, FleetFailure
from ...fleet.simfleet import SimFleet
from ...history.entries import Answer
from ...history.output.text import last_output
from ...history.output.tracebacks import tracebacks_in
from ...scenario.case import CaseBuilder, agent_of
from ...scenario.events import SIGNAL, SendSignal
from ..infer.channels import Channels
from .observer import Background, Observer
from .tables import Rows, changes, inserted
from .unnamed_stores import files_beside, shared_databases, stray_stores


class UnheardSignal(CannotTell):
    def __init__(self, subject: str, heard: list[str]) -> None:
        super().__init__(f'no agent subscribes to the signal\'s "{subject}"; they use {", ".join(heard)}')
        self.subject, self.heard = subject, heard


class Round(NamedTuple):
    sent: set[tuple[str, str]]
    """Each agent and subject."""
    rows: Rows
    """The new ones."""
    took: float
    answer: Answer | None

    @property
    def subjects(self) -> set[str]:
        return {subject for _, subject in self.sent}


@contextmanager
def running(contract: Contract, backend: BackendName, seed: int) -> Iterator[SimFleet]:
    """A fresh fleet, with one instance of each agent."""
    case = CaseBuilder(contract)
    for name in contract.agents:
        case.run(name, 1)
    try:
        with SimFleet(contract, case.then(SIGNAL).build(), backend=backend, seed=seed) as fleet:
            yield fleet
    except FleetFailure as failure:
        raise CannotTell(f"the fleet cannot be watched: {failure}") from None


def usual_watch(backend: BackendName) -> float:
    return 60 if backend == "in-process" else 3


def logged_tracebacks(outputs: Mapping[str, str]) -> list[str]:
    """The first of each instance."""
    first = {instance: next(tracebacks_in(output), None) for instance, output in outputs.items()}
    return [
        "\n    ".join([f"{instance} logged a traceback: {found.error}", *found.frames])
        for instance, found in first.items()
        if found
    ]


class Survey:
    def __init__(self, skeleton: Contract, backend: BackendName, seconds: float) -> None:
        self.contract, self.backend, self.seconds = skeleton, backend, seconds
        self.background = Background(list(skeleton.bus.ignore))
        beside = files_beside(skeleton)
        while not self._watch():
            continue
        self.shared_files = shared_databases(skeleton, beside)
        self.channels = Channels(skeleton, self.heard, self.rounds[""].subjects, self.double.subjects)
        self.channels.learn_items(subject for each in self.rounds.values() for subject in each.subjects)
        self.seen = {self.channels.of(s) for each in (*self.rounds.values(), self.double) for s in each.subjects}
        self.acknowledging = {(agent, self.channels.of(subject)) for agent, subject in self._acknowledged}
        """Each agent and channel on which it answers JetStream."""

    def troubles(self) -> list[str]:
        return self._endless + logged_tracebacks(self.outputs)

    def finds_slow_background(self, observer: Observer, cleared: Collection[str] = ()) -> bool:
        """Whether traffic with a longer period than `seconds` has spoiled this run. From now on it is known."""
        channel = Channels(self.contract, self.heard, set(), set()).of
        suspects = [m for m in observer.unprompted() if not subjects.any_covers(cleared, m.subject)]
        if not suspects:
            return False
        earlier = {channel(message.subject) for message in observer.sent()}
        first, rows = len(observer.history.published), observer.rows()
        observer.idle(suspects[0].time * 1.1)  # no period is longer than the fleet had run by then
        again = earlier.intersection(channel(message.subject) for message in observer.sent(first))
        if not again.intersection(channel(message.subject) for message in suspects):
            return False
        self.background.subjects += sorted(again)
        self.background.tables |= {change.place for change in changes(rows, observer.rows())}
        return True

    def _watch(self) -> bool:
        """False if it has to be done again."""
        skeleton, backend, seconds = self.contract, self.backend, self.seconds
        with running(skeleton, backend, 0) as fleet:
            observer = Observer(fleet, self.background)
            observer.fleet.wait(lambda: not self._silent(observer))
            self._idle(observer)
            self.subscriptions = {name: observer.subscriptions(name) for name in skeleton.agents}
            self.listening = {name for name in skeleton.agents if is_listening(observer, name)}
            self.heard = sorted({each.subject for shown in self.subscriptions.values() for each in shown})
            self._require_listeners(observer)
            periodic = Channels(skeleton, self.heard, set(), set())
            self.background.subjects += dict.fromkeys(periodic.of(message.subject) for message in observer.sent())
            first = len(fleet.history.published)
            self.rounds = {"": self._round(observer, [""], seconds + skeleton.window)}
            self.double = self._round(observer, ["", ""], self.rounds[""].took + skeleton.bus.quiet)
            for name in skeleton.opening_signals:
                self.rounds[name] = self._round(observer, [name], seconds + skeleton.window)
            self._require_life(observer)
            self.outputs = fleet.deployment.outputs()
            self.sent = {(agent_of(message.instance), message.subject) for message in fleet.history.published}
            self._endless = list(observer.limit.reports("a message", self.outputs))
            answered = observer.answered()
            durable = [each for each in observer.durable_deliveries() if acks.message_in(each.reply) in answered]
            self._acknowledged = {(agent_of(each.instance), each.subject) for each in durable}
            stores = fleet.world.stores
            self.on_server = {name for name, each in stores.databases.items() if each.url.startswith("postgres")}
            case_dir = None if backend == "docker" else Path(fleet.world.addresses.case_dir)
            self.strays = stray_stores(skeleton, stores, case_dir, fleet.history.published[first:])
            return not self.finds_slow_background(observer)

    def _silent(self, observer: Observer) -> list[str]:
        senders = {m.instance for m in observer.history.published if not words.is_for_the_server(m.subject)}
        return [
            name
            for name, agent in self.contract.agents.items()
            if not (agent.bystander or f"{name}-1" in senders)
            and not (observer.subscriptions(name) or is_listening(observer, name) or self._takes_commands(name))
        ]

    def _require_life(self, observer: Observer) -> None:
        """Not before the signals, since the relay of an outbox shows itself only then."""
        for name in self._silent(observer):
            advice = "If it has no part in the flow, give it `bystander: true`"
            output = last_output(observer.fleet.output(f"{name}-1"))
            raise CannotTell(f"{name} subscribed to nothing within bus.timeout. {advice}. {output}")

    def _takes_commands(self, name: str) -> bool:
        return any(signal.agent == name and signal.command for signal in self.contract.all_signals.values())

    def _idle(self, observer: Observer) -> None:
        observer.idle(self.seconds / 3)  # rows that are written once, at the start, are no heartbeat
        early = observer.rows()
        observer.idle(self.seconds * 2 / 3)
        self.background.tables |= {change.place for change in changes(early, observer.rows())}

    def _require_listeners(self, observer: Observer) -> None:
        for signal in self.contract.all_signals.values():
            if signal.subject and not subjects.any_covers(self.heard, signal.subject):
                self._require_life(observer)
                raise UnheardSignal(signal.subject, self.heard)

    def _round(self, observer: Observer, signals: list[str], calm: float) -> Round:
        history, began = observer.history, observer.world.now()
        first, before = len(history.published), observer.rows()
        for name in signals:
            carry_out(observer.fleet.deployment, SendSignal(name))
        observer.await_answer()
        took = observer.rest(lambda: calm) - began
        while observer.await_acks():
            took = observer.rest(lambda: calm) - began
        sent = {(agent_of(message.instance), message.subject) for message in observer.sent(first)}
        return Round(sent, inserted(before, observer.rows()), took, history.answers.get(history.signals[-1].id))


def is_listening(observer: Observer, name: str) -> bool:
    world = observer.world
    return observer.fleet.contract.has_port(name) and world.is_listening(f"{name}-1")
