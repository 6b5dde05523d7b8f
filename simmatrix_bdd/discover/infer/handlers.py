"""From one agent's turns to its handlers: effects that follow the same rule, and need the same, belong together."""

from collections import Counter
from collections.abc import Iterator

from ..observe.experiments import Experiments, Need
from ..observe.trials import Attempt
from ..observe.turns import Turn
from .entities import entities_in
from .found import Found
from .records import Ledger, RecordKind
from .rules import BySignal, Course, Fit, Rule, aligned, fit, in_total, times_under

Effect = str | RecordKind | Need
"""A message's channel, a row, or a call."""


class Inference:
    def __init__(self, experiments: Experiments, ledger: Ledger, agent: str) -> None:
        self._experiments, self._ledger, self.agent = experiments, ledger, agent
        self._channel = experiments.trials.channel
        self.notes: list[str] = []
        self.uncountable: set[RecordKind] = set()
        """Rows that it stores in a way that a contract cannot say."""
        self._trials = [trial for trial in experiments.all_trials() if trial.turns_of(agent)]
        turns = [(trial, turn) for trial in self._trials for turn in trial.turns_of(agent)]
        heard = [turn for _, turn in turns if not (turn.is_request or experiments.overhears(turn))]
        self._effects = {turn: self._effects_of(turn) for _, turn in turns}
        self._lacking = {turn for trial, turn in turns if experiments.lacks(trial, turn)}
        self._served = list(dict.fromkeys(self._channel(turn) for _, turn in turns if turn.is_request))
        self._inputs = list(dict.fromkeys(channel for turn in heard for channel in experiments.trials.inputs(turn)))
        self.handlers = list(self._correlator() if agent == experiments.trials.correlator else self._consumers())
        self.handlers += [handler for channel in self._served for handler in self._by_rule([channel], serves=True)]

    def _effects_of(self, turn: Turn) -> Counter[Effect]:
        experiments = self._experiments
        published = [message for message in turn.sent if not experiments.asked(message)]
        effects = Counter[Effect](experiments.survey.channels.of(message.subject) for message in published)
        effects.update(self._ledger.records_in(turn))
        effects.update(experiments.needs(turn))
        return effects

    def _consumers(self) -> Iterator[Found]:
        handlers = self._by_rule(self._inputs, serves=False)
        yield from handlers
        if idle := [channel for channel in self._inputs if all(channel not in h.rule.consumes for h in handlers)]:
            yield Found(self.agent, Rule(tuple(idle)))

    def _correlator(self) -> Iterator[Found]:
        """Its counts are for each entity."""
        found = Found(self.agent, Rule(tuple(self._inputs)), window=self._experiments.window)
        for trial in self._experiments.healthy:
            for turn in [turn for turn in trial.turns_of(self.agent) if not turn.is_request][:1]:
                found.reached.add(trial.setup.signal)
                if entities := entities_in(turn):
                    found.active.add(trial.setup.signal)
                    for effect, count in self._effects[turn].items():
                        _put(found, effect, trial.setup.signal, max(1, count // entities))
        yield found

    def _courses(self, effect: Effect, channels: list[str], trials: list[Attempt], *, lacking: bool) -> list[Course]:
        def steps(trial: Attempt) -> Iterator[tuple[str, int]]:
            for turn in trial.turns_of(self.agent):
                if self._channel(turn) in channels and (turn in self._lacking) == lacking:
                    yield self._channel(turn), self._effects[turn][effect]

        return [Course(trial.setup.signal, list(steps(trial))) for trial in trials]

    def _fit(self, effect: Effect, channels: list[str]) -> Fit | None:
        """`None` for what it only does while it lacks something."""
        whole = [trial for trial in self._trials if not trial.mishap]
        healthy = [trial for trial in whole if trial in self._experiments.healthy]
        if not any(count for _, steps in self._courses(effect, channels, whole, lacking=False) for _, count in steps):
            return None
        if found := fit(self._courses(effect, channels, whole, lacking=False)):
            return found
        self.notes.append(f"no rule says when {self.agent} {_described(effect)}: only the healthy fleet is described")
        if isinstance(effect, RecordKind):
            self.uncountable.add(effect)
        courses = self._courses(effect, channels, healthy, lacking=False)
        if not any(count for _, steps in courses for _, count in steps):
            return None
        return fit(courses) or in_total(courses)

    def _by_rule(self, channels: list[str], *, serves: bool) -> list[Found]:
        own = [turn for turn in self._effects if self._channel(turn) in channels and turn.is_request == serves]
        effects = list(dict.fromkeys(effect for turn in own for effect in self._effects[turn]))
        apart = self._by_input(effects, channels) if any(isinstance(effect, Need) for effect in effects) else {}
        joint = [effect for effect in effects if all(effect not in times for times in apart.values())]
        fits = {effect: found for effect in joint if (found := self._fit(effect, channels))}
        fits = {effect: aligned(found, fits.values()) for effect, found in fits.items()}
        if serves:  # a contract has one handler for what is served
            fits = {effect: Fit(Rule(tuple(channels)), times) for effect, (_, times) in fits.items()}
        for effect, (rule, times) in fits.items():
            apart.setdefault(rule, {})[effect] = times
        handlers = [
            handler for rule, times in apart.items() for handler in self._by_needs(rule, times, effects, serves)
        ]
        if serves and not handlers:
            return [Found(self.agent, Rule(tuple(channels)), serves=True)]
        return handlers

    def _by_input(self, effects: list[Effect], channels: list[str]) -> dict[Rule, dict[Effect, BySignal]]:
        """The effects that follow each input by itself. Two handlers that ask one server must not become one."""
        whole = [trial for trial in self._trials if not trial.mishap]
        found: dict[str, dict[Effect, BySignal]] = {channel: {} for channel in channels}
        for effect in effects:
            fits = {c: times_under(Rule((c,)), self._courses(effect, [c], whole, lacking=False)) for c in channels}
            for channel, times in fits.items() if None not in fits.values() else ():
                if times and any(times.values()):
                    found[channel][effect] = times
        return {
            Rule(tuple(sorted(other for other in channels if found[other] == times))): times
            for times in found.values()
            if times
        }

    def _by_needs(self, rule: Rule, times: dict[Effect, BySignal], every: list[Effect], serves: bool) -> list[Found]:
        """What it does whether or not it has what it needs is a handler of its own."""
        reached = {signal for counts in times.values() for signal in counts}
        needed = {effect: counts for effect, counts in times.items() if isinstance(effect, Need)}
        needs = {s: tuple(need for need, counts in needed.items() if serves or counts.get(s)) for s in reached}
        handlers: dict[tuple[Need, ...], Found] = {}

        def handler(own: tuple[Need, ...], signal: str) -> Found:
            found = handlers.setdefault(own, Found(self.agent, rule, serves, own, reached))
            found.active.add(signal)
            return found

        for effect in every:
            if effect not in times and self._causes(effect).intersection(rule.consumes):
                continue  # another handler has it, for these same inputs
            counts = times.get(effect, {})
            fallback = self._without_needs(rule, effect) if needed and effect not in needed else {}
            is_regardless = bool(fallback) and all(counts.get(s, 0) == count for s, count in fallback.items())
            for signal in sorted(reached):
                own = () if is_regardless and not serves else needs[signal]
                if counts.get(signal):
                    _put(handler(own, signal), effect, signal, counts[signal])
                if own and signal in fallback and isinstance(effect, str):
                    handler(own, signal).otherwise.setdefault(effect, {})[signal] = fallback[signal]
                elif own and fallback.get(signal) and isinstance(effect, RecordKind):
                    self.uncountable.add(effect)
                    self.notes.append(f"{self.agent} {_described(effect)} without what it needs, and not as with it")
        for found in handlers.values():
            found.otherwise = {channel: counts for channel, counts in found.otherwise.items() if any(counts.values())}
            found.retries = self._retries(rule) if found.needs and not found.otherwise else None
        return list(handlers.values())

    def _retries(self, rule: Rule) -> bool | None:
        """Whether it leaves an input with JetStream while it lacks something. `None` if that was not seen."""
        turns = {turn for turn in self._effects if self._channel(turn) in rule.consumes}
        if not turns & self._lacking or not any(turn.is_acknowledged for turn in turns):
            return None
        return not all(turn.is_acknowledged for turn in turns & self._lacking)

    def _causes(self, effect: Effect) -> set[str]:
        return {self._channel(turn) for turn in self._effects.keys() - self._lacking if self._effects[turn][effect]}

    def _without_needs(self, rule: Rule, effect: Effect) -> BySignal:
        """How often the effect follows while something is down that the handler needs."""
        whole = [trial for trial in self._trials if not trial.mishap]
        courses = self._courses(effect, list(rule.consumes), whole, lacking=True)
        times = times_under(rule, courses)
        if times is None:
            self.notes.append(f"no rule says when {self.agent} {_described(effect)} while it lacks what it needs")
            return times_under(rule, [course for course in courses if course.steps][:1]) or {}
        return times


def _put(found: Found, effect: Effect, signal: str, count: int) -> None:
    if isinstance(effect, RecordKind):
        found.stores.setdefault(effect, {})[signal] = count
    elif isinstance(effect, str):
        found.produces.setdefault(effect, {})[signal] = count
    elif effect not in found.needs:
        found.needs += (effect,)


def _described(effect: Effect) -> str:
    if isinstance(effect, RecordKind):
        return f"writes to {effect.place.name}"
    return f"calls {effect.name}" if isinstance(effect, Need) else f"publishes on {effect}"
