"""The scenarios of journeys.feature, and the events that a journey stands for."""

from collections.abc import Iterator

from ..contract import Contract
from ..contract.keys.journeys import Wait
from ..contract.keys.signal import signal_name
from ..explore.journeys.events import journey_events
from ..scenario import phrases
from ..scenario.gherkin import Step, step_lines
from .healthy import HealthyScenario


def journey_scenarios(contract: Contract) -> Iterator[HealthyScenario]:
    for title in contract.journeys:
        timeline = journey_events(contract, title)
        steps = [*(event.as_step() for event in timeline), *(Step("Then", text) for text in _outcomes(contract, title))]
        yield HealthyScenario(title, list(step_lines(steps)))


def _outcomes(contract: Contract, title: str) -> Iterator[str]:
    names = [signal_name(entry) for entry in contract.journeys[title] if not isinstance(entry, Wait)]
    yield phrases.NO_EXCEPTION.write({})
    if any(contract.signal_named(name or None).is_answered for name in names):
        yield phrases.RIGHT_ANSWERS.write({})
    else:
        yield phrases.AN_EFFECT.write({})
    if contract.promises.all:
        yield phrases.EVERY_PROMISE.write({})
