"""Writes a case as a few steps, with one outcome for each signal. Large fleets get longer lists instead."""

from collections.abc import Iterable
from functools import partial

from ..contract import Contract
from ..predict import expectations as expect
from ..predict.flow import flow_of
from ..predict.frontier import Probe
from ..predict.oracle import Outcome, predict
from ..scenario import phrases
from ..scenario.events import Event, Reconnect, SendSignal, Start, Stop, Targeted
from ..scenario.phrase import Sentence
from ..stores.columns import has_column
from .outcome_table import Cell, Row, totals_of, write_rows
from .scenario import Column, OutlineStep, ScenarioSteps

_MOST_AGENTS, _LONGEST_LIST = 16, 200


def has_short_steps(contract: Contract) -> bool:
    return len(contract.agents) <= _MOST_AGENTS and len(", ".join(flow_of(contract).types)) <= _LONGEST_LIST


def short_steps(contract: Contract, probe: Probe) -> ScenarioSteps:
    scenario = ScenarioSteps(contract, probe.case)
    if scenario.case.down or probe.kind == "healthy":
        scenario.say("Given", phrases.WITHOUT, agents=scenario.cell("down", ", ".join(scenario.case.down) or "none"))
    scenario.say_arrangement(probe.arranged)
    _ShortSteps(scenario).write()
    return scenario


class _ShortSteps:
    def __init__(self, scenario: ScenarioSteps) -> None:
        self._scenario, self._contract = scenario, scenario.contract
        self._said = totals_of(())

    def write(self) -> None:
        scenario, contract, timeline = self._scenario, self._contract, self._scenario.case.timeline
        outcomes = [Outcome(), *predict(contract, scenario.case)]
        is_said = False
        for index, event in enumerate(timeline):
            following = timeline[index + 1] if index + 1 < len(timeline) else None
            if is_said:
                is_said = False
            elif index == 0 and isinstance(event, SendSignal) and isinstance(following, Stop):
                self._say_first(event)
                self._said = totals_of(expect.counted_expectations(contract, outcomes[1]))
            elif self._catches_up_at_once(event, outcomes[index + 1]):
                scenario.say_event(event)
                self._look(expect.counted_expectations(contract, outcomes[index + 1]), Outcome())
            elif (
                isinstance(event, Targeted) and event.kind in phrases.AND_A_SIGNAL and isinstance(following, SendSignal)
            ):
                self._say_together(event, following)
                is_said = True
            else:
                scenario.say_event(event)
            if isinstance(event, SendSignal) and isinstance(following, Start | Reconnect | SendSignal):
                self._look_meanwhile(outcomes[index + 1])
        last, is_repaired = outcomes[-1], any(isinstance(event, Start | Reconnect) for event in timeline)
        scenario.exception = last.exception
        before_signal = outcomes[-2] if is_repaired else Outcome()
        self._look(expect.expectations(contract, last, partial(has_column, contract)), before_signal)

    def _say_first(self, signal: SendSignal) -> None:
        if signal.name:
            self._scenario.say("Given", phrases.NAMED_SIGNAL_FIRST, name=self._scenario.cell("signal", signal.name))
        else:
            self._scenario.say("Given", phrases.USUAL_SIGNAL_FIRST)

    def _say_together(self, event: Targeted, signal: SendSignal) -> None:
        scenario = self._scenario
        agent = scenario.cell("agent", event.target)
        if signal.name:
            name = scenario.cell("signal", signal.name)
            scenario.say("When", phrases.AND_A_NAMED_SIGNAL[event.kind], agent=agent, name=name)
        else:
            scenario.say("When", phrases.AND_A_SIGNAL[event.kind], agent=agent)

    def _catches_up_at_once(self, event: Event, outcome: Outcome) -> bool:
        """JetStream hands over its backlog unasked. One that retries by itself may rightly wait for its next input."""
        contract = self._contract
        if not isinstance(event, Start) or event.target not in contract.agents or outcome.exception:
            return False
        retries = any(handler.keys.retries for handler in flow_of(contract).handlers)
        totals = totals_of(expect.counted_expectations(contract, outcome))
        is_owed = any(counts - self._said[name] for name, counts in totals.items())
        return bool(contract.agents[event.target].durable) and is_owed and not retries

    def _look_meanwhile(self, outcome: Outcome) -> None:
        if not outcome.exception:
            short = list(expect.interim_expectations(self._contract, outcome))
            if flow_of(self._contract).correlator and not outcome.made:  # so that it has the shape of the others
                short.append(expect.NoNewEntity())
            counts = [each for each in expect.counted_expectations(self._contract, outcome) if each not in short]
            self._look([*short, *counts], Outcome())

    def _look(self, expectations: Iterable[expect.Expectation], before_signal: Outcome) -> None:
        expectations = list(expectations)
        earlier = totals_of(expect.counted_expectations(self._contract, before_signal))
        for name, counts in self._said.items():
            earlier[name] = earlier[name] | counts
        rows: list[Row] = []
        rest: list[expect.Expectation] = []
        for expectation in expectations:
            written = write_rows(expectation, self._said, earlier)
            rows += [(name, str(self._column(name, cell))) for name, cell in written]
            rest += [] if written else [expectation]
        self._said = totals_of(expectations)
        if rows:
            self._scenario.steps.append(OutlineStep("Then", Sentence.of(phrases.LEADS_TO), tuple(rows)))
        self._scenario.say_expectations(rest)

    def _column(self, row: str, cell: Cell) -> Column:
        """It is named after its row. Those of later tables are `then stored`, `then stored 2` and so on."""
        scenario, name = self._scenario, row.replace(",", "")
        if scenario.unused(name) != name:
            name = scenario.unused(f"then {name}")
        return scenario.cell(Column(name, multiplies=row == "entities", is_set=row.startswith("evidence")), cell)
