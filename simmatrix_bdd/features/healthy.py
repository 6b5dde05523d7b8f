"""The scenarios of healthy.feature, which a contract with no flow has in place of the matrix: one for each signal."""

from collections.abc import Iterator
from typing import NamedTuple

from ..contract import Contract
from ..predict.oracle import predict
from ..scenario import phrases
from ..scenario.case import CaseBuilder
from ..scenario.events import SendSignal
from ..scenario.gherkin import Step, step_lines
from .titles.nouns import signal_noun


class HealthyScenario(NamedTuple):
    title: str
    steps: list[str]


def healthy_scenarios(contract: Contract) -> Iterator[HealthyScenario]:
    for name in ("", *contract.opening_signals):
        steps = [SendSignal(name).as_step(), *(Step("Then", text) for text in _outcomes(contract, name))]
        yield HealthyScenario(f"The healthy fleet handles {signal_noun(contract, name)}", list(step_lines(steps)))


def _outcomes(contract: Contract, name: str) -> Iterator[str]:
    """An exception comes first, since it explains what else goes wrong."""
    (outcome,) = predict(contract, CaseBuilder(contract).then(SendSignal(name)).build())
    yield phrases.NO_EXCEPTION.write({})
    if outcome.status and outcome.status >= 300:
        yield phrases.ANSWER_STATUS.write({"n": outcome.status})
    elif outcome.accepted:
        yield phrases.ANSWER.write({"answer": "accepted"})
    elif name and contract.signal_named(name).may_refuse and contract.signal_named(name).is_answered:
        yield phrases.RIGHT_ANSWERS.write({})
    elif not name or not contract.signals[name].dropped_by:
        yield phrases.AN_EFFECT.write({})
    if not name:
        yield from contract.expect
    if contract.promises.all:
        yield phrases.EVERY_PROMISE.write({})
