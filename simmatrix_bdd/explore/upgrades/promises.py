"""Checks a promise in a run that may have the previous version in it. The promises were written for the new one."""

import re

from ...checks.promises import BrokenPromise, promise_kept
from ...errors import CannotTell
from ...fleet.simfleet import SimFleet
from ...history.tables import MissingTable
from ..other_runs import OtherRuns
from ..trial import Leniency


def keep_promise(fleet: SimFleet, sentence: str, leniency: Leniency, *, spares_the_previous: bool = False) -> None:
    """What the previous version breaks by itself counts if it made that promise too, unless it is spared."""
    try:
        promise_kept(fleet.snapshot, sentence)
    except (BrokenPromise, CannotTell) as error:
        if not fleet.case.involves_the_previous:
            raise
        if isinstance(error, CannotTell) or _reads_what_is_missing(fleet, sentence):
            if not fleet.deployment.versions.old:
                raise
            leniency.notes.add(f'the promise "{sentence}" cannot be read from the tables of the previous version')
        elif sentence not in OtherRuns(fleet).usual().of_the_previous().broken:
            raise
        elif spares_the_previous or sentence not in fleet.deployment.versions.releases.previous.contract.promises.all:
            leniency.notes.add(f'the previous version does not keep the promise "{sentence}", so no upgrade had to')
        else:
            error.details.append("The previous version breaks it by itself too, on these signals.")
            raise


def _reads_what_is_missing(fleet: SimFleet, sentence: str) -> bool:
    words = re.findall(r"\w+", fleet.contract.promises.all[sentence])
    return any(isinstance(fleet.snapshot.tables.get(word), MissingTable) for word in words)
