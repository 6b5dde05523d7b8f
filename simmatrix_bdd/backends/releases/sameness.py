"""Whether an agent is the same in both versions. In doubt it is not, which costs points and hides nothing."""

from collections.abc import Iterator
from pathlib import Path

from ...contract import BackendName, Contract
from .own_code import OwnCode, code_of
from .trees import Tree

_FOR_READERS = ("README", "CHANGELOG", "LICENSE")
_OUR_RESULTS = ("run.json", "results.jsonl", "repeats.jsonl", "junit.xml", "report.html")


def is_started_alike(new: Contract, old: Contract, name: str, backend: BackendName) -> bool:
    def start(contract: Contract) -> tuple[object, ...]:
        agent = contract.agents[name]
        return getattr(agent, contract.program(name, backend) or "python"), contract.env | agent.env, agent.workdir

    return start(new) == start(old)


def differing_files(contract: Contract, tree: Tree) -> Iterator[Path]:
    """Without those that no agent reads."""
    for file in tree.differing:
        is_a_result = file.name in _OUR_RESULTS and (file.parent / "results.jsonl").exists()
        if file != contract.file and file.suffix != ".feature" and file.stem not in _FOR_READERS and not is_a_result:
            yield file


def has_the_same_code(new: Contract, old: Contract, name: str, backend: BackendName, tree: Tree) -> bool:
    """A file that is not Python counts if a text in the agent's code or its contract may lead there."""
    differing = list(differing_files(new, tree))
    now, before = (code_of(contract, name, backend, tree.present) for contract in (new, old))
    if not now or not before:
        return not differing
    if {tree.earlier(file) for file in now.files} != before.files or now.files.intersection(differing):
        return False
    return not any(_may_use(now, file.relative_to(tree.present)) for file in differing)


def _may_use(code: OwnCode, file: Path) -> bool:
    if file.suffix == ".py":
        return code.is_open_ended or any(file.name in text for text in code.texts)
    ending = file.suffix or file.name
    folders = set(file.parts[:-1])
    return ending == ".so" or any(ending in text or folders.intersection(text.split("/")) for text in code.texts)
