"""The previous version as a contract: the present one, with the earlier way to start each agent and make each store."""

import os
import shutil
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...contract import Agent, Contract, ContractError
from ...contract.checks.shape import check_shape
from ...contract.keys.stores import MAIN, Database, Store
from ...contract.placeholders import PlaceholderError, fill_text, names_in
from ...contract.reader import read_document
from ...errors import CannotTell
from .own_code import installed_from, require_own_code
from .trees import Tree, tree_at_revision, tree_with_folders

_STARTS_AN_AGENT = ("python", "command", "service", "workdir", "ready_log", "bystander")
_MAKES_A_STORE = ("schema_file", "setup", "env")


@dataclass(frozen=True)
class PreviousVersion:
    contract: Contract
    tree: Tree | None
    """`None` if it runs from the present files."""
    absent: frozenset[str] = frozenset()
    """The agents that it did not have."""


def previous_version(contract: Contract, folder: Path) -> PreviousVersion:
    """Its files, if it has its own, are put into that folder."""
    tree = _tree(contract, folder)
    file = tree.earlier(contract.file) if tree else contract.file
    written = (_read(file) if contract.previous.git else None) or contract
    namesakes = {name: _namesake(contract, written, name) for name in contract.agents}
    _require_all_its_agents(written, list(namesakes.values()))
    keys = {name: getattr(contract, name) for name in Contract.model_fields}
    keys["env"] = _variables(contract.env, written.env) | contract.previous.env
    keys["agents"] = {name: _agent(contract, name, written, namesake) for name, namesake in namesakes.items()}
    keys["databases"] = {name: _store(contract, contract.stores[name], written) for name in contract.databases}
    if MAIN in contract.stores and not contract.stores[MAIN].is_named:
        keys["database"] = _store(contract, contract.stores[MAIN], written)
    keys["promises"] = written.promises
    if tree:
        keys["pythonpath"] = tuple(str(tree.earlier(each)) for each in _python_folders(contract, written, tree))
        keys["docker"] = written.docker or contract.docker
    previous = Contract.model_construct(contract.model_fields_set, **keys)
    previous._file = file
    absent = [name for name, namesake in namesakes.items() if not namesake and not contract.agents[name].previous]
    if tree:
        require_own_code(contract, tree)
    return PreviousVersion(previous, tree, frozenset(absent))


def _require_all_its_agents(written: Contract, kept: Collection[str | None]) -> None:
    """Without one of them it would not be the previous fleet, and what that one did would seem optional."""
    for name, agent in written.agents.items():
        if name not in kept and not agent.bystander and any(_program(agent)):
            raise CannotTell(
                f"There is no verdict: the previous version has {name}, and the contract no longer does. Keep it for "
                "one release, with bystander: true and a program that does nothing, and remove it in the next"
            )


def _tree(contract: Contract, folder: Path) -> Tree | None:
    shutil.rmtree(folder, ignore_errors=True)  # an earlier try may have got half way
    if contract.previous.pythonpath:
        return tree_with_folders(contract, folder)
    if not contract.previous.git:
        return None
    try:
        revision = fill_text(contract.previous.git, {"env": os.environ})
    except PlaceholderError as error:
        raise CannotTell(f"previous.git: {error}") from None
    tree = tree_at_revision(contract, revision, folder)
    tree.earlier(contract.folder).mkdir(parents=True, exist_ok=True)
    return tree


def _read(file: Path) -> Contract | None:
    """Only a few of its keys are needed, so a mistake in another does not matter."""
    if not file.is_file():
        return None
    try:
        return check_shape(read_document(file).data)[0]
    except ContractError as error:
        raise CannotTell(f"previous.git: the contract of that revision cannot be read.\n{error}") from None


def _namesake(contract: Contract, written: Contract, name: str) -> str | None:
    """What the earlier contract calls this agent."""
    if name in written.agents:
        return name
    gone = {other: _program(agent) for other, agent in written.agents.items() if other not in contract.agents}
    return next((other for other, program in gone.items() if program == _program(contract.agents[name])), None)


def _program(agent: Agent) -> tuple[object, ...]:
    return agent.python, agent.command, agent.service


def _variables(present: dict[str, str], earlier: dict[str, str]) -> dict[str, str]:
    """A new variable that says where something is reaches the earlier code too. A new setting does not."""
    return {key: text for key, text in present.items() if names_in(text)} | earlier


def _agent(contract: Contract, name: str, written: Contract, namesake: str | None) -> Agent:
    agent = contract.agents[name]
    earlier = written.agents[namesake] if namesake else agent
    keys: dict[str, Any] = {key: getattr(earlier, key) for key in _STARTS_AN_AGENT}
    if not earlier.python and not earlier.command:
        keys |= {"python": agent.python, "command": agent.command}
    keys["service"] = earlier.service or agent.service
    keys["env"] = _variables(contract.env | agent.env, written.env | earlier.env) | contract.previous.env
    if own := agent.previous:
        keys |= {"python": own.python, "command": own.command} if own.python or own.command else {}
        keys |= {"service": own.service or keys["service"], "env": keys["env"] | own.env}
    return agent.model_copy(update=keys)


def _store(contract: Contract, store: Store, written: Contract) -> Database:
    earlier = written.stores.get(store.name)
    if not earlier or earlier.kind != store.kind:
        # The earlier files need not have what makes it, and nothing of theirs used it.
        return store.keys.model_copy(update={"schema_file": None, "setup": ()})
    keys = {key: getattr(earlier.keys, key) for key in _MAKES_A_STORE}
    keys["env"] = {key: contract.previous.env.get(key, text) for key, text in earlier.keys.env.items()}
    return store.keys.model_copy(update=keys)


def _python_folders(contract: Contract, written: Contract, tree: Tree) -> Iterator[Path]:
    """With those from which this interpreter would import the present code by itself."""
    yield from ((contract.folder / entry).resolve() for entry in written.pythonpath)
    given = [Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    for folder in dict.fromkeys([*given, *installed_from(tree.present)]):
        if folder.is_relative_to(tree.present) and not folder.is_relative_to(sys.prefix):
            yield folder
