"""Which backend a scenario runs on, and whether it was asked for."""

from collections.abc import Collection
from itertools import combinations
from pathlib import Path
from typing import Any

from ...contract import BACKENDS, BackendName, Contract
from ...deployment.backend_pool import backend_named
from ...errors import CannotTell
from .behave_internals import keep_features

COPY_TAG = "backend-copy"


def drop_unselected_matrix(context: Any) -> None:
    """behave expands and visits every row that it will not run, which would make `@ci` as slow as the matrix is big."""
    expression = context.config.tag_expression

    def is_wanted(feature: Any) -> bool:
        if "matrix" not in feature.tags or feature.rules or not all(hasattr(s, "examples") for s in feature.scenarios):
            return True
        tag_sets = [[*feature.tags, *outline.tags, *b.tags] for outline in feature.scenarios for b in outline.examples]
        return any(expression.check(tags) or any("<" in tag for tag in tags) for tags in tag_sets)

    keep_features(context, is_wanted)


class BackendChoice:
    def __init__(self, config: Any, contract: Contract) -> None:
        forced = config.userdata.get("backend")
        self.forced = backend_named(forced) if forced else None
        self._expression, self._default = config.tag_expression, contract.backend
        is_of_the_folder = all(Path(path).resolve() == contract.features_folder.resolve() for path in config.paths)
        self.selects_everything = is_of_the_folder and not (config.tags or config.name or config.stop)

    def tagged(self, tags: Collection[str]) -> BackendName | None:
        named = [name for name in BACKENDS if name in tags]
        if len(named) > 1:
            raise CannotTell(f"a scenario runs on one backend, but this one is tagged @{' and @'.join(named)}")
        return named[0] if named else None

    def backend(self, tags: Collection[str]) -> BackendName:
        return self.forced or self.tagged(tags) or self._default

    def reason_to_skip(self, tags: Collection[str]) -> str | None:
        tagged = self.tagged(tags)
        if tagged is None:
            return None
        if self.forced and COPY_TAG in tags and not (tagged == self.forced and self._asks_for(tagged, tags)):
            return f"-D backend={self.forced} leaves out the copies of the frontier"
        if tagged in ("in-process", self.forced) or self._asks_for(tagged, tags):
            return None
        return f"@{tagged} scenarios run only when asked for: --tags=@{tagged}"

    def _asks_for(self, tag: str, tags: Collection[str]) -> bool:
        """Whether the tag can ever be what gets a scenario selected. Under `not`, it cannot."""
        others = [other for other in tags if other != tag][:10]
        subsets = (list(subset) for size in range(len(others) + 1) for subset in combinations(others, size))
        return any(self._expression.check([*subset, tag]) and not self._expression.check(subset) for subset in subsets)
