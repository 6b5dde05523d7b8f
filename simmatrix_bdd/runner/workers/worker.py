"""A worker process: one behave run, with the project's hooks and steps, whose features arrive chunk by chunk.

It says `idle` to get a chunk, `started` and `results` for each scenario, `problem` for what went wrong outside
of one, `fatal` when no worker could go on, and `done` once it has cleaned up. It says `starting` and awaits an answer
before it starts a fleet on real brokers, `up` when that is ready, and `versions` when it has met another program.
"""

import faulthandler
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from behave.exception import ConfigError
from behave.runner import Context, Runner

from ...contract import ContractError
from ...deployment.backend_pool import close_backends, versions_in_use
from ...deployment.load.pacing import Pacer
from ...errors import CannotTell
from ...gc_tuning import freeze_imports
from ...load import load_contract
from ..settings import Settings
from .chunks import Chunk, Loader
from .lifeline import GRACE, tie_to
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
    interrupted = False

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
        while not self.aborted and not self.interrupted:
            self._parent.send(("idle", None))
            if (chunk := self._parent.recv()) is None:
                accounted += [self.hook_failures, any_failed]
                return
            feature, self._waiting = self._loader.load(chunk)
            for position, scenario in self._waiting.items():
                scenario.run = partial(self._run_scenario, chunk, position, scenario)
            yield feature
            any_failed |= feature.status.has_failed()
            if not self.aborted and not self.interrupted:
                self._conclude(chunk, feature)
        if not self.interrupted:
            raise CannotTell("behave aborted the run.")

    def _run_scenario(self, chunk: Chunk, position: int, scenario: Any, runner: Runner) -> bool:
        if self.interrupted:
            raise KeyboardInterrupt
        self._waiting.pop(position, None)
        if not scenario.should_run_with_tags(self.config.tag_expression):
            self._parent.send(("results", (position, [])))
            return bool(type(scenario).run(scenario, runner))
        self._parent.send(("started", position))
        began = time.monotonic()
        failed = type(scenario).run(scenario, runner)
        if not self.interrupted:  # what an interruption does to a scenario says nothing about the fleet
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


def _interrupt(number: int, _: object) -> None:
    if not ChunkRunner.interrupted:  # a second one would cut the cleanup short
        ChunkRunner.interrupted = True
        raise KeyboardInterrupt


def main(channel: int, lifeline: int) -> None:
    faulthandler.enable()
    freeze_imports()
    os.set_inheritable(channel, False)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt)
    with suppress(KeyboardInterrupt, EOFError, ConnectionError), Connection(channel) as parent:
        tie_to(lifeline, GRACE)
        try:
            try:
                ChunkRunner(parent).run()
            finally:
                stopped, ChunkRunner.interrupted = ChunkRunner.interrupted, True
                close_backends()
        except (CannotTell, ContractError, ConfigError) as error:
            parent.send(("fatal", str(error)))
        except Exception:
            vars(sys).pop("tracebacklimit", None)
            parent.send(("fatal", traceback.format_exc()))
        else:
            if not stopped:
                parent.send(("done", None))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
