"""The data of a written contract, with all the changes that the fleet calls for."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy

from ...bus.nats.protocol import subjects
from ...contract import Contract
from ...contract.keys.handlers import HandlerKeys
from ...contract.keys.signal import DIRECT
from ..infer.findings import FleetFindings
from ..skeleton import Additions
from .agent import AgentUpdate, handlers_in
from .written import Keys, items_of, put_items, subject_of

_NOT_FOR_BYSTANDERS = (*HandlerKeys.model_fields, "handlers", "survives", "queue", "shared_state", "durable")


class ContractUpdate:
    def __init__(self, findings: FleetFindings, contract: Contract, written: Keys, additions: Additions) -> None:
        self.data = deepcopy(written)
        self.notes: list[str] = []
        self._findings, self._contract = findings, contract
        self._agents: dict[str, Keys] = {n: keys for n, keys in self.data["agents"].items() if n in additions.forgotten}
        for signal in (self.data["signal"], *(self.data.get("signals") or {}).values()):
            if signal.get("subject") in additions.subjects:
                signal["subject"] = additions.subjects[signal["subject"]]
        for name, keys in self._agents.items():
            AgentUpdate(findings, contract, name, keys).update(self.data.get("signals") or {})
        while dropped := list(self._drop_unreachable_inputs()):
            self.notes += dropped
        for name in self._agents:
            self._stand_by_if_idle(name)
        self._update_calls()
        self._update_ignore()

    def _entries(self, *keys: str, of: str | None = None) -> list[str]:
        agents = [self._agents[of]] if of else self.data["agents"].values()
        mappings = [each for agent in agents for each in (agent, *items_of(agent, "handlers"))]
        return [subject_of(entry) for each in mappings for key in keys for entry in items_of(each, key)]

    def _flowing(self) -> list[str]:
        signals = [signal.subject for signal in self._findings.contract.all_signals.values() if signal.subject]
        return [*signals, *self._entries("produces", "otherwise", "on_error")]

    def _drop_unreachable_inputs(self) -> Iterator[str]:
        """A contract cannot have an input that nothing produces."""
        flowing = self._flowing()
        for name, agent in self._agents.items():
            for handler in handlers_in(agent):
                entries = items_of(handler, "consumes")
                lost = [e for e in entries if e != DIRECT and not any(subjects.overlap(e, each) for each in flowing)]
                put_items(handler, "consumes", [entry for entry in entries if entry not in lost])
                for entry in lost:
                    yield f"{name} still subscribes to {entry}, but nothing produces that any more. Is that meant?"
                if lost == entries != []:
                    for key in HandlerKeys.model_fields.keys() - {"serves"}:
                        handler.pop(key, None)
            put_items(agent, "handlers", list(filter(None, items_of(agent, "handlers"))))

    def _stand_by_if_idle(self, name: str) -> None:
        agent = self._agents[name]
        if not self._entries("consumes", "serves", of=name) and name not in self._contract.listeners:
            heard = ", ".join(each.subject for each in self._findings.survey.subscriptions[name]) or "nothing"
            self.notes.append(f"{name} is taken for a bystander: it subscribes to {heard}, where no signal leads")
            for key in _NOT_FOR_BYSTANDERS:
                agent.pop(key, None)
            agent["bystander"] = True

    def _update_calls(self) -> None:
        """What was seen is for an input, which several handlers of an agent may share."""
        callers = Counter((name, need) for name in self._agents for need in self._entries("needs", of=name))
        shared = {need for (_, need), count in callers.items() if count > 1}
        for name, calls in self._findings.calls.items():
            if calls != self._contract.stubs[name].calls and name not in shared:
                self.data["stubs"][name]["calls"] = calls

    def _update_ignore(self) -> None:
        """Subscriptions that no signal leads to, and messages that follow from none. A bystander's are no drift."""
        survey, ignore = self._findings.survey, list(self._contract.bus.ignore)
        members = [name for name, agent in self._agents.items() if not agent.get("bystander")]
        sent = [subject for agent, subject in survey.sent if agent in members]
        unexplained = [c for c in self._findings.ignore if any(subjects.covers(c, subject) for subject in sent)]
        for name in members:
            known = self._entries("consumes", "serves", of=name)
            patterns = [each.subject for each in survey.subscriptions[name]]
            unexplained += [
                p for p in patterns if not any(subjects.overlap(p, e) for e in (*known, *unexplained, *ignore))
            ]
        in_use = [*self._flowing(), *self._entries("serves")]
        for pattern in unexplained:
            if not subjects.any_covers(ignore, pattern) and not any(subjects.overlap(pattern, s) for s in in_use):
                ignore.append(pattern)
                self.notes.append(f"{pattern} is in use, but not because of a signal, and is ignored")
        if ignore != list(self._contract.bus.ignore):
            sections = list(self.data.items())
            sections.insert(list(self.data).index("agents"), ("bus", {}))
            self.data = self.data if "bus" in self.data else dict(sections)
            put_items(self.data["bus"], "ignore", ignore)
