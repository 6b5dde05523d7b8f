"""Creates the next case's containers and volumes while the present case waits."""

from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial

from ...background import submit
from ..compose.run import ComposeRun
from .case_resources import CaseResources
from .client import Json


class Prefetcher:
    def __init__(self, compose: ComposeRun) -> None:
        self._compose = compose
        self._next: tuple[CaseResources, Future[object]] | None = None
        self._cases = 0
        self._wrong_guesses: Counter[str] = Counter()
        """By instance, less the right ones. An address that is new in each case makes every guess wrong."""

    def resources(self) -> CaseResources:
        self._cases += 1
        made, self._next = self._next, None
        if made and not made[1].exception():
            return made[0]
        if made:  # the case meets the same trouble, and reports it
            self._compose.background_jobs.add(made[0].remove)
        return CaseResources(self._compose)

    def existing(self, resources: CaseResources, instance: str, config: Json) -> str | None:
        """The name of the container that was made ahead with just these settings."""
        if instance not in resources.ahead:
            return None
        name, guess = resources.ahead.pop(instance)
        self._wrong_guesses[instance] += -1 if guess == config else 1
        return name if guess == config else None

    def look_ahead(self, present: CaseResources, containers: Mapping[str, tuple[str, Json]]) -> None:
        """Not in a run's first case, which may be its only one; and for first instances, which most cases have."""
        if self._cases > 1 and not self._next:
            likely = {i: each for i, each in containers.items() if i.endswith("-1") and self._wrong_guesses[i] < 2}
            resources = CaseResources(self._compose)
            self._next = resources, submit(self._compose.pool, partial(resources.make_ahead, present, likely))
