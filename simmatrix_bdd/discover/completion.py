"""The user's skeleton with what was found added to it. A value that the user wrote is never changed."""

import io
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from ..contract.keys.claims import Claim
from ..contract.keys.handlers import HandlerKeys
from ..contract.keys.stores import MAIN
from .infer.agent_keys import agent_entries
from .infer.findings import FleetFindings
from .skeleton import Additions
from .writing import Entry, inline, listed, mapping

_NAMES_MAIN = re.compile(rb"\{\{[^}]*\b(db_path|db_url|db\W+main)\b")


class Completion:
    def __init__(self, findings: FleetFindings, additions: Additions) -> None:
        self._findings, self._contract = findings, findings.contract
        self._yaml = yaml = YAML()
        yaml.preserve_quotes, yaml.width = True, 4096
        yaml.indent(mapping=2, sequence=4, offset=2)
        self._source = self._contract.file.read_bytes().replace(b"\r\n", b"\n")
        self._document = document = yaml.load(self._source)
        if findings.survey.backend != self._contract.backend and "backend" not in document:
            self._put("backend", findings.survey.backend)
        self._signals(additions)
        self._bus()
        self._stores(additions)
        self._stubs()
        for key, name in self._keys("agents"):
            document["agents"][key] = self._agent(name, mapping([], document["agents"][key]))
        document.fa.set_block_style()

    def text(self) -> str:
        text = io.StringIO()
        self._yaml.dump(self._document, text)
        return text.getvalue()

    def add_claims(self, of_fleet: tuple[Claim, ...], own: dict[str, tuple[Claim, ...]]) -> None:
        for key, name in self._keys("agents"):
            if name in own:
                agent = self._document["agents"][key]
                before_last = max(0, len(agent) - 1)  # the last key holds the comments that open the next agent
                agent.insert(before_last, "survives", inline(list(own[name])))
        if of_fleet:
            self._document["survives"] = inline(list(of_fleet))

    def _put(self, key: str, value: Any) -> None:
        if key in self._document:
            self._document[key] = value
        else:
            self._document.insert(list(self._document).index("agents"), key, value)

    def _keys(self, section: str) -> list[tuple[Any, str]]:
        """Each key of a section that is about to change, as this YAML library reads it and as the contract does."""
        self._document[section].fa.set_block_style()
        return list(zip(self._document[section], getattr(self._contract, section), strict=False))

    def _extend(self, section: str, name: str, entries: list[Entry]) -> None:
        if any(value for _, value, _ in entries):
            key = next(key for key, known in self._keys(section) if known == name)
            self._document[section][key] = mapping(entries, self._document[section][key])

    def _agent(self, name: str, written: CommentedMap) -> CommentedMap:
        """The keys of a handler cannot stand beside `handlers`, whose entries have what they said."""
        entries = agent_entries(self._findings, name) if self._findings.is_open(name) else []
        if any(key == "handlers" for key, _, _ in entries):
            for key in [key for key in written if key in HandlerKeys.model_fields]:
                del written[key]
                self._findings.notes.append(f"{name} has several handlers: see that your `{key}` is in the right one")
        return mapping(entries, written)

    def _signals(self, additions: Additions) -> None:
        findings = self._findings
        if additions.request:
            self._put("signal", mapping([("request", True, "it is answered")], self._document["signal"]))
        for name in self._contract.opening_signals:
            signal, answer = self._contract.signals[name], findings.survey.rounds[name].answer
            dropping = [agent for agent in self._contract.agents if findings.drops(agent, name)]
            is_rejected = answer and not answer.accepted and self._contract.signal_named(name).agent in dropping
            status = answer.status if answer and is_rejected and self._contract.signal_named(name).http else None
            entries: list[Entry] = [("status", status and status < 500 and status, "how it was rejected")]
            if "dropped_by" not in signal.model_fields_set:
                entries.append(("dropped_by", listed(dropping), "they did nothing for it"))
            self._extend("signals", name, entries)

    def _bus(self) -> None:
        if (ignore := list(dict.fromkeys(self._findings.ignore))) != list(self._contract.bus.ignore):
            bus = mapping([], self._document.get("bus"))
            bus.pop("ignore", None)
            self._put("bus", mapping([("ignore", listed(ignore), "in use, but not because of the signal")], bus))

    def _stubs(self) -> None:
        for name, calls in self._findings.calls.items():
            if calls != self._contract.stubs[name].calls:
                self._extend("stubs", name, [("calls", calls, "so many for one input")])

    def _stores(self, additions: Additions) -> None:
        document, queries = self._document, self._findings.queries
        for name, store in self._contract.stores.items():
            if name not in queries:
                continue
            if not store.is_named:
                self._put("database", _with_queries(document.get("database"), queries[name]))
            elif name not in additions.stores:
                key = next(key for key, known in self._keys("databases") if known == name)
                document["databases"][key] = _with_queries(document["databases"][key], queries[name])
        is_single = "database" not in document and "databases" not in document
        for name in [name for name in reversed(additions.stores) if name in queries]:
            if is_single and "database" not in document and _NAMES_MAIN.search(self._source):
                self._put("database", {"file": self._contract.stores[MAIN].file})
            entry = name, _with_queries(CommentedMap(additions.stores[name]), queries[name]), "an agent wrote there"
            self._put("databases", mapping([entry], document.get("databases")))


def _with_queries(written: Any, guesses: dict[str, list[str]]) -> CommentedMap:
    store = mapping([], written)
    entries = [(name, selects if selects[1:] else selects[0], "") for name, selects in guesses.items()]
    if "queries" not in store:  # at the end, it would stand below the comments that open the next section
        store.insert(max(0, len(store) - 1), "queries", None)
    store["queries"] = mapping(entries, store["queries"])
    store.yaml_add_eol_comment(f"guess: {', '.join(guesses)}, from the rows that were written", "queries", 0)
    return store
