"""The seeds of a case, and the `id` and `seq` that its signals get from them."""

import itertools
import random
import uuid
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ..contract import BackendName, Contract
from ..scenario.case import Case
from ..scenario.draws import Draws

_MOST_COMPARED = 10_000  # signals
_BLOCKS, _BLOCK = 2000, 1_000_000  # of values of `seq`
_cases_on_real_time = itertools.count(random.SystemRandom().randrange(_BLOCKS))


@dataclass(frozen=True)
class Comparable:
    """Makes a case one whose end state can be held against another's: their signals have the same ids."""

    order: tuple[int, ...] = ()
    """Which of those signals is sent first, which next, and so on. Default: the first, then the second."""
    variant: int = 0
    """Another number draws other ids in the agents."""
    is_reference: bool = False
    """It is one of the runs that troubled ones are compared with, whose agents draw other ids than theirs."""
    is_patient: bool = False
    """JetStream delivers again in its own time."""


class Identity(NamedTuple):
    id: str
    seq: int


class Identities:
    def __init__(
        self,
        contract: Contract,
        case: Case,
        backend: BackendName,
        seed: int,
        restore: Path | None,
        comparable: Comparable | None,
    ) -> None:
        self._comparable = comparable
        # A checkpoint holds the ids that its case drew, so a case that starts from it has to draw others.
        run = f"{seed} {restore.name}" if restore else str(seed)
        arrangement = replace(case, timeline=()).id
        # Real agents may reach something, such as a cache, that outlives a case and would take the same ids for copies.
        if comparable:
            is_remembered = contract.docker and contract.docker.support if backend == "docker" else contract.reaches
            self.draws = Draws(f"{run} {arrangement} {comparable}")
            self._of_signals = Draws(f"{run} {uuid.uuid4() if is_remembered else 'comparable'}")
        else:
            self.draws = self._of_signals = Draws(f"{run} {arrangement if backend == 'in-process' else case.id}")
        numbers = self._of_signals.of("seq")
        is_repeatable = backend == "in-process" or comparable
        block = numbers.randrange(_BLOCKS) if is_repeatable else next(_cases_on_real_time) % _BLOCKS
        first = block * _BLOCK + numbers.randrange(1, _BLOCK // 2)
        self.seqs = range(first, first + _MOST_COMPARED if comparable else first)
        """The values of the placeholder `seq` that have been given out."""
        self.of_signals: list[Identity] = []
        """In the order in which they were sent."""

    @property
    def next_number(self) -> int:
        """Which of the scenario's signals is sent next, counted from 0."""
        sent = len(self.of_signals)
        return self._comparable.order[sent] if self._comparable and sent < len(self._comparable.order) else sent

    def next(self) -> Identity:
        """That of the next signal."""
        number = self.next_number
        bits = self._of_signals.of("signal", number).getrandbits(128)
        seq = self.seqs.start + number if self._comparable else self.reserve(1)
        self.of_signals.append(Identity(str(uuid.UUID(int=bits, version=4)), seq))
        return self.of_signals[-1]

    def reserve(self, count: int) -> int:
        """Sets so many values of `seq` aside, and returns the first."""
        self.seqs = range(self.seqs.start, self.seqs.stop + count)
        return self.seqs.stop - count
