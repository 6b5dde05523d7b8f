"""Says how to roll a change out, once a point of `upgrades` has failed. Each order that it names has been tried."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from ...faults.troubles.upgrade import InTurn, RollBackBefore
from ...plurals import first_few
from ..points import Point
from ..references import Setup
from .orders import Switch, switches_of, whole_orders
from .trials import MIGRATION, failing_point

IsSafe = Callable[[Switch], bool]
_MOST_DEAD_ENDS = 16
_IN_STEPS = "Make the change in steps: release what reads a new form before what writes it, and drop the old one last."


def advice_for(setup: Setup) -> str:
    """Empty if every single switch is safe."""
    changed, declared = setup.releases.changed, setup.contract.previous.order

    def goes_forward(switch: Switch) -> bool:
        return not failing_point(setup, switch)

    def goes_both_ways(switch: Switch) -> bool:
        return goes_forward(switch) and not failing_point(setup, switch.undone())

    if setup.releases.templates.changed and (point := failing_point(setup, MIGRATION)):
        advice = "Let a migration only add what both versions can work with, and take away in a later release."
        return f"No order is safe: the fleet does not survive {point.words}. {advice}"
    for is_safe in (goes_both_ways, goes_forward):
        if _suffices(declared, changed, is_safe):
            return " ".join(_rollbacks(setup, _switches(declared, changed)))
        if order := _safe_order(changed, declared, is_safe):
            order = _shortened(order, changed, is_safe)
            return " ".join([_in_words(order, declared), *_rollbacks(setup, _switches(order, changed))])
    return f"No order is safe: {_why_none_is(setup)} {_IN_STEPS}"


def _why_none_is(setup: Setup) -> str:
    changed = setup.releases.changed
    ways = {name: switches_of(name, changed, ()) for name in changed}
    stuck = [name for name in changed if all(failing_point(setup, each) for each in ways[name])]
    for name in stuck:
        for switch in ways[name]:
            if (point := failing_point(setup, switch)) and InTurn(name) in point.arranged.timeline:
                return " ".join(
                    [f"an old and a new instance of {name} cannot share its queue.", *_rollbacks(setup, [switch])]
                )
    if len(changed) == 1:
        return f"{changed[0]} does not survive its own upgrade."
    return f"{first_few(stuck or changed)} can be upgraded neither first nor last."


def _switches(order: Sequence[str], changed: Sequence[str]) -> list[Switch]:
    """Those that the claim tries under that `previous.order`."""
    return [switch for name in changed for switch in switches_of(name, changed, order)]


def _suffices(order: Sequence[str], changed: Sequence[str], is_safe: IsSafe) -> bool:
    return all(map(is_safe, _switches(order, changed)))


def _safe_order(changed: Sequence[str], declared: Sequence[str], is_safe: IsSafe) -> list[str] | None:
    candidates, dead_ends = whole_orders(changed, declared)[0], set[frozenset[str]]()

    def going_on_from(order: list[str]) -> list[str] | None:
        ahead = frozenset(order)
        if len(order) == len(changed):
            return order
        for name in candidates:
            is_open = name not in ahead and ahead | {name} not in dead_ends and len(dead_ends) < _MOST_DEAD_ENDS
            if is_open and is_safe(Switch(name, ahead)) and (found := going_on_from([*order, name])):
                return found
        dead_ends.add(ahead)
        return None

    return going_on_from([])


def _shortened(order: list[str], changed: Sequence[str], is_safe: IsSafe) -> list[str]:
    """Without the agents that may come anywhere."""
    bound = [name for name in order if not all(map(is_safe, switches_of(name, changed, ())))]
    return bound if _suffices(bound, changed, is_safe) else order


def _in_words(order: Sequence[str], declared: Sequence[str]) -> str:
    if not order:
        return ""
    pairs = ", and ".join(f"{first} before {second}" for first, second in pairwise(order))
    key = f"previous.order: [{', '.join(order)}]"
    return f"Upgrade {pairs}. " + (
        f"That takes another order: {key}." if declared else f"If the team does, say so with {key}."
    )


def _rollbacks(setup: Setup, switches: list[Switch]) -> Iterator[str]:
    failed = {switch.agent: point for switch in switches if (point := failing_point(setup, switch.undone()))}
    return (f"{agent} cannot be rolled back once it has {_done_before(point)}." for agent, point in failed.items())


def _done_before(point: Point) -> str:
    is_at_an_input = any(isinstance(event, RollBackBefore) for event in point.arranged.timeline)
    return "published" if is_at_an_input else "published or stored anything"
