"""Writes a case and its expectations as steps with `<columns>`, and the cells that fill them."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from ..contract import Contract, ExceptionEntry
from ..predict import expectations as expect
from ..predict.flow import flow_of
from ..predict.oracle import Outcome, predict
from ..predict.rows import Row, fallible_stubs
from ..scenario import phrases
from ..scenario.case import Case, CaseBuilder
from ..scenario.events import Event, Reconnect, SendSignal, Start, Targeted
from ..scenario.phrase import Phrase, Sentence
from ..scenario.placement import hosts_text
from ..stores.columns import has_column
from .outcome_table import Cell


@dataclass(frozen=True)
class Column:
    name: str
    multiplies: bool = False
    """A number of instances, hosts or entities, by which the counts in a list may be said."""
    is_set: bool = False
    """A list without counts. Those stay readable when they are wide."""
    meanwhile: bool = False
    """It is about the degraded fleet, before the repair."""
    difference: str = ""
    """`missing` or `extra`, where it only says how a list differs from the one in the step."""

    def __str__(self) -> str:
        return f"<{self.name}>"


@dataclass(frozen=True)
class OutlineStep:
    keyword: str
    words: Sentence | str
    """Text is the user's own, in which nothing is a column."""
    table: tuple[tuple[str, str], ...] = ()


@dataclass
class ScenarioSteps:
    contract: Contract
    case: Case
    steps: list[OutlineStep] = field(default_factory=list)
    cells: dict[Column, Cell] = field(default_factory=dict)
    ending: str = ""
    """What comes of the case, for the scenario's name."""
    exception: ExceptionEntry | None = None
    names_each_promise: bool = False

    def cell(self, column: Column | str, value: Cell | int) -> Column:
        column = Column(column) if isinstance(column, str) else column
        self.cells[column] = str(value) if isinstance(value, int) else value
        return column

    def unused(self, name: str) -> str:
        """`evidence`, then `evidence 2`, and so on."""
        names = (f"{name} {number}" if number > 1 else name for number in itertools.count(1))
        return next(free for free in names if all(column.name != free for column in self.cells))

    def say(self, keyword: str, phrase: Phrase, **fields: object) -> None:
        self.steps.append(OutlineStep(keyword, Sentence.of(phrase, **fields)))

    def say_down(self, group: str = "agents") -> None:
        self.say("Given", phrases.SURVIVORS, group=group, agents=self.cell("down", ", ".join(self.case.down) or "none"))

    def say_arrangement(self, arranged: CaseBuilder) -> None:
        for name, (each, hosts) in arranged.counts.items():
            agent, count = self.cell("multiplied", name), self.cell(Column("instances", multiplies=True), each)
            if hosts > 1:
                spread = self.cell(Column("hosts", multiplies=True), hosts)
                self.say("Given", phrases.SPREAD, agent=agent, n=count, k=spread)
            else:
                self.say("Given", phrases.INSTANCES, agent=agent, n=count)
        for name, mode in arranged.stubs.items():
            stub, state = self.cell(self.unused("service"), name), self.cell(self.unused("state"), mode)
            self.say("Given", phrases.STUB_IS, stub=stub, mode=state)
        if arranged.hosts:
            self.say("Given", phrases.PLACEMENT, placement=self.cell("hosts", hosts_text(arranged.hosts)))

    def say_event(self, event: Event) -> None:
        if isinstance(event, Targeted):
            event = replace(event, target=str(self.cell("agent", event.target)))
        elif isinstance(event, SendSignal) and event.name:
            event = SendSignal(str(self.cell("signal", event.name)))
        self.steps.append(OutlineStep("When", event.sentence()))

    def say_timeline(self) -> None:
        """Every event, a look at the fleet while it is degraded, and the whole outcome at the end."""
        timeline, outcomes = self.case.timeline, predict(self.contract, self.case)
        for index, event in enumerate(timeline):
            if isinstance(event, Start | Reconnect):
                self.say_expectations(expect.interim_expectations(self.contract, outcomes[index - 1]), meanwhile=True)
            self.say_event(event)
        self.say_outcome(outcomes[-1])

    def say_outcome(self, outcome: Outcome) -> None:
        self.say_expectations(expect.expectations(self.contract, outcome, partial(has_column, self.contract)))
        self.ending, self.exception = _ending(self.contract, outcome), outcome.exception

    def say_expectations(self, expectations: Iterable[expect.Expectation], *, meanwhile: bool = False) -> None:
        def cell(name: str, value: Cell | int, *, is_set: bool = False) -> Column:
            name = self.unused(f"{name} meanwhile" if meanwhile else name)
            return self.cell(Column(name, is_set=is_set, meanwhile=meanwhile), value)

        then = partial(self.say, "Then")
        expectations = list(expectations)
        promised = [each.sentence for each in expectations if isinstance(each, expect.PromiseKept)]
        in_one_step = self._one_step_for(promised)
        for expectation in expectations:
            match expectation:
                case expect.SignalAccepted(accepted):
                    then(phrases.ANSWER, answer=cell("answer", "accepted" if accepted else "refused"))
                case expect.AnswerStatus(status):
                    then(phrases.ANSWER_STATUS, n=cell("status", status))
                case expect.StubCalls(stub, count, or_fewer):
                    then(
                        phrases.CALLS_AT_MOST if or_fewer else phrases.CALLS, stub=stub, n=cell(f"{stub} calls", count)
                    )
                case expect.EntityCount(count):
                    then(phrases.ENTITY_COUNT, n=cell("entities", count))
                case expect.EvidenceTypes(types):
                    then(phrases.EVIDENCE_TYPES, types=cell("evidence", Counter(types), is_set=True))
                case expect.EvidencePieces(pieces, None):
                    then(phrases.PIECES, n=cell("pieces", pieces))
                case expect.EvidencePieces(pieces, int(sensors)):
                    then(phrases.PIECES_AND_SENSORS, n=cell("pieces", pieces), k=cell("sensors", sensors))
                case expect.SomeEntity(expect.EvidenceTypes(types)):
                    then(phrases.SOME_EVIDENCE_TYPES, types=cell("evidence", Counter(types), is_set=True))
                case expect.SomeEntity(expect.EvidencePieces(pieces, None)):
                    then(phrases.SOME_PIECES, n=cell("pieces", pieces))
                case expect.SomeEntity(expect.EvidencePieces(pieces, int(sensors))):
                    then(phrases.SOME_PIECES_AND_SENSORS, n=cell("pieces", pieces), k=cell("sensors", sensors))
                case expect.StoredRecords(counts):
                    then(phrases.STORED, types=cell("stored", counts))
                case expect.PublishedMessages(counts):
                    then(phrases.PUBLISHED, types=cell("published", counts))
                case expect.SinkDeliveries(counts):
                    then(phrases.DELIVERED, types=cell("delivered", counts))
                case expect.RecordsTraceBack():
                    then(phrases.TRACES_BACK)
                case expect.PromiseKept(sentence) if in_one_step:
                    if sentence == promised[0]:
                        then(in_one_step)
                case expect.PromiseKept(sentence):
                    self.steps.append(OutlineStep("Then", phrases.PROMISE.write({"text": sentence})))
                case expect.StepHolds(text):
                    self.steps.append(OutlineStep("Then", text))
                case expect.ValidatorHolds():
                    pass  # the hooks attach it to every scenario
                case _:
                    raise NotImplementedError(f"no step is written for {expectation}")

    def _one_step_for(self, sentences: list[str]) -> Phrase | None:
        """The readable files list the promises once, at their top."""
        promises = self.contract.promises
        if len(sentences) < 2 or self.names_each_promise:
            return None
        if sentences == promises.due(is_healthy=True):
            return phrases.EVERY_PROMISE
        return phrases.STANDING_PROMISES if sentences == promises.due(is_healthy=False) else None


def _ending(contract: Contract, outcome: Outcome) -> str:
    if outcome.exception:
        return "an exception applies"
    if outcome.accepted is False:
        return "the signal is refused"
    if outcome.made:
        return "one entity is recorded" if len(outcome.made) == 1 else f"{len(outcome.made)} entities are recorded"
    if expect.real_records(contract, outcome):
        return "records are kept, but no entity is made" if flow_of(contract).correlator else "records are stored"
    return "messages flow, but nothing is stored" if outcome.published else "nothing is published or stored"


def count_columns(contract: Contract) -> dict[str, Column]:
    """In the matrix, each agent that has several instance counts has a column for its own."""
    return {name: Column(f"{name} count") for name, agent in contract.agents.items() if len(agent.instances) > 1}


def stub_columns(contract: Contract) -> dict[str, Column]:
    return {name: Column(f"{name} state") for name in fallible_stubs(contract)}


def row_steps(contract: Contract, row: Row) -> ScenarioSteps:
    """All rows have the same Given steps, so that they share a few outlines."""
    scenario, counts = ScenarioSteps(contract, row.case, names_each_promise=True), dict(row.instances)
    scenario.say_down()
    if contract.topology:
        scenario.say("Given", phrases.PLACEMENT, placement=scenario.cell("hosts", hosts_text(row.layout)))
    for name, column in count_columns(contract).items():
        scenario.say("Given", phrases.INSTANCES, agent=name, n=scenario.cell(column, counts.get(name, 0)))
    for name, column in stub_columns(contract).items():
        scenario.say("Given", phrases.STUB_IS, stub=name, mode=scenario.cell(column, dict(row.stubs).get(name, "up")))
    scenario.say_timeline()
    return scenario
