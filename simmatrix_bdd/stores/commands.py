"""A store's own commands, `setup`, `start` and `read`: their placeholders and variables, and running one to its end."""

import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from ..contract import Contract
from ..contract.keys.stores import MAIN, Store
from ..contract.placeholders import PlaceholderError, fill_text, names_in
from ..errors import CannotTell
from ..history.output.text import printable
from .locations import Location, members_of, nowhere

CommandKey = Literal["setup", "start", "read"]
_SETUP_SECONDS = 300


class StoreCommands:
    def __init__(self, contract: Contract, store: Store, case_dir: Path, known: Mapping[str, Location]) -> None:
        """`known` has this store, and whichever others exist by now."""
        self._contract, self._store = contract, store
        single = known.get(store.name if store.speaks_sql else MAIN, Location())
        db = {n: members_of(each, known.get(n) or nowhere(each, case_dir)) for n, each in contract.stores.items()}
        values: dict[str, Any] = {"python": sys.executable, "contract_dir": str(contract.folder), "env": os.environ}
        values |= {"window": contract.window, "case_dir": str(case_dir), "db": db}
        values |= {"db_path": single.path, "db_url": single.url}
        # Settings modules often insist on every variable, so the others get values that lead nowhere.
        values |= {"nats_url": "nats://setup.invalid:4222", "llm_url": "http://setup.invalid"}
        values |= {"agent": "setup", "instance": "setup-1", "host": 1}
        self._shared = {key: text for key, text in contract.env.items() if names_in(text) <= set(values)}
        self._values = values | {"port": db[store.name].get("port")}

    def arguments(self, key: CommandKey) -> list[str]:
        return [self._fill(key, argument) for argument in getattr(self._store.keys, key)]

    def environment(self, key: CommandKey) -> dict[str, str]:
        """Those of the shared variables that are about no agent, and the store's own."""
        search = filter(None, [*map(str, self._contract.python_folders), os.environ.get("PYTHONPATH")])
        variables = {name: self._fill(key, text) for name, text in (self._shared | self._store.keys.env).items()}
        return {**os.environ, "PYTHONPATH": os.pathsep.join(search), **variables}

    def _fill(self, key: CommandKey, text: str) -> str:
        try:
            return fill_text(text, self._values)
        except PlaceholderError as error:
            raise CannotTell(f"{self._store.key(key)} could not run: {error}") from None

    def set_up(self) -> None:
        if self._store.keys.setup:
            self._run("setup", _SETUP_SECONDS, stderr=subprocess.STDOUT)

    def read(self) -> bytes:
        return self._run("read", 5, stderr=subprocess.PIPE)

    def _run(self, key: CommandKey, least_seconds: float, stderr: int) -> bytes:
        what = self._store.key(key)
        try:
            done = subprocess.run(
                self.arguments(key),
                cwd=self._contract.folder,
                env=self.environment(key),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stderr,
                timeout=max(least_seconds, self._contract.bus.timeout),
            )
        except (OSError, ValueError) as error:
            raise CannotTell(f"{what} could not run: {error}") from None
        except subprocess.TimeoutExpired as error:
            raise CannotTell(f"{what} did not end within {error.timeout:g}s") from None
        if done.returncode:
            output = printable((done.stderr or done.stdout).decode(errors="replace"))
            raise CannotTell(f"{what} exited with status {done.returncode}:\n{output[-2000:]}")
        return done.stdout


def run_setups(contracts: Iterable[Contract], name: str, folder: Path, location: Location) -> None:
    """Against one SQL database: the `setup` that it has in each of these versions."""
    for contract in contracts:
        if (store := contract.stores[name]).keys.setup:
            StoreCommands(contract, store, folder, {name: location}).set_up()
