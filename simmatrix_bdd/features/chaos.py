"""The scenarios of chaos.feature: each listed fault on each agent that it can strike, and the recovery."""

from collections.abc import Iterator

from ..contract import Contract
from ..faults.catalog import CHAOS_FAULTS
from ..predict.expectations import PromiseKept
from ..predict.frontier import further_signals
from ..predict.oracle import is_left_to_chance, predict
from ..scenario import phrases
from ..scenario.case import Case, CaseBuilder
from ..scenario.events import Recover, SendSignal
from ..scenario.placement import HOST_EACH
from .outlines import Example
from .scenario import Column, OutlineStep, ScenarioSteps


def chaos_examples(contract: Contract) -> Iterator[Example]:
    for name in dict.fromkeys(contract.faults):
        for agent, count, signal in struck_by(contract, name):
            yield _example(contract, name, agent, count, signal)


def struck_by(contract: Contract, fault: str) -> Iterator[tuple[str, int, str]]:
    """Each agent with its usual number of instances, and with its largest: some harm shows only between instances.

    That is with the usual signal, and again with each named one that reaches a further handler of the agent.
    """
    further = [pair for pair in further_signals(contract) if _shows_recovery(contract, *pair)]
    for name, signal in (*((name, "") for name in contract.agents), *further):
        agent = contract.agents[name]
        if agent.can_fail and CHAOS_FAULTS[fault].suits(contract, name, signal):
            for count in dict.fromkeys([agent.instances[0], max(agent.instances)]):
                if not is_left_to_chance(contract, _healthy(contract, name, count, signal)):
                    yield name, count, signal


def _shows_recovery(contract: Contract, name: str, signal: str) -> bool:
    outcome = predict(contract, CaseBuilder(contract).then(SendSignal(signal)).build())[0]
    return name in contract.agents and bool(outcome.has_effects or outcome.accepted) and not outcome.exception


def _healthy(contract: Contract, agent: str, count: int, signal: str) -> Case:
    return CaseBuilder(contract).run(agent, count).then(SendSignal(signal)).build()


def _example(contract: Contract, name: str, agent: str, count: int, signal: str) -> Example:
    fault, healthy = CHAOS_FAULTS[name], _healthy(contract, agent, count, signal)
    scenario = ScenarioSteps(contract, healthy)
    target = scenario.cell("agent", agent)
    named = str(scenario.cell("signal", signal)) if signal else ""
    strike = fault(str(target), named if fault.sends_signal else fault.usual_detail(contract)).sentence()
    title, block = f"Recovery after {strike}", "Each agent"
    if signal and not fault.sends_signal:
        title += f', for the signal "{named}"'
    if count != contract.agents[agent].instances[0]:
        instances = scenario.cell(Column("instances", multiplies=True), count)
        scenario.say("Given", phrases.INSTANCES, agent=target, n=instances)
        title, block = f"{title}, with {instances} instances", "Each agent that can run more instances"
    if fault.strikes_a_host and contract.topology:
        scenario.say("Given", phrases.PLACEMENT, placement=HOST_EACH)
    scenario.steps.append(OutlineStep("When", strike))
    if not fault.sends_signal:
        scenario.say_event(SendSignal(signal))
    if fault.loses_nothing:
        scenario.say_outcome(predict(contract, healthy)[0])
    scenario.steps.append(OutlineStep("Then", Recover(named).sentence()))
    scenario.say_expectations(map(PromiseKept, contract.promises.always))
    return Example(title, block, (f"chaos-{name}",), scenario)
