"""Lets two or three signals of a draw come at once."""

from dataclasses import replace
from itertools import pairwise

from ...contract import Contract
from ...predict.flow import flow_of
from .draw import Draw, Move
from .picker import Picker
from .traits import Traits


def overlapping(contract: Contract, picker: Picker, draw: Draw, traits: Traits) -> Draw | None:
    """`None` if none can. Agents run with as many instances as they may."""
    refused = [draw.signals[number] for number in traits.refused] if picker.prefers(1) else []
    found = _with_twins(picker, draw, refused) if picker.prefers(0.5) else _with_a_pair(contract, picker, draw, refused)
    if not found or not found.is_possible(contract):
        return None
    most = {name: max(keys.instances) for name, keys in contract.agents.items()}
    more = {name: count for name, count in most.items() if count > contract.agents[name].instances[0]}
    return replace(found, instances={name: n for name, n in more.items() if name not in flow_of(contract).split_joins})


def _with_twins(picker: Picker, draw: Draw, refused: list[Move]) -> Draw:
    """It ends as after a double click."""
    accepted = [move for move in draw.signals if move not in refused] or draw.signals
    move = picker.least_tried(accepted, lambda move: ("twins", move.name))
    return draw.up_to(move.key).then(replace(move, key=draw.new_key(), is_at_once=True))


def _with_a_pair(contract: Contract, picker: Picker, draw: Draw, refused: list[Move]) -> Draw | None:
    """Two that are both refused have nothing to race for. Now and then the next one joins them."""
    pairs = [pair for pair in pairwise(draw.moves) if not all(move in refused for move in pair)]
    pairs = [pair for pair in pairs if draw.changed(pair[1].key, is_at_once=True).is_possible(contract)]
    if not pairs:
        return None
    _, second = picker.least_tried(pairs, lambda pair: ("at once", pair[0].name, pair[1].name, pair[1] in refused))
    two, later = draw.changed(second.key, is_at_once=True), draw.moves[draw.moves.index(second) + 1 :]
    three = two.changed(later[0].key, is_at_once=True) if later and picker.maybe(0.2) else two
    return three if three.is_possible(contract) else two
