"""Gathers all that was learned of a fleet, ready to be written down."""

from collections import Counter, defaultdict

from ...bus.nats.protocol import subjects
from ...history.entries import Message
from ...history.output.text import last_output
from ...predict.flow import flow_of
from ...scenario.case import agent_of
from ..observe.dead_letters import reactions_to_malformed
from ..observe.experiments import Experiments
from ..observe.survey import Survey
from ..observe.tables import RECORDS
from ..observe.trials import Trials
from ..skeleton import is_described
from .entities import Correlation
from .found import Found
from .handlers import Inference
from .naming import choose_records, give_types
from .records import Ledger
from .rules import Rule


class FleetFindings:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.contract = survey, survey.contract
        self.experiments = experiments = Experiments(Trials(survey))
        ledger = Ledger(experiments)
        inferences = [Inference(experiments, ledger, name) for name in self._members()]
        self.notes = [*experiments.notes]
        self.notes += [note for each in inferences if self.is_open(each.agent) for note in each.notes]
        found = [handler for each in inferences for handler in each.handlers]
        self.handlers = choose_records(self.contract, found, {r for each in inferences for r in each.uncountable})
        types = give_types(self.contract, self.handlers)
        self.queries: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        """By store and name."""
        for record, name in types.items():
            if record.place != RECORDS:
                self.queries[record.place.store]["records"].append(ledger.select(record, name))
        self.links = self._correlate() if experiments.trials.correlator else []
        self.notes += ledger.remarks(set(types))
        self._add_dead_letters()
        self.ignore = list(survey.background.subjects)
        self.bystanders = [name for name in self.contract.agents if self._stands_by(name)]
        self.handlers = [handler for handler in self.handlers if handler.agent not in self.bystanders]
        self._ignore_the_rest()
        self.calls = self._calls_of_stubs()
        for name, (*_, answer) in survey.rounds.items():
            if name and answer and not answer.accepted:
                self.notes.append(f"the signal {name} was not accepted: it got {answer.summary}")
        if survey.rounds[""].subjects and not survey.double.subjects:
            self.notes.append('a second signal led to nothing: give the payload an "{{ id }}" that is new each time')

    def _members(self) -> list[str]:
        return [name for name, agent in self.contract.agents.items() if not agent.bystander]

    def is_open(self, name: str) -> bool:
        return not is_described(self.contract.agents[name])

    def handlers_of(self, name: str) -> list[Found]:
        return [handler for handler in self.handlers if handler.agent == name]

    def drops(self, name: str, signal: str) -> bool:
        """It acts for the usual signal, and does nothing at all with what it gets after this one."""
        own = [handler for handler in self.handlers_of(name) if not handler.is_idle]
        if signal and "dropped_by" in self.contract.signals[signal].model_fields_set:
            return name in self.contract.signals[signal].dropped_by
        is_idle = all(signal not in handler.active for handler in own)
        is_reached = any(signal in handler.reached and "" in handler.active for handler in own)
        return bool(signal) and self.is_open(name) and is_idle and is_reached

    def _correlate(self) -> list[list[str]]:
        correlation = Correlation(self.experiments, self.handlers)
        for (store, name), sql in correlation.queries().items():
            if not self.contract.stores_with(name):
                self.queries[store][name].append(sql)
        return correlation.links()

    def _add_dead_letters(self) -> None:
        """Whoever subscribes to them gets a handler, which no healthy run triggers."""
        flow = flow_of(self.contract)
        for name, handed, output in reactions_to_malformed(self.experiments, self.notes):
            own = self.handlers_of(name)
            usual = [channel for handler in own for channel in (*handler.produces, *handler.otherwise)]
            if any(subjects.overlap(output, channel) for channel in usual) or self.contract.agents[name].bystander:
                continue
            if not self.is_open(name):
                if not flow.is_dead_letter(name, output):
                    self.notes.append(f"{name} publishes on {output} after a malformed message: add it to `on_error`")
                continue
            if self._leads_back(output, name):
                self.notes.append(f"{name} publishes on {output} after a malformed message, which leads back to it")
                continue
            hearing = [handler for handler in own if subjects.any_covers(handler.rule.consumes, handed)]
            for handler in hearing[:1] or own[:1] or [self._hear(name, self.survey.channels.of(handed))]:
                if output not in handler.on_error:
                    handler.on_error.append(output)
            for other in filter(self.is_open, self.contract.agents):
                is_subscribed = any(subjects.covers(s.subject, output) for s in self.survey.subscriptions[other])
                if is_subscribed and all(output not in handler.rule.consumes for handler in self.handlers_of(other)):
                    self._hear(other, output)

    def _leads_back(self, channel: str, name: str) -> bool:
        """Then it is a retry, and no dead letter."""
        channels = [channel]
        for each in channels:
            for handler in [handler for handler in self.handlers if each in handler.rule.consumes]:
                if handler.agent == name and not handler.is_idle:
                    return True
                outputs = {*handler.produces, *handler.otherwise, *handler.on_error}
                channels += sorted(outputs.union(need.subject for need in handler.needs).difference(channels))
        return False

    def _hear(self, name: str, channel: str) -> Found:
        self.handlers.append(Found(name, Rule((channel,)), type=f"{name}.dead" if self.handlers_of(name) else name))
        return self.handlers[-1]

    def _stands_by(self, name: str) -> bool:
        own, heard = self.handlers_of(name), [each.subject for each in self.survey.subscriptions[name]]
        is_called = any(name in names for names in self.experiments.called_at_port.values())
        is_called |= name in flow_of(self.contract).needed
        if not self.is_open(name) or is_called:
            return False
        if all(handler.is_idle and not handler.serves for handler in own) and (not own or ">" in heard):
            self.notes.append(f"{name} had no part in any signal, and is taken for a bystander")
            return True
        if not any(turn.size or turn.is_request for t in self.experiments.all_trials() for turn in t.turns_of(name)):
            output = last_output(self.survey.outputs[f"{name}-1"], 5)
            self.notes.append(f"{name} did nothing that could be seen. {output}")
        return False

    def _ignore_the_rest(self) -> None:
        """Subscriptions that no signal leads to, and messages that follow from no input, would be drift."""
        for name in self._members():
            known = [channel for handler in self.handlers_of(name) for channel in handler.rule.consumes]
            described = flow_of(self.contract).handlers_of[name]
            known += [*self.contract.agents[name].served, *(entry for h in described for entry in h.consumes)]
            for pattern in dict.fromkeys(each.subject for each in self.survey.subscriptions[name]):
                is_known = any(subjects.overlap(pattern, other) for other in (*known, *self.survey.background.subjects))
                if not is_known and name not in self.bystanders:
                    self.ignore.append(pattern)
                    self.notes.append(f"{name} subscribes to {pattern}, but the signal led to nothing there")
        for effect in (effect for trial in self.experiments.all_trials() for effect in trial.uncaused):
            if isinstance(effect, Message) and not self.experiments.asked(effect):
                self.ignore.append(channel := self.survey.channels.of(effect.subject))
                self.notes.append(
                    f"{agent_of(effect.instance)} publishes on {channel} without having been handed a message. "
                    "That is ignored, and so is all that follows from it. If it relays an outbox, a contract with no "
                    "handlers checks more of this fleet"
                )

    def _calls_of_stubs(self) -> dict[str, int]:
        """How many a handler makes each time."""
        counts: dict[str, set[int]] = defaultdict(set)
        for turn in (turn for trial in self.experiments.healthy for turn in trial.turns):
            for stub, count in Counter(call.exchange.stub for call in turn.calls if call.exchange.is_taken).items():
                counts[stub].add(count)
        for stub, seen in counts.items():
            if seen != {self.contract.stubs[stub].calls}:
                self.notes.append(f"{stub} took {' or '.join(map(str, sorted(seen)))} counted calls for one input")
        return {stub: min(seen) for stub, seen in counts.items() if len(seen) == 1}
