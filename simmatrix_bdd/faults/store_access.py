"""Which stores a backend sees queries and commits of, and what it takes to hold an agent up there on real time."""

from ..contract import Contract
from ..contract.keys.stores import Store
from ..deployment import Deployment
from ..errors import CannotTell


def _has_a_relay(contract: Contract, store: Store, backend: str) -> bool:
    is_replaced = backend == "docker" and store.kind == "file" and store not in contract.stores_in_volume
    return store.kind in ("server", "redis") or is_replaced


def sees_queries(contract: Contract, backend: str) -> bool:
    """Of any store."""
    return backend == "in-process" or any(_has_a_relay(contract, each, backend) for each in contract.stores.values())


def unseen_stores(contract: Contract, backend: str) -> str:
    """Those whose commits it does not see, as a message names them. Empty if there are none."""
    others = [each for each in contract.stores.values() if not _has_a_relay(contract, each, backend)]
    names = ["SQLite" if each.kind == "file" else each.key() for each in others if each.kind != "kv"]
    return "" if backend == "in-process" else " or ".join(dict.fromkeys(names))


def require_queries_seen(fleet: Deployment, step: object) -> None:
    if not sees_queries(fleet.contract, fleet.backend):
        raise CannotTell(
            f'only the in-process backend can do "{step}" in this fleet: '
            f"on {fleet.backend}, an agent can be held up only at PostgreSQL or Redis"
        )


class HoldUps:
    """Keeps the fleet from counting as settled while a relay holds an agent up. The simulator knows that by itself."""

    def __init__(self, fleet: Deployment) -> None:
        self._fleet, self._until = fleet, 0.0
        if fleet.backend != "in-process":
            fleet.resources.append(self)

    def hold(self, seconds: float) -> float:
        if seconds:
            self._until = max(self._until, self._fleet.world.now() + seconds)
        return seconds

    def check(self) -> None:
        """Nothing can go wrong with it."""

    def activity(self) -> object:
        return self._until and min(self._until, self._fleet.world.now())

    def close(self) -> None:
        """It owns nothing."""
