"""The random draws of a case, seeded by what draws and not by the timeline.

So leaving one event out of a scenario does not change the ids and delays that the others meet.
"""

from random import Random


class Draws:
    def __init__(self, seed: str) -> None:
        self._seed = seed
        self._streams: dict[tuple[object, ...], Random] = {}

    def of(self, *drawer: object) -> Random:
        """The stream of one drawer, such as `of("bytes", "billing-1")`. It goes on where that drawer left it."""
        if drawer not in self._streams:
            self._streams[drawer] = Random(f"{self._seed} {drawer}")
        return self._streams[drawer]
