"""A worker process: one behave run, with the project's hooks and steps, whose features arrive chunk by chunk.

It says `idle` to get a chunk, `started` and `results` for each scenario, `problem` for what went wrong outside
of one, `fatal` when no worker could go on, and `done` once it has cleaned up. It says `starting` and awaits an answer
before it starts a fleet on real brokers, `up` when that is ready, and `versions` when it has met another program.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from behave.runner import Context, Runner

from ...deployment.backend_pool import versions_in_use
from ...deployment.load.pacing import Pacer
from ...errors import CannotTell
from ...load import load_contract
from ...report.kept import CASE_FOLDER, CASES
from ..settings import Settings
from .child import Interruption, serve
from .chunks import Chunk, Loader
from .outcomes import results_of


class ParentsPace(Pacer):
    def __init__(self, parent: Connection) -> None:
        self._parent = parent
        self._versions: dict[str, str] = {}
        self._folder: Path | None = None

    @contextmanager
    def starting(self) -> Iterator[None]:
        from ...backends.real.backend import RealBackend  # an in-process run has no use for it

        self._parent.send(("starting", None))
        RealBackend.shared_warm_folder = self._folder = self._parent.recv()
        try:
            yield
        finally:
            if (versions := versions_in_use()) != self._versions:
                self._versions = versions
                self._parent.send(("versions", versions))
        self._parent.send(("up", None))

    def shared_folder(self) -> Path | None:
        """The parent names it with each leave to start."""
        with self.starting():
            return self._folder


class ChunkRunner(Runner):  # type: ignore[misc]
    def __init__(self, parent: Connection) -> None:
        self._parent = parent
        self._settings: Settings = parent.recv()
        Pacer.current = ParentsPace(parent)
        contract = load_contract(self._settings.contract)
        super().__init__(self._settings.behave(contract))
        self._loader = Loader(contract, self.config.lang)
        self._waiting: dict[int, Any] = {}

    def run_with_paths(self) -> None:
        self.context = Context(self)
        self.load_hooks()
        self.load_step_definitions()
        accounted: list[int] = []
        failed = self.run_model(self._features(accounted))
        if accounted and (self.hook_failures > accounted[0] or (failed and not accounted[1])):
            self._parent.send(("problem", "after_all, or a cleanup of the whole run, failed."))

    def _features(self, accounted: list[int]) -> Iterator[Any]:
        any_failed = False
        while not self.aborted and not Interruption.has_come:
            self._parent.send(("idle", None))
            if (chunk := self._parent.recv()) is None:
                accounted += [self.hook_failures, any_failed]
                return
            feature, self._waiting = self._loader.load(chunk)
            for position, scenario in self._waiting.items():
                scenario.run = partial(self._run_scenario, chunk, position, scenario)
            yield feature
            any_failed |= feature.status.has_failed()
            if not self.aborted and not Interruption.has_come:
                self._conclude(chunk, feature)
        if not Interruption.has_come:
            raise CannotTell("behave aborted the run.")

    def _run_scenario(self, chunk: Chunk, position: int, scenario: Any, runner: Runner) -> bool:
        if Interruption.has_come:
            raise KeyboardInterrupt
        self._waiting.pop(position, None)
        if not scenario.should_run_with_tags(self.config.tag_expression):
            self._parent.send(("results", (position, [])))
            return bool(type(scenario).run(scenario, runner))
        self._parent.send(("started", position))
        if self._settings.out:
            self.config.userdata[CASE_FOLDER] = str(Path(self._settings.out, CASES, str(position)))
        began = time.monotonic()
        failed = type(scenario).run(scenario, runner)
        if not Interruption.has_come:  # what an interruption does to a scenario says nothing about the fleet
            results = results_of(self._settings, self._loader, chunk, position, scenario, time.monotonic() - began)
            self._parent.send(("results", (position, results)))
        return bool(failed)

    def _conclude(self, chunk: Chunk, feature: Any) -> None:
        """Account for the hooks around scenarios, and for the scenarios that a failed one kept from running."""
        broken = [c for c in (feature, *feature.rules) if c.hook_failed or c.status.name == "cleanup_error"]
        why = "\n".join(c.error_message or f"a cleanup of the {c.type} {c.name} failed" for c in broken)
        for position, scenario in self._waiting.items():
            results = []
            if scenario.should_run(self.config):
                results = results_of(self._settings, self._loader, chunk, position, scenario, 0, why or "It never ran.")
            self._parent.send(("results", (position, results)))
        if why and not self._waiting:
            self._parent.send(("problem", why))


def main() -> None:
    serve(lambda parent: ChunkRunner(parent).run())


if __name__ == "__main__":
    main()
