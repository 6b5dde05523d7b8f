"""Decides whether a failure on real time is the fleet's, or may be the doing of a loaded machine."""

from collections import Counter
from collections.abc import Collection

from ...bus.nats.protocol import acks
from ...checks.counts import Mismatch
from ...contract import Contract
from ...errors import CannotTell, Circumstances, FleetFailure, LoadMayExplain, MaskedError, OutOfTime
from ...history.record import History
from .lost_time import HELD_UP, LostTime


class Blame:
    """Of one fleet."""

    def __init__(self, contract: Contract, history: History, lost: LostTime) -> None:
        self._contract, self._history, self._lost = contract, history, lost
        self.gave_up = False
        """The harness has waited in vain for something that was due."""

    @property
    def was_held_up(self) -> bool:
        return self._lost.worst_second >= min(HELD_UP, self._contract.window / 2 or HELD_UP)

    @property
    def time_ran_out(self) -> bool:
        """Ours, or a consumer's `ack_wait`."""
        replies = (delivery.reply for delivery in self._history.delivered if acks.is_ack_subject(delivery.reply))
        return self.gave_up or any(times > 1 for times in Counter(map(acks.message_in, replies)).values())

    @property
    def load_may_explain(self) -> bool:
        """The fleet was held up, and its outcome depended on a clock."""
        return self.was_held_up and (self.time_ran_out or bool(self._contract.window))

    def weigh(self, error: FleetFailure | CannotTell, warm: Collection[str]) -> None:
        """Note the circumstances on the error. Raises LoadMayExplain in place of a failure that proves nothing."""
        if circumstances_of(error):
            return
        self._lost.look(at_once=True)
        is_explained = error.was_cut_short if isinstance(error, OutOfTime) else self.load_may_explain
        error.circumstances = Circumstances(
            is_time_limit=self._is_time_limit(error), was_held_up=self.was_held_up or is_explained, warm=tuple(warm)
        )
        if is_explained and isinstance(error, FleetFailure):
            raise LoadMayExplain(error) from None

    def _is_time_limit(self, error: FleetFailure | CannotTell) -> bool:
        if isinstance(error, Mismatch):
            return self.gave_up and all(_is_short(wanted, found) for _, wanted, found in error.items if wanted != found)
        if isinstance(error, CannotTell):  # brokers and stores have time limits too, while the fleet starts
            return self.gave_up or not self._history.actions
        return isinstance(error, OutOfTime)


def _is_short(wanted: object, found: object) -> bool:
    return found < wanted if isinstance(wanted, int) and isinstance(found, int) else not found


def circumstances_of(error: BaseException | None) -> Circumstances | None:
    """A failure is often raised anew in other words, which keeps the first as its context."""
    while error:
        if isinstance(error, MaskedError) and error.circumstances:
            return error.circumstances
        error = error.__context__
    return None
