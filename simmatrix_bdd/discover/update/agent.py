"""One agent's keys, changed as little as makes them true."""

import json
from copy import deepcopy
from dataclasses import replace

from ...bus.nats.protocol import subjects
from ...contract import Contract
from ...contract.keys.handlers import HandlerKeys
from ...predict.flow import flow_of
from ...predict.handler import plain_server
from ..infer.agent_keys import durable_among, handler_entries, has_queue, need_name
from ..infer.findings import FleetFindings
from ..infer.found import Found
from ..observe.tables import RECORDS
from ..writing import mapping
from .inputs import is_named, update_inputs, update_needs
from .outputs import Outputs
from .written import Keys, WrittenHandler, items_of, put_items


def handlers_in(agent: Keys) -> list[Keys]:
    """The agent's own mapping stands for its one handler."""
    return items_of(agent, "handlers") or [agent]


class AgentUpdate:
    def __init__(self, findings: FleetFindings, contract: Contract, name: str, keys: Keys) -> None:
        """`contract` is as it was written. `keys` are changed in place."""
        self._findings, self._contract, self._name, self._keys = findings, contract, name, keys
        self._turns = {trial.setup.signal: trial.turns_of(name) for trial in findings.experiments.healthy}
        self._subscriptions = findings.survey.subscriptions[name]
        self._found = [
            replace(found, stores={record: times for record, times in found.stores.items() if record.place == RECORDS})
            for found in findings.handlers_of(name)
        ]
        """Only what the user's `records` finds is counted."""
        compiled = list(flow_of(contract).handlers_of[name])
        self._own = {key: keys[key] for key in keys if key in HandlerKeys.model_fields}
        """The handler that stands in the agent itself."""
        mappings = items_of(keys, "handlers") or ([self._own] if compiled else [])
        if "serves" in keys and (keys.get("handlers") or keys.get("consumes")):
            mappings.append({"serves": self._own.pop("serves")})
        elif "serves" in keys and not compiled:
            mappings.append(self._own)
        compiled += [plain_server(contract, name)] * (len(mappings) - len(compiled))
        self._written = [WrittenHandler(contract, *each, self._turns) for each in zip(compiled, mappings, strict=True)]

    def update(self, signals: dict[str, Keys]) -> None:
        findings, written, found = self._findings, self._written, self._found
        update_inputs(findings, self._name, written, found)
        self._update_dropped_by(signals)
        written = [handler for handler in written if handler.inputs]
        update_needs(findings, self._contract, written, found)
        rests = Outputs(findings, written, found, self._turns).update()
        self._put_handlers([self._as_keys(rest) for rest in rests])
        if not written and not rests:
            self._update_needs_at_port()
        self._update_queue_and_durable()

    def _update_dropped_by(self, signals: dict[str, Keys]) -> None:
        for signal, keys in signals.items():
            if self._name not in (dropping := items_of(keys, "dropped_by")):
                continue
            effects = [each for each in self._found if signal in each.active and (each.produces or each.stores)]
            counts = [
                times.get(signal) for each in effects for times in (*each.produces.values(), *each.stores.values())
            ]
            if any(counts):
                put_items(keys, "dropped_by", [name for name in dropping if name != self._name])
            for handler in self._written if not any(counts) else ():
                handler.dropped.add(signal)

    def _as_keys(self, found: Found) -> Keys:
        keys: Keys = json.loads(json.dumps(mapping(handler_entries(self._findings, found))))
        return keys

    def _put_handlers(self, added: list[Keys]) -> None:
        """One handler stays in the agent itself, and so does a `serves` that stood beside others."""
        keys, before = self._keys, deepcopy(self._keys)
        listed = items_of(keys, "handlers")
        kept = [handler.keys for handler in self._written if handler.inputs]
        beside = [each for each in kept if each is not self._own and not any(each is other for other in listed)]
        beside = [each for each in beside if each.keys() == {"serves"}]
        handlers = [each for each in (*kept, *added) if not any(each is other for other in beside)]
        if not handlers and not self._written:
            return
        is_single = not listed and len(handlers) <= 1 and not (beside and handlers and "serves" in handlers[0])
        new = (handlers[0] if handlers else {}) if is_single else {"handlers": handlers} if handlers else {}
        new = new | (beside[0] if beside else {})
        names = [key for key in before if key in new or not (key in HandlerKeys.model_fields or key == "handlers")]
        place = max((i + 1 for i, key in enumerate(names) if key in new), default=0)
        names[place:place] = [key for key in new if key not in names]
        values = {key: new.get(key, before.get(key)) for key in names}
        keys.clear()
        keys.update(values)

    def _update_needs_at_port(self) -> None:
        for need in self._findings.experiments.needs_without_input(self._name):
            if not any(is_named(need, entry) for entry in items_of(self._keys, "needs")):
                put_items(self._keys, "needs", [*items_of(self._keys, "needs"), need_name(self._findings, need)])

    def _update_queue_and_durable(self) -> None:
        """A lone instance's queue group makes no difference, so the contract need not name it."""
        keys, agent, subscriptions = self._keys, self._contract.agents[self._name], self._subscriptions
        consumed = [channel for found in self._found if not found.serves for channel in found.rule.consumes]
        channels = [channel for found in self._found for channel in found.rule.consumes]
        if not channels:
            return
        groups = [[s.queue for s in subscriptions if subjects.covers(s.subject, c)] for c in consumed or channels]
        if agent.queue and any(own and not any(own) for own in groups):
            del keys["queue"]
            keys.pop("shared_state", None)
        elif has_queue(subscriptions, consumed or channels) and (max(agent.instances) > 1 or not self._written):
            keys["queue"] = True
        durable = durable_among(subscriptions, consumed)
        on_bus = [channel for channel in consumed if any(subjects.covers(s.subject, channel) for s in subscriptions)]
        seen = [channel for channel in on_bus if durable is True or channel in (durable or ())]
        if seen != list(filter(agent.is_durable_on, on_bus)):
            put_items(keys, "durable", [])
            keys.update({"durable": durable} if durable else {})
