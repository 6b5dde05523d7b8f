"""One order for concurrent events, and one numbering for their ids, whichever order they came in.

Events are sorted by their text with the ids masked. Those that then look alike, such as the outputs of two instances,
are told apart by where else their ids occur (colour refinement, as for graph isomorphism). Ids that even this leaves
alike are interchangeable, so one is singled out and the refinement goes on.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from ..checks.normaliser import MARKED
from .scrub import masked

K = TypeVar("K")


def in_stable_order(events: Sequence[tuple[tuple[int, ...], Any]]) -> list[Any]:
    """Each scrubbed event comes with a rank that goes before all else. Returns them with ids as <id-1>, <id-2>, ..."""
    texts = [json.dumps(event, ensure_ascii=False) for _, event in events]
    looks = _ranked({index: (rank, masked(event)) for index, (rank, event) in enumerate(events)})
    ids = [MARKED.findall(text) for text in texts]
    colours = dict.fromkeys((identity for own in ids for identity in own), 0)
    while True:
        places, colours = _refined(looks, ids, colours)
        shared = [colour for colour, count in Counter(colours.values()).items() if count > 1]
        if not shared:
            break
        lowest = min(shared)
        chosen = next(identity for identity, colour in colours.items() if colour == lowest)
        colours = _ranked({identity: (colour, identity != chosen) for identity, colour in colours.items()})
    numbers: dict[str, int] = {}
    return [
        json.loads(MARKED.sub(lambda found: f"<id-{numbers.setdefault(found[1], len(numbers) + 1)}>", texts[index]))
        for index in sorted(places, key=places.__getitem__)
    ]


def _refined(
    looks: Mapping[int, int], ids: Sequence[Sequence[str]], colours: dict[str, int]
) -> tuple[dict[int, int], dict[str, int]]:
    """The place of each event and the colour of each id, once neither splits the other any further."""
    while True:
        places = _ranked({index: (looks[index], *(colours[i] for i in own)) for index, own in enumerate(ids)})
        uses = defaultdict(list)
        for index, own in enumerate(ids):
            for position, identity in enumerate(own):
                uses[identity].append((places[index], position))
        finer = _ranked({identity: (colour, *sorted(uses[identity])) for identity, colour in colours.items()})
        if finer == colours:
            return places, colours
        colours = finer


def _ranked(traits: Mapping[K, Any]) -> dict[K, int]:
    ranks = {trait: rank for rank, trait in enumerate(sorted(set(traits.values())))}
    return {key: ranks[trait] for key, trait in traits.items()}
