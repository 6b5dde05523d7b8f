"""A handler as the user wrote it: what it predicts for the inputs that were seen, and its keys, to be changed."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ...bus.nats.protocol import subjects
from ...contract import Contract
from ...contract.keys.signal import DIRECT, is_direct
from ...predict.flow import Handler, flow_of, reaches
from ...predict.plans import BadExpression, HandlerPlan, make_plan, values_for
from ..infer.found import Found
from ..infer.rules import BySignal, Rule
from ..observe.turns import Turn

Keys = dict[str, Any]
"""A mapping of the contract, as plain data."""
Turns = dict[str, list[Turn]]
"""Of one agent in the healthy fleet, by signal."""


def items_of(keys: Keys, key: str) -> list[Any]:
    value = keys.get(key)
    return list(value) if isinstance(value, list) else [] if value is None else [value]


def put_items(keys: Keys, key: str, items: list[Any]) -> None:
    """A list stays a list, and one item stays bare."""
    if items == items_of(keys, key):
        return
    if items:
        keys[key] = items if len(items) > 1 or isinstance(keys.get(key), list) else items[0]
    else:
        del keys[key]


def subject_of(entry: Any) -> str:
    return str(entry["subject"] if isinstance(entry, dict) else entry)


def takes(entry: str, channel: str) -> bool:
    return entry == DIRECT if is_direct(channel) else reaches(channel, entry)


class WrittenHandler:
    def __init__(self, contract: Contract, handler: Handler, keys: Keys, turns: Turns) -> None:
        self.handler, self.keys, self.is_server = handler, keys, bool(handler.serves)
        self.dropped: set[str] = set()
        """The signals that have its agent in `dropped_by`."""
        self.has_new_need = False
        self._contract, self._turns = contract, turns

    @property
    def inputs(self) -> list[str]:
        return items_of(self.keys, "serves" if self.is_server else "consumes")

    @property
    def produces(self) -> list[str]:
        return list(dict.fromkeys(map(subject_of, items_of(self.keys, "produces"))))

    @property
    def kind(self) -> str:
        """As a `Rule` has it."""
        keys = self.handler.keys
        return "after" if keys.after else "limit" if keys.limit else keys.trigger

    @property
    def is_countable(self) -> bool:
        """Whether its inputs alone say how often it triggers. Several sources make several origins."""
        has_one_origin = len(flow_of(self._contract).sources) == 1
        return not self.handler.window and (has_one_origin or not self.handler.remembers)

    def takes(self, channel: str) -> bool:
        return any(takes(entry, channel) for entry in self.inputs)

    def overlaps(self, channel: str) -> bool:
        return self.takes(channel) or any(subjects.overlap(entry, channel) for entry in self.inputs)

    def shares_input(self, found: Found) -> bool:
        return any(map(self.takes, found.rule.consumes))

    def is_triggered_like(self, found: Found, channels: Iterable[str]) -> bool:
        """`channels` are all that the agent was handed."""
        same = {channel for channel in channels if self.takes(channel)} == set(found.rule.consumes)
        return same and (self.kind == found.rule.kind or bool(self.handler.window))

    def turns(self, signal: str) -> list[Turn]:
        return [turn for turn in self._turns[signal] if any(self.takes(each.subject) for each in turn.inputs)]

    def all_turns(self) -> list[Turn]:
        return [turn for signal in self._turns for turn in self.turns(signal)]

    def plan(self, signal: str) -> HandlerPlan:
        try:
            return make_plan(self.handler, values_for(self._contract, signal), is_dropped=signal in self.dropped)
        except BadExpression:
            return HandlerPlan()

    def firings(self, signal: str) -> int:
        plan = self.plan(signal)
        handed = [each.subject for turn in self._turns[signal] for each in turn.inputs]
        entries = [next((entry for entry in self.inputs if takes(entry, subject)), "") for subject in handed]
        rule = Rule(tuple(self.inputs), self.kind, ((signal, plan.after or plan.limit or 0),))
        return sum(rule.firings(signal, entries)) if plan.acts else 0

    def counts(self, subject: str) -> BySignal:
        """How many it publishes there each time, after each signal that brings any."""
        return {signal: count for signal in self.acting() if (count := self.plan(signal).due_on(subject))}

    def acting(self) -> set[str]:
        return set(filter(self.firings, self._turns))

    def set_condition(self, when: str | None) -> None:
        put_items(self.keys, "when", [when] if when else [])
        self.handler = replace(self.handler, keys=self.handler.keys.model_copy(update={"when": when or True}))
