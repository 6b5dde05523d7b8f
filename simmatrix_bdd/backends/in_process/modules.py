"""The user's own modules, executed anew for each instance, from code that is compiled once.

Libraries are shared. A module is the user's when it lies in a `pythonpath` folder, or in the package of an
agent's entry point.
"""

import sys
from collections.abc import Callable, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import BuiltinImporter, FrozenImporter, ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType

from ...contract import Contract

_PRODUCT = __name__.partition(".")[0]
_SHARED = {_PRODUCT, "__main__"}


class _CompiledOnce(SourceFileLoader):
    code: CodeType | None = None

    def get_code(self, fullname: str) -> CodeType:
        self.code = self.code or self.source_to_code(self.get_data(self.path), self.path)
        return self.code


class OwnModules(MetaPathFinder):
    def __init__(self, contract: Contract) -> None:
        self.folders = [str(folder) for folder in contract.python_folders]
        self.on_import: Callable[[str], None] = lambda name: None
        entries = {
            agent.python.partition(":")[0].partition(".")[0] for agent in contract.agents.values() if agent.python
        }
        listed = {
            path.stem
            for folder in contract.python_folders
            for path in folder.iterdir()
            if path.suffix == ".py"
            or (path.is_dir() and not self._is_library(path.name, (path / "__init__.py").exists()))
        }
        self._roots = {
            name for name in entries | listed if name.isidentifier() and not self._is_built_in(name)
        } - _SHARED
        self._specs: dict[str, ModuleSpec | None] = {}
        self._outside: tuple[int, list[str]] = (0, [])

    @staticmethod
    def _is_built_in(name: str) -> bool:
        return bool(BuiltinImporter.find_spec(name) or FrozenImporter.find_spec(name))

    def _is_library(self, name: str, is_package: bool) -> bool:
        """A plain folder called `nats` or `docker` does not hide the library of that name."""
        spec = None if is_package else self._search(name, None)
        return bool(
            spec
            and not any(
                p.startswith(tuple(self.folders)) and not spec.origin for p in spec.submodule_search_locations or ()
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
        if fullname not in self._specs:
            spec = self._specs[fullname] = self._search(fullname, path)
            if spec and spec.origin and spec.origin.endswith(".py"):
                spec.loader = _CompiledOnce(fullname, spec.origin)
        spec = self._specs[fullname]
        if spec is None:
            return None
        self.on_import(fullname)
        if not isinstance(spec.loader, _CompiledOnce):
            return self._search(fullname, path)
        folders = spec.submodule_search_locations
        return spec_from_file_location(
            fullname, spec.origin, loader=spec.loader, submodule_search_locations=folders and list(folders)
        )
