"""The user's own modules, executed anew for each instance, from code that is compiled once.

Libraries are shared. A module is the user's when it lies in a `pythonpath` folder, beside a script, or in the
package of an agent's entry point.
"""

import sys
from collections.abc import Callable, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import BuiltinImporter, FrozenImporter, ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from ....contract import Contract
from ....contract.python_commands import PythonProgram, named_program
from .coverage import COVERAGE

_PRODUCT = __name__.partition(".")[0]
_SHARED = {_PRODUCT, "__main__"}


class _CompiledOnce(SourceFileLoader):
    code: CodeType | None = None

    def get_code(self, fullname: str) -> CodeType:
        if not self.code:
            source = self.get_data(self.path)
            self.code = self.source_to_code(COVERAGE.marked(source, self.path) if COVERAGE.is_on else source, self.path)
        return self.code


class OwnModules(MetaPathFinder):
    def __init__(self, contract: Contract) -> None:
        self.on_import: Callable[[str], None] = lambda name: None
        self.loaded: set[tuple[str, str]] = set()
        """The entry points that could be imported earlier in the run, each with the first folder of its version."""
        self._folders: list[str] = []
        self._roots: set[str] = set()
        self._specs: dict[tuple[str, ...], ModuleSpec | None] = {}
        """By name and search path, since each service may have a `config` of its own."""
        self._scripts: dict[str, _CompiledOnce] = {}
        self._outside: tuple[int, list[str]] = (0, [])
        for folder in contract.python_folders:
            self.add_folder(folder)
        for agent in contract.agents.values():
            if agent.python:
                self.add_program(named_program(agent.python))

    def add_folder(self, folder: Path) -> None:
        if str(folder) not in self._folders and folder.is_dir():
            self._folders.append(str(folder))
            for path in folder.iterdir():
                is_package = (path / "__init__.py").exists()
                if path.suffix == ".py" or (path.is_dir() and not self._is_library(path.name, is_package)):
                    self._add_root(path.stem)

    def add_program(self, program: PythonProgram) -> None:
        for package in program.packages:
            self._add_root(package)

    def _add_root(self, name: str) -> None:
        if name not in self._roots and name not in _SHARED and name.isidentifier() and not self._is_built_in(name):
            self._roots.add(name)
            self._outside = 0, []

    def script(self, file: str) -> CodeType:
        return self._scripts.setdefault(file, _CompiledOnce("__main__", file)).get_code("__main__")

    @staticmethod
    def _is_built_in(name: str) -> bool:
        return bool(BuiltinImporter.find_spec(name) or FrozenImporter.find_spec(name))

    def _is_library(self, name: str, is_package: bool) -> bool:
        """A plain folder called `nats` or `docker` does not hide the library of that name."""
        spec = None if is_package else self._search(name, None)
        return bool(
            spec
            and not any(
                p.startswith(tuple(self._folders)) and not spec.origin for p in spec.submodule_search_locations or ()
            )
        )

    def _search(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        specs = (finder.find_spec(name, path) for finder in sys.meta_path if not isinstance(finder, OwnModules))
        return next(filter(None, specs), None)

    def owns(self, name: str) -> bool:
        return name.partition(".")[0] in self._roots

    def imported_outside(self) -> list[str]:
        """Modules with our names that the steps or the tests have imported for themselves."""
        if self._outside[0] != len(sys.modules):
            self._outside = len(sys.modules), [name for name in sys.modules if self.owns(name)]
        return self._outside[1]

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not self.owns(fullname):
            return None
        key = fullname, *(sys.path if path is None else path)
        if key not in self._specs:
            spec = self._specs[key] = self._search(fullname, path)
            if spec and spec.origin and spec.origin.endswith(".py"):
                spec.loader = _CompiledOnce(fullname, spec.origin)
        spec = self._specs[key]
        if spec is None:
            return None
        self.on_import(fullname)
        if not isinstance(spec.loader, _CompiledOnce):
            return self._search(fullname, path)
        folders = spec.submodule_search_locations
        return spec_from_file_location(
            fullname, spec.origin, loader=spec.loader, submodule_search_locations=folders and list(folders)
        )
