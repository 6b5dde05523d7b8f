"""A contract that does not yet say what its agents do."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..contract import Agent, BackendName, Contract, ContractError
from ..contract.checks.cross_keys import check_meaning
from ..contract.checks.shape import check_shape
from ..contract.keys.handlers import HandlerKeys
from ..contract.keys.stores import Database
from ..contract.placeholders import names_in
from ..contract.problems import Problem
from ..contract.reader import read_document
from ..deployment.backend_pool import backend_named
from ..errors import CannotTell
from ..history.output.text import printable

_TRIAL_WINDOW = 1.0
_TO_BE_FOUND = ("consumes", "queries", "window", "serves", "needs")


@dataclass
class Additions:
    """What the skeleton left out, and the fleet has to be watched with."""

    request: bool = False
    stores: dict[str, Any] = field(default_factory=dict)
    """As entries of `databases`."""
    forgotten: frozenset[str] = frozenset()
    """The agents that are watched as if the contract gave them no handlers."""
    subjects: dict[str, str] = field(default_factory=dict)
    """For a signal's subject, the one that has taken its place."""


def load_skeleton(file: Path, additions: Additions) -> Contract:
    """Like `load_contract`, but silent about all that watching can fill in."""
    document = read_document(file)
    contract, problems, _ = check_shape(document.data)
    if contract and not problems:
        contract._file = file.resolve()
        found = check_meaning(contract, contract.agents)
        problems = [problem for problem in found if problem.missing not in _TO_BE_FOUND]
        for name, agent in contract.agents.items():
            played = agent.stand_in and not (agent.python or agent.command or agent.service)
            if played and not (agent.all_handlers or agent.serves or agent.bystander):
                problems.append(Problem(("agents", name), "a stand-in has no code to watch; wanted consumes or serves"))
    problems = [*document.problems, *(replace(problem, line=document.line(problem.where)) for problem in problems)]
    if contract is None or problems:
        raise ContractError(file, problems)
    contract = _with_additions(contract, additions)
    contract._file = file.resolve()
    vars(contract)["has_flow"] = True  # discover does its own watching, of what is so far an empty flow
    given = [agent.window for agent in contract.agents.values() if agent.window]
    told = any(is_told_window(contract, name) for name in contract.agents)
    vars(contract)["window"] = contract.window or max(given, default=_TRIAL_WINDOW if told else 0.0)
    return contract


def refuse_passwords(contract: Contract) -> None:
    for store in contract.stores.values():
        literal = re.sub(r"\{\{.*?\}\}", "", store.keys.server or "")
        if printable(literal) != literal:
            advice = "Use {{ env.NAME }}, or --out"
            raise CannotTell(f"{store.key('server')} holds a password, which would be printed. {advice}")


def backend_for(skeleton: Contract, asked: str | None) -> BackendName:
    chosen = backend_named(asked or skeleton.backend)
    if not asked and "backend" not in skeleton.model_fields_set and not skeleton.is_meant_for(chosen):
        return "docker" if skeleton.docker and skeleton.obstacle("process") else "process"
    return chosen


def _with_additions(contract: Contract, additions: Additions) -> Contract:
    """Any agent may need one whose code fixes its port, and can only reach it if the contract says so."""
    keys = {key: getattr(contract, key) for key in contract.model_fields_set}
    agents = contract.agents | {name: _without_handlers(contract, name) for name in additions.forgotten}
    fixed = [name for name, agent in contract.agents.items() if agent.port and name != contract.signal.agent]
    keys["agents"] = {
        name: agent if is_described(agent) or agent.needs else agent.model_copy(update={"needs": _but(fixed, name)})
        for name, agent in agents.items()
    }
    if additions.forgotten:
        keys["signals"] = {name: own.model_copy(update={"dropped_by": ()}) for name, own in contract.signals.items()}
    for old, new in additions.subjects.items():
        moved = {"subject": new}
        keys["signal"] = keys["signal"].model_copy(update=moved if contract.signal.subject == old else {})
        keys["signals"] = {
            n: s.model_copy(update=moved if s.subject == old else {}) for n, s in keys["signals"].items()
        }
    if additions.request:
        keys["signal"] = contract.signal.model_copy(update={"request": True})
    if additions.stores:
        keys |= {} if contract.databases else {"database": contract.database}
        keys["databases"] = contract.databases | {name: Database(**own) for name, own in additions.stores.items()}
    return Contract.model_construct(**keys)


def _without_handlers(contract: Contract, name: str) -> Agent:
    """The correlator's window stays, and so does the subject on which a stand-in has to ask it."""
    agent = contract.agents[name]
    flow_keys = {*HandlerKeys.model_fields, "handlers", "queue", "shared_state", "durable"}
    keys = {key: getattr(agent, key) for key in agent.model_fields_set - flow_keys}
    keys["window"] = max((handler.window for handler in agent.all_handlers if handler.window), default=None)
    asked = {need for each in contract.agents.values() if each.stand_in for h in each.all_handlers for need in h.needs}
    keys["serves"] = next((subject for subject in agent.served if asked & {name, subject}), None)
    return Agent.model_construct(**keys)


def _but(names: list[str], name: str) -> tuple[str, ...]:
    return tuple(other for other in names if other != name)


def is_described(agent: Agent) -> bool:
    return bool(agent.all_handlers or agent.bystander)


def is_told_window(contract: Contract, name: str) -> bool:
    agent = contract.agents[name]
    return any("window" in names_in(text) for text in (*(contract.env | agent.env).values(), *agent.command))
