"""The scenarios of chaos.feature."""

from collections.abc import Iterator

from ..contract import Contract
from .outlines import Example


def chaos_examples(contract: Contract) -> Iterator[Example]:
    yield from ()
