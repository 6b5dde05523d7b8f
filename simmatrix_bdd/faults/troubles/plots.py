"""From a trouble's step to what carries it out."""

from typing import Any

from ...contract import did_you_mean
from ...errors import CannotTell
from ...fleet.deployment import Deployment
from ...history.input_names import input_subjects
from ...scenario import troubles
from ...scenario.case import known_agent
from .base import Plot
from .bursts import AtOncePlot, GatherPlot, MeetPlot
from .crashes import CrashPlot
from .effects import OneByOnePlot
from .inputs import LosePlot, PostponePlot, RepeatPlot, RestartPlot, SwapPlot
from .stalls import StallPlot
from .stops import StopPlot

_PLOTS: dict[type[troubles.Trouble], Any] = {
    troubles.Repeat: RepeatPlot,
    troubles.Swap: SwapPlot,
    troubles.Meet: MeetPlot,
    troubles.Lose: LosePlot,
    troubles.Postpone: PostponePlot,
    troubles.RestartBefore: RestartPlot,
    troubles.RestartDuring: StopPlot,
    troubles.RestartAfter: StopPlot,
    troubles.Crash: CrashPlot,
    troubles.Stall: StallPlot,
    troubles.OneByOne: OneByOnePlot,
    troubles.Gather: GatherPlot,
    troubles.AtOnce: AtOncePlot,
}


def make_plot(deployment: Deployment, trouble: troubles.Trouble) -> Plot:
    if isinstance(trouble, troubles.AtInput | troubles.Gather):
        known = input_subjects(deployment.history.flow, known_agent(deployment.contract, trouble.agent))
        for subject in (trouble.subject, getattr(trouble, "other", trouble.subject)):
            if subject not in known:
                raise CannotTell(f'{trouble.agent} has no input on "{subject}"; {did_you_mean(subject, known)}')
    if isinstance(trouble, troubles.Swap) and (trouble.subject, trouble.n) == (trouble.other, trouble.k):
        raise CannotTell("an input cannot come after itself")
    if isinstance(trouble, troubles.Meet) and (trouble.subject, trouble.n) == (trouble.other, trouble.k):
        raise CannotTell("an input cannot come together with itself")
    if isinstance(trouble, troubles.Crash) and (trouble.side, trouble.effect) == ("before", "commit"):
        raise CannotTell("a commit is only seen when it is made; let it crash after the effect before that one")
    plot: Plot = _PLOTS[type(trouble)](deployment, trouble)
    return plot
