"""SimFleet: one case, on any backend, from the first start to the last snapshot."""

import json
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Self

from ..backends.base import World
from ..checks.counts import Mismatch
from ..checks.diagnosis import diagnose
from ..checks.health import raised_exception, something_follows
from ..checks.validators.view import View
from ..checks.verdicts import check_outcome, check_validators
from ..contract import Contract
from ..deployment import Comparable, Deployment
from ..deployment.backend_pool import backend_named
from ..deployment.observations import signs_in_stores
from ..errors import CannotTell, FleetFailure, MaskedError
from ..faults.troubles.preemption import chooser_of
from ..history.snapshot import Snapshot
from ..history.tables import Table
from ..load import find_contract, load_contract
from ..predict.oracle import Outcome
from ..predict.rows import Row
from ..scenario.case import Case, CaseBuilder
from ..scenario.events import SIGNAL, Chaos, Cut, Event, Kill, Reconnect, SendSignal, Start, Stop
from ..scenario.journey import is_a_journey
from .advice import advise
from .observe import observations_of, observations_of_both_versions
from .player import Player


@lru_cache(maxsize=32)
def _contract_in(file: Path, modified: int) -> Contract:
    return load_contract(file)


class SimFleet:
    """Runs one case. Entering starts the fleet and waits until it is ready; leaving removes all that it made.

        with SimFleet("simmatrix.yaml", row) as fleet:
            fleet.run()
            fleet.verify()

    Each event returns once the fleet has settled. FleetFailure means that the fleet is wrong, CannotTell that
    there is no verdict.
    """

    def __init__(
        self,
        contract: Contract | str | PathLike[str] | None = None,
        case: Case | Row | None = None,
        *,
        backend: str | None = None,
        seed: int = 0,
        restore: Path | None = None,
        comparable: Comparable | None = None,
    ) -> None:
        if not isinstance(contract, Contract):
            file = Path(contract or find_contract(Path.cwd())).absolute()
            contract = _contract_in(file, file.stat().st_mtime_ns) if file.exists() else load_contract(file)
        self.contract, self.seed, self.restore = contract, seed, restore
        self.case = case.case if isinstance(case, Row) else case or CaseBuilder(contract).then(SIGNAL).build()
        self.backend = backend_named(backend or contract.backend)
        self.is_a_journey = is_a_journey(contract, self.case)
        if self.case.previous is None:
            observed = observations_of(contract, self.backend, for_a_journey=self.is_a_journey)
        else:
            observed = observations_of_both_versions(contract, self.backend)
        self.deployment = Deployment(contract, self.case, self.backend, seed, restore, comparable, observed)
        self.player = Player(self.deployment)
        self.history = self.deployment.history
        if comparable:
            chooser_of(self.deployment)  # its choices show which other schedules are worth trying

    def __enter__(self) -> Self:
        self.deployment.open()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with closing(self.deployment):
            if isinstance(error, FleetFailure):
                self.deployment.weigh(error)

    def run(self) -> Snapshot:
        """Play the case's timeline."""
        for event in self.case.timeline:
            self.apply(event)
        return self.snapshot

    def apply(self, event: Event) -> None:
        self.player.apply(event)

    def signal(self, name: str = "", /, **changes: object) -> None:
        """The usual signal, or a named one. `changes` replace keys of its payload; the prediction stays the same."""
        self.apply(SendSignal(name, json.dumps(changes) if changes else ""))

    def stop(self, target: str) -> None:
        """SIGTERM for an agent's instances, or for one instance."""
        self.apply(Stop(target))

    def kill(self, target: str) -> None:
        self.apply(Kill(target))

    def start(self, target: str) -> None:
        self.apply(Start(target))

    def cut_off(self, target: str) -> None:
        """Cut the host of an agent or instance from all other hosts."""
        self.apply(Cut(target))

    def reconnect(self, target: str) -> None:
        self.apply(Reconnect(target))

    def wait(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        return self.deployment.wait(condition, seconds)

    @property
    def world(self) -> World:
        return self.deployment.world

    @property
    def snapshot(self) -> Snapshot:
        """Bus and database as they were when the fleet last settled."""
        return self.player.snapshot()

    @property
    def expected(self) -> Outcome:
        """What the contract predicts for the events so far."""
        return self.deployment.oracle.total

    @property
    def heading(self) -> str:
        return f"{self.case.describe()}  (case {self.case.id}, {self.backend}, seed {self.seed})"

    def output(self, instance: str) -> str:
        return self.deployment.output(instance)

    def verify(self) -> None:
        """Raise FleetFailure unless all holds that a generated scenario would assert, validators included."""
        try:
            with self.deployment.weighing():
                check_outcome(self.snapshot, self.expected)
                if not self.contract.has_flow and not self.expected.lacked:
                    self.require_no_exception()
                    if any(not name or not self.contract.signals[name].dropped_by for name in self.expected.signals):
                        self.require_an_effect()
                if self.contract.validators:
                    check_validators(self.view())
        except FleetFailure as failure:
            self.explain(failure)
            raise failure.with_traceback(None) from None

    def require_no_exception(self) -> None:
        self.player.snapshot()
        if failure := raised_exception(self.deployment.outputs_since_signal()):
            raise failure

    def require_an_effect(self) -> None:
        deployment, now = self.deployment, self.snapshot
        if deployment.observed:
            contents = deployment.without_the_periodic(now.contents)
            has_stored = bool(signs_in_stores(deployment.contents_before, contents))
        else:
            has_stored = any(isinstance(t, Table) and t.rows and t != now.baseline[q] for q, t in now.tables.items())
        something_follows(self.history, has_stored=has_stored)

    def view(self, *, watched: bool = True) -> View:
        """What a validator sees of the case so far. After a failure the fleet may be in no state to be `watched`."""
        deployment = self.deployment
        if not deployment.is_open:
            raise CannotTell("validators need the fleet's database, so they have to look inside the `with` block")
        now = self.snapshot if watched and self.history.signals else self.player.snapshots.look()
        return View.of(self.case, self.history, now, deployment.outputs(), self.world.now(), self.world.stores)

    def explain(self, failure: MaskedError) -> None:
        """Puts the case above a failure, and what led to it below."""
        if self.heading in failure.context:
            return
        failure.context.insert(0, self.heading)
        if isinstance(failure, FleetFailure):
            advise(failure, self.deployment)
        if (
            isinstance(failure, Mismatch)
            and not self.deployment.observed
            and (settled := self.player.snapshots.settled)
        ):
            snapshot, expected = self.player.recovery or (settled, self.expected)
            is_under_faults = bool(self.deployment.lasting_faults)
            failure.details += diagnose(snapshot, expected, self.deployment.outputs(), under_faults=is_under_faults)
            if expected.chance:
                failure.details.append(f"This outcome is a matter of chance: {expected.chance}.")
        faults = [action for action in self.history.actions if action.kind == Chaos.kind]
        failure.details += [f"CHAOS {action.time:.3f}s {action.text}" for action in faults]
