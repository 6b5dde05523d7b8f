"""Finds the answers to signals that cannot be compared, because a trouble struck while they were awaited."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..checks.end_states.lines import LineReader, values_by_path
from ..checks.end_states.rules import Field, Rules
from ..deployment import Deployment
from ..history.end_state import ANSWERS, EndState
from ..history.record import History
from ..scenario.events import Cut, Kill, Stop
from .capture import sent_signals


def struck_signals(deployment: Deployment) -> frozenset[int]:
    """The numbers of those that were waiting for their answer when a trouble struck, or were sent while one lasted."""
    history, sent = deployment.history, sent_signals(deployment)
    strikes = [a.time for a in history.actions if a.begins_a_fault or isinstance(a.event, Stop | Kill | Cut)]
    strikes += history.strikes
    troubled = {action.id for action in history.actions if action.under_faults or action.incomplete}
    struck = set()
    for signal in history.signals:
        answered = history.answers[signal.id].time if signal.id in history.answers else math.inf
        if signal.cause in troubled or any(signal.time <= time <= answered for time in strikes):
            struck.add(sent[signal.id].number)
    return frozenset(struck)


def works_on_after_answering(history: History) -> bool:
    """An agent handed work on by a message. So an answer may show another signal's work half done."""
    delivered = {delivery.cause for delivery in history.delivered}
    return any(message.id in delivered for message in history.counted)


def fields_that_follow_the_order(orders: Sequence[EndState], rules: Rules) -> set[Field]:
    """Those in which one kind of signal gets different answers, depending on what came before it."""
    alike = replace(rules, signals_are_alike=True, struck=frozenset())
    by_signal = defaultdict(list)
    for state in orders:
        for line in LineReader(state, alike).of(ANSWERS):
            by_signal[dict(line.cells)["signal"]].append(line)
    return {
        (ANSWERS, path)
        for lines in by_signal.values()
        for path in values_by_path(lines)
        if any(values_by_path([line]).get(path) != values_by_path(lines[:1]).get(path) for line in lines)
    }
