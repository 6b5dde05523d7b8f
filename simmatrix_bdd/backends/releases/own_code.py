"""Finds the files of a Python agent by reading its imports. None of its code runs."""

import ast
import json
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ...contract import BackendName, Contract
from ...contract.placeholders import fill_text, names_in
from ...contract.python_commands import commanded_program, is_python_command, named_program
from ...errors import CannotTell
from .trees import Tree

_DOTTED = re.compile(r"[A-Za-z_]\w*(?:\.\w+)*")
_IMPORTS_BY_ITSELF = {"importlib", "pkgutil", "runpy", "__import__", "exec", "subprocess", "django"}


class OwnCode:
    def __init__(self, folders: Sequence[Path]) -> None:
        self.files: set[Path] = set()
        self.texts: set[str] = set()
        """Its string constants."""
        self.is_open_ended = False
        """It may load code that no import names."""
        self._folders = list(folders)
        self._names: set[str] = set()

    def add_module(self, name: str) -> None:
        """With the packages above it. A library is passed over."""
        if name in self._names:
            return
        self._names.add(name)
        self.is_open_ended |= name.partition(".")[0] in _IMPORTS_BY_ITSELF
        if package := name.rpartition(".")[0]:
            self.add_module(package)
        for folder in self._folders:
            place = folder.joinpath(*name.split("."))
            for file, inside in ((place / "__init__.py", name), (place.with_name(f"{place.name}.py"), package)):
                with suppress(OSError):  # a text may be too long for a file's name
                    if file.is_file():
                        self.add_file(file, inside)
                        return

    def add_file(self, file: Path, package: str = "") -> None:
        self.files.add(file)
        try:
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
        except (OSError, SyntaxError, ValueError):
            self.is_open_ended = True
            return
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            match node:
                case ast.Import():
                    for alias in node.names:
                        self.add_module(alias.name)
                case ast.ImportFrom():
                    self._add_from(node, package)
                case ast.Attribute(value=ast.Name(id="sys"), attr="path"):
                    self.is_open_ended = True
                case ast.Name():
                    self.is_open_ended |= node.id in _IMPORTS_BY_ITSELF
                case ast.Constant(value=str(text)) if node not in docstrings:
                    self.add_text(text)

    def _add_from(self, node: ast.ImportFrom, package: str) -> None:
        above = package.split(".")[: len(package.split(".")) + 1 - node.level] if node.level else []
        for alias in node.names:
            self.add_module(".".join(filter(None, [*above, node.module, alias.name])))

    def add_text(self, text: str) -> None:
        """A library may be told what to import, as in "shop.api:app"."""
        self.texts.add(text)
        if _DOTTED.fullmatch(module := text.partition(":")[0]) and ("." in module or ":" in text):
            self.add_module(module)


def code_of(contract: Contract, name: str, backend: BackendName, project: Path) -> OwnCode | None:
    """`None` if it is no Python, or if the contract alone does not say where it is."""
    agent, is_command = contract.agents[name], contract.program(name, backend) == "command"
    if is_command and not is_python_command(agent.command):
        return None
    program = commanded_program(agent.command) if is_command else named_program(str(agent.python))
    if not program or names_in(f"{program.script} {program.module} {agent.workdir}") - {"contract_dir"}:
        return None
    script, workdir = (
        fill_text(text, {"contract_dir": str(contract.folder)}) for text in (program.script, agent.workdir or "")
    )
    start = (contract.folder / workdir / script).resolve()
    first = [start.parent if script else start] if is_command else []
    code = OwnCode([*first, *contract.python_folders, *installed_from(project)])
    if script:
        code.add_file(start)
    else:
        code.add_module(f"{program.module}.__main__")
    for text in (*program.arguments, *(contract.env | agent.env).values()):
        code.add_text(text)
    return code if code.files else None


@cache
def installed_from(project: Path) -> list[Path]:
    """The folders from which `pip install -e` has made packages of that project importable."""
    searched = [Path(entry).resolve() for entry in sys.path]
    found = []
    for distribution in distributions():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        source = Path(unquote(urlsplit(origin.get("url", "")).path)).resolve()
        if origin.get("dir_info", {}).get("editable") and source.is_relative_to(project):
            found += [each for each in searched if each.is_relative_to(source) and not each.is_relative_to(sys.prefix)]
            specs = filter(None, map(find_spec, (distribution.read_text("top_level.txt") or "").split()))
            found += [_folder_above(spec) for spec in specs if spec.origin]
    return found


def _folder_above(spec: ModuleSpec) -> Path:
    file = Path(str(spec.origin)).resolve()
    return file.parent.parent if spec.submodule_search_locations else file.parent


def require_own_code(contract: Contract, tree: Tree) -> None:
    """Code from outside the project would run as both versions, and every upgrade would pass."""
    folders = [str(each) for each in (*contract.python_folders, *installed_from(tree.present))]
    for name, agent in contract.agents.items():
        if agent.python and not agent.previous and not agent.bystander:
            package = agent.python.partition(":")[0].partition(".")[0]
            if not PathFinder.find_spec(package, folders):
                raise CannotTell(
                    f'previous: "{package}", which {name} runs, is in no folder of pythonpath, so its earlier code '
                    "cannot take its place. Add the folder of its source to pythonpath"
                )
