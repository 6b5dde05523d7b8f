"""The two versions of a fleet, for one run: their code, their stores, and what differs between them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from ...contract import BackendName, Contract
from ...contract.keys.stores import Store
from ...stores.templates import Maker, Templates, make_template
from .previous import PreviousVersion, previous_version
from .sameness import has_the_same_code, is_started_alike


class Releases:
    """Nothing of the previous version is looked at until a case needs it."""

    def __init__(
        self,
        contract: Contract,
        backend: BackendName,
        run_folder: Path,
        undo: ExitStack,
        make: Maker = make_template,
        out_of_reach: Sequence[Store] = (),
        has_the_same_service: Callable[[str], bool] = lambda agent: True,
    ) -> None:
        self._contract, self._backend, self._folder = contract, backend, run_folder / "previous"
        self._has_the_same_service = has_the_same_service
        self.templates = Templates(contract, lambda: self.previous.contract, undo, make, out_of_reach)

    @cached_property
    def previous(self) -> PreviousVersion:
        return previous_version(self._contract, self._folder)

    @cached_property
    def changed(self) -> tuple[str, ...]:
        """The agents whose code or environment differs."""
        return tuple(name for name in self._contract.agents if not self._is_the_same(name))

    def is_previous(self, file: str) -> bool:
        return Path(file).is_relative_to(self._folder)

    def _is_the_same(self, name: str) -> bool:
        contract, previous = self._contract, self.previous
        program = contract.program(name, self._backend)
        if program == "stand_in":
            return True
        if name in previous.absent or not is_started_alike(contract, previous.contract, name, self._backend):
            return False
        if not previous.tree:
            return True
        if program == "service":
            return self._has_the_same_service(name)
        return has_the_same_code(contract, previous.contract, name, self._backend, previous.tree)
