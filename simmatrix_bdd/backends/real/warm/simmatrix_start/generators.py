"""The random generators that libraries make when they are imported. Each fork seeds them anew."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

_SEED = random.Random.seed


def is_seeding_by_chance(frame: FrameType) -> bool:
    return frame.f_code is _SEED.__code__ and frame.f_locals["a"] is None


@contextmanager
def noting_generators() -> Iterator[list[random.Random]]:
    generators: list[random.Random] = []

    def seed(self: random.Random, *arguments: Any, **named: Any) -> None:
        generators.append(self)  # a library that names a seed is never imported here
        _SEED(self, *arguments, **named)

    setattr(random.Random, _SEED.__name__, seed)
    try:
        yield generators
    finally:
        setattr(random.Random, _SEED.__name__, _SEED)
