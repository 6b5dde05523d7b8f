"""Brings what an agent publishes and stores into line with what was seen. An entry whose counts are right stays."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...bus.nats.protocol import subjects
from ...predict.flow import reaches
from ..infer.expressions import condition, count_of
from ..infer.findings import FleetFindings
from ..infer.found import Found
from ..infer.rules import BySignal
from ..observe.tables import RECORDS
from ..observe.turns import Turn
from .inputs import has_need, unwritten_needs
from .written import Keys, Turns, WrittenHandler, items_of, put_items, subject_of


class Outputs:
    def __init__(
        self, findings: FleetFindings, written: list[WrittenHandler], found: list[Found], turns: Turns
    ) -> None:
        self._findings, self._written, self._found, self._turns = findings, written, found, turns
        self._channels = {channel for each in found for channel in each.rule.consumes}
        self._stale: list[tuple[WrittenHandler, str]] = []
        """Subjects under `produces` that are wrong as they stand."""
        self._stale_stores: list[WrittenHandler] = []

    def update(self) -> list[Found]:
        """Returns what no written handler has a place for."""
        for handler in self._written:
            self._update_condition(handler)
        self._stale = [(h, subject) for h in self._written for subject in h.produces if self._is_stale(h, subject)]
        self._stale_stores = list(filter(self._has_stale_stores, self._written))
        new = [(each, channel) for each in self._found for channel in each.produces if self._is_new(each, channel)]
        new.sort(key=lambda pair: all(subject != pair[1] for _, subject in self._stale))  # renamed ones take the rest
        unplaced = [(each, channel) for each, channel in new if not self._place_product(each, channel)]
        unstored = [each for each in self._found if each.stores and not self._place_stores(each)]
        for handler, subject in self._stale:
            put_items(handler.keys, "produces", _without(handler.keys, "produces", [subject]))
        for handler in self._stale_stores:
            handler.keys.pop("stores", None)
        rests = [self._rest(each, [c for f, c in unplaced if f is each], each in unstored) for each in self._found]
        return [rest for rest in rests if rest]

    def _peers(self, handler: WrittenHandler) -> list[WrittenHandler]:
        """Those with its inputs, and itself."""
        return [other for other in self._written if other.all_turns() == handler.all_turns()]

    def _update_condition(self, handler: WrittenHandler) -> None:
        """Where it acts for other signals than its `when` says."""
        reached = {signal for signal in self._turns if handler.turns(signal) and signal not in handler.dropped}
        active = {signal for signal in reached if any(turn.size for turn in handler.turns(signal))}
        if not active or len(self._peers(handler)) > 1 or handler.handler.remembers or handler.handler.window:
            return
        plans = {signal: handler.plan(signal) for signal in reached}
        usual = {each.product for signal in active for each in plans[signal].usual}
        idle = [plans[signal] for signal in reached - active]  # a branch of their own is removed, like any entry
        has_stopped = any(plan.stores or usual.intersection(each.product for each in plan.usual) for plan in idle)
        has_begun = any(turn.sent for signal in active if not plans[signal].acts for turn in handler.turns(signal))
        if has_stopped or has_begun:
            handler.set_condition(condition(self._findings.contract, active, reached))

    def _agree(
        self,
        handlers: list[WrittenHandler],
        turns: Callable[[str], list[Turn]],
        due: Callable[[WrittenHandler, str], int],
        seen: Callable[[Turn], int],
    ) -> bool:
        """Whether the handlers predict an effect as often as those turns had it, after each signal."""
        for signal in self._turns:
            shares = {handler: handler.firings(signal) * due(handler, signal) for handler in handlers}
            count = sum(map(seen, turns(signal)))
            is_countable = all(handler.is_countable for handler, share in shares.items() if share)
            if count != sum(shares.values()) and (is_countable or not count):
                return False
        return True

    def _publishes_rightly(self, subject: str, handler: WrittenHandler | None = None) -> bool:
        """Of the whole agent, or of that handler's inputs."""

        def due(each: WrittenHandler, signal: str) -> int:
            return sum(e.times for e in each.plan(signal).usual if subjects.overlap(e.product.subject, subject))

        def seen(turn: Turn) -> int:
            published = (message for message in turn.sent if not self._findings.experiments.asked(message))
            return sum(reaches(message.subject, subject) for message in published)

        if handler:
            return self._agree(self._peers(handler), handler.turns, due, seen)
        return self._agree(self._written, self._turns.__getitem__, due, seen)

    def _is_stale(self, handler: WrittenHandler, subject: str) -> bool:
        if self._is_regardless(handler, lambda found: any(subjects.overlap(subject, c) for c in found.produces)):
            return True
        return not self._publishes_rightly(subject) and not self._publishes_rightly(subject, handler)

    def _is_regardless(self, handler: WrittenHandler, has_effect: Callable[[Found], bool]) -> bool:
        """Of an effect that the handler has without its new need too, which takes a handler of its own."""
        own = [found for found in self._found if handler.shares_input(found) and has_effect(found)]
        return handler.has_new_need and bool(own) and not any(found.needs for found in own)

    def _is_new(self, found: Found, channel: str) -> bool:
        entries = [(h, subject) for h in self._written for subject in h.produces if subjects.overlap(subject, channel)]
        if entries and not any(entry in self._stale for entry in entries) and self._publishes_rightly(entries[0][1]):
            return False
        return not any(h.shares_input(found) and (h, subject) not in self._stale for h, subject in entries)

    def _homes(self, found: Found, times: BySignal) -> list[WrittenHandler]:
        """The written handlers that trigger whenever this effect is due, and need what it needs."""

        def fits(handler: WrittenHandler) -> bool:
            has_needs = all(has_need(handler, need) for need in found.needs)
            has_no_more = bool(found.needs) or not items_of(handler.keys, "needs")
            is_in_time = {signal for signal, count in times.items() if count} <= handler.acting()
            return is_in_time and (handler.is_server or (has_needs and (has_no_more or not handler.has_new_need)))

        homes = [h for h in self._written if h.is_triggered_like(found, self._channels) and fits(h)]
        return sorted(homes, key=lambda h: (len(items_of(h.keys, "needs")) > len(found.needs), len(h.acting())))

    def _place_product(self, found: Found, channel: str) -> bool:
        """In place of a stale entry if there is one: that of the same subject, or else one with the same counts."""
        counts = {signal: count for signal, count in found.produces[channel].items() if count}
        homes = self._homes(found, counts)
        stale = [(handler, subject) for handler, subject in self._stale if handler in homes]
        same = [(handler, subject) for handler, subject in stale if subjects.overlap(subject, channel)]
        renamed = [(handler, subject) for handler, subject in stale if handler.counts(subject) == counts]
        if same or renamed:
            handler, subject = (same or renamed)[0]
            self._stale.remove((handler, subject))
            entries = items_of(handler.keys, "produces")
            place = list(map(subject_of, entries)).index(subject)
            entry = self._entry(handler, subject if same else channel, counts, entries[place])
            entries = _without(handler.keys, "produces", [subject])
            put_items(handler.keys, "produces", [*entries[:place], entry, *entries[place:]])
            return True
        for handler in homes[:1]:
            if found.needs or handler.is_server or not items_of(handler.keys, "needs"):
                entry = self._entry(handler, channel, counts, channel)
                put_items(handler.keys, "produces", [*items_of(handler.keys, "produces"), entry])
                return True
        return False

    def _entry(self, handler: WrittenHandler, subject: str, counts: BySignal, old: Any) -> Any:
        """The old entry's `when` and `times` stay where each still fits."""
        contract, before = self._findings.contract, handler.counts(subject_of(old))
        keys = (dict(old) if isinstance(old, dict) else {}) | {"subject": subject}
        is_single = sum(subject_of(each) == subject_of(old) for each in items_of(handler.keys, "produces")) == 1
        has_its_times = is_single and all(before.get(signal, keys.get("times", 1)) == n for signal, n in counts.items())
        if not has_its_times:
            keys["times"] = count_of(contract, counts)
        if not (is_single and before.keys() == counts.keys() and (has_its_times or "when" in keys)):
            keys["when"] = condition(contract, counts, handler.acting())
        keys = {key: value for key, value in keys.items() if value is not None and (key, value) != ("times", 1)}
        return keys if len(keys) > 1 or isinstance(old, dict) else subject

    def _stores_rightly(self, kind: str, handler: WrittenHandler | None = None) -> bool:
        def due(each: WrittenHandler, signal: str) -> int:
            return each.plan(signal).stores if each.handler.type == kind else 0

        def seen(turn: Turn) -> int:
            return sum(place == RECORDS and str((new or {}).get("type")) == kind for place, _, new in turn.changes)

        if handler:
            return self._agree(self._peers(handler), handler.turns, due, seen)
        return self._agree(self._written, self._turns.__getitem__, due, seen)

    def _has_stale_stores(self, handler: WrittenHandler) -> bool:
        """If it still writes, but `records` finds none of that, then it is the query that is out of date."""
        kind, places = handler.handler.type, {c.place for turn in handler.all_turns() for c in turn.changes}
        if not handler.handler.stores or (places and RECORDS not in places):
            return False
        if self._is_regardless(handler, lambda found: any(record.kind == kind for record in found.stores)):
            return True
        return not self._stores_rightly(kind) and not self._stores_rightly(kind, handler)

    def _place_stores(self, found: Found) -> bool:
        record, times = next(iter(found.stores.items()))
        holders = [h for h in self._written if h.handler.type == record.kind and h.handler.stores]
        stale = [handler for handler in holders if handler in self._stale_stores]
        if not stale and self._stores_rightly(record.kind):
            return True
        if any(handler.shares_input(found) and handler not in stale for handler in holders):
            return True
        for handler in [h for h in self._homes(found, times) if h.handler.type == record.kind][:1]:
            count = count_of(self._findings.contract, {signal: times.get(signal, 0) for signal in handler.acting()})
            handler.keys["stores"] = count == 1 or count
            self._stale_stores = [other for other in self._stale_stores if other is not handler]
            return True
        return False

    def _rest(self, found: Found, channels: list[str], stores: bool) -> Found | None:
        """What is left of a handler that was seen, once the written ones have all that fits them."""
        own = [handler for handler in self._written if handler.shares_input(found)]
        needs = unwritten_needs(self._written, found)
        unheard = tuple(c for c in found.rule.consumes if not any(h.overlaps(c) for h in self._written))
        otherwise = self._unplaced_fallbacks(found, own)
        on_error = [c for c in found.on_error if not any(_lists(h.keys, "on_error", c) for h in self._written)]
        if own and on_error:
            put_items(own[0].keys, "on_error", [*items_of(own[0].keys, "on_error"), *on_error])
        if not (channels or stores or needs or otherwise):
            idle = Found(found.agent, found.rule._replace(consumes=unheard), found.serves, type=found.type)
            return replace(idle, on_error=[] if own else on_error) if unheard else None
        stubs = self._findings.contract.stubs  # a call counts once
        needs = [need for need in found.needs if need in needs or need.name not in stubs]
        return replace(
            found,
            needs=tuple(needs),
            produces={channel: found.produces[channel] for channel in channels},
            stores=found.stores if stores else {},
            otherwise=otherwise if needs else {},
            on_error=[] if own else on_error,
            retries=found.retries if needs else None,
        )

    def _unplaced_fallbacks(self, found: Found, own: list[WrittenHandler]) -> dict[str, BySignal]:
        """An `otherwise` that did not come may be slow, so it goes only where another has come."""
        new = {
            channel: times
            for channel, times in found.otherwise.items()
            if not any(_lists(h.keys, key, channel) for h in own for key in ("otherwise", "on_error"))
            if not any(_lists(h.keys, "produces", channel) for h in own if not items_of(h.keys, "needs"))
        }
        for handler in [h for h in own if new and any(has_need(h, need) for need in found.needs)][:1]:
            seen = [channel for each in self._found for channel in each.otherwise]
            written = map(subject_of, items_of(handler.keys, "otherwise"))
            gone = [subject for subject in written if not any(subjects.overlap(subject, c) for c in seen)]
            entries = [self._fallback(channel, times) for channel, times in new.items()]
            put_items(handler.keys, "otherwise", [*_without(handler.keys, "otherwise", gone), *entries])
            handler.keys.pop("retries", None)
            return {}
        return new

    def _fallback(self, channel: str, times: BySignal) -> Any:
        contract, counts = self._findings.contract, {signal: count for signal, count in times.items() if count}
        keys = {"times": count_of(contract, counts), "when": condition(contract, counts, times)}
        keys = {key: value for key, value in keys.items() if value not in (None, 1)}
        return {"subject": channel, **keys} if keys else channel


def _lists(keys: Keys, key: str, channel: str) -> bool:
    return any(subjects.overlap(subject_of(entry), channel) for entry in items_of(keys, key))


def _without(keys: Keys, key: str, gone: list[str]) -> list[Any]:
    return [entry for entry in items_of(keys, key) if subject_of(entry) not in gone]
