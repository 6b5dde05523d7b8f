"""Find a contract, read it and run every check on it."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from .contract.checks.cross_keys import check_meaning
from .contract.checks.edges import check_signals
from .contract.checks.shape import check_shape
from .contract.keys.fleet import Contract
from .contract.problems import ContractError, Problem, Where
from .contract.reader import read_document
from .contract.secret_values import hide_secrets
from .predict.flow_checks import check_graph, check_inputs

CONTRACT_FILE = "simmatrix.yaml"
_NAMED_WHERE_MISSING = ("consumes", "queries")
"""Their problems stand at the place that lacks them, so a cut somewhere else does not explain them."""
_STORE_KEYS = ("database", "databases")
_FLOW_KEYS = {
    "signal",
    "signals",
    "handlers",
    "consumes",
    "produces",
    "stores",
    "window",
    "otherwise",
    "on_error",
    "serves",
}


def find_contract(start: Path) -> Path:
    """The nearest contract in `start` or above it."""
    start = start.absolute()
    for folder in (start, *start.parents):
        if (folder / CONTRACT_FILE).is_file():
            return folder / CONTRACT_FILE
    message = "not found here or in any folder above; `simmatrix init` writes one"
    raise ContractError(start / CONTRACT_FILE, [Problem((), message)])


def load_contract(file: str | PathLike[str] | None = None) -> Contract:
    """Read the contract in `file`, or the nearest one upwards. Raises ContractError with every mistake."""
    path = find_contract(Path.cwd()) if file is None else Path(file)
    document = read_document(path)
    contract, problems = check_contract(path, document.data)
    located = [replace(problem, line=document.line(problem.where)) for problem in problems]
    if contract is None or located or document.problems:
        raise ContractError(path, [*document.problems, *located])
    return contract


def check_contract(file: Path, data: Any) -> tuple[Contract | None, list[Problem]]:
    """Bad values are cut out, so that the rest can be checked too. Returns what is left, and every mistake."""
    contract, problems, cuts = check_shape(data)
    if contract is None:
        return None, problems
    contract._file = file.resolve()
    hide_secrets(contract)
    cut_agents = [str(cut[1]) for cut in cuts if cut[0] == "agents" and len(cut) == 2]
    declared = [*contract.agents, *cut_agents]
    found = [*check_meaning(contract, declared), *check_graph(contract)]
    has_way_in = not any(check_signals(contract, declared))
    if contract.has_flow and has_way_in and not cut_agents and not any(_FLOW_KEYS.intersection(cut) for cut in cuts):
        found += check_inputs(contract)
    return contract, problems + [problem for problem in found if not any(_is_echo(problem, cut) for cut in cuts)]


def _is_echo(problem: Problem, cut: Where) -> bool:
    """Whether the problem is there only because this bad value was cut out."""
    is_around_the_cut = cut[: len(problem.where)] == problem.where
    is_in_the_cut_database = cut[0] in _STORE_KEYS and _is_about_stores(problem, cut)
    misses_the_cut_key = problem.missing in cut and problem.missing not in _NAMED_WHERE_MISSING
    names_the_cut_stub = cut[0] == "stubs" and "needs" in problem.where
    return is_around_the_cut or names_the_cut_stub or is_in_the_cut_database or misses_the_cut_key


def _is_about_stores(problem: Problem, cut: Where) -> bool:
    """A store that was cut out, or that lost the key which says what it is, has other queries and placeholders."""
    depth = 1 if cut[0] == "database" else 2
    is_lost = len(cut) <= depth or cut[depth] in ("server", "kv", "start", "read")
    return is_lost and (problem.missing in (*_STORE_KEYS, "queries") or problem.where[:depth] == cut[:depth])
