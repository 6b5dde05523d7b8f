"""Sorts the answers to the signals that were waiting when an error struck."""

import re
from typing import NamedTuple

from ...deployment import Deployment
from ...history.end_state import ANSWERS, EndState
from ...history.entries import Answer
from ..answers import struck_signals

_BAD_NEWS = re.compile(
    rb"err(?:or)?\b(?!\W+null)|fail|unavailable|busy|retry|try again|refus|reject"
    rb"|(?:ok|success|accepted)\W+false|(?:status|code)\W+[45]\d\d\b",
    re.IGNORECASE,
)


class StruckAnswers(NamedTuple):
    """By the numbers of their signals. Any other answer has to be the undisturbed one."""

    refused: frozenset[int] = frozenset()
    accepted_otherwise: frozenset[int] = frozenset()
    """With another status, such as 202 for "later" or 200 for "it exists already"."""


def struck_answers(fleet: Deployment, usual: EndState) -> StruckAnswers:
    history, refused, otherwise = fleet.history, set(), set()
    rows = {usual.signal_ids[row["id"]]: row for row in map(dict, usual.changes.get(ANSWERS, ()))}
    for number in struck_signals(fleet) & rows.keys():
        signal, row = history.signals[number], rows[number]
        answer = history.answers.get(signal.id)
        if _is_refusal(answer, row["status"], row["body"]) if answer else signal.reply:
            refused.add(number)
        elif answer and answer.status != row["status"]:
            otherwise.add(number)
    return StruckAnswers(frozenset(refused), frozenset(otherwise))


def _is_refusal(answer: Answer, usual_status: int | None, usual_body: bytes) -> bool:
    """A plain reply on the bus has no status, so it goes by its words."""
    if answer.accepted and answer.status is None:
        return bool(set(_BAD_NEWS.findall(answer.body)) - set(_BAD_NEWS.findall(usual_body)))
    return not answer.accepted and (answer.status is None or answer.status != usual_status)
