"""What one case holds in the engine: its volumes and containers. Some are made while the case before it waits.

Containers are made ahead on a guess: that an agent's will be as in the case before, but for the case's name. One is
used only if it is exactly what would be made now. It has never run, so it holds nothing of any case.
"""

import itertools
import json
import re
import tempfile
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path

from ..compose.run import ComposeRun
from .client import Json, trying
from .container import Container
from .data import volume_files
from .volume import Volume

_DATA = "files"


class CaseResources:
    def __init__(self, compose: ComposeRun) -> None:
        self._compose = compose
        self.case = f"case{next(compose.numbers)}"
        self._name = f"{compose.run.id}-{self.case}"
        self._numbers = itertools.count()
        self._volumes: dict[str, str] = {}
        self.removals: dict[str, Callable[[], None]] = {}
        """By the name of a container."""
        self.ahead: dict[str, tuple[str, Json]] = {}
        """By instance: the name and the settings of a container that exists already."""

    def container_name(self, service: str) -> str:
        return f"{self._name}-{next(self._numbers)}-{service}"

    def own_volume(self, name: str) -> str:
        compose = self._compose
        if name in compose.lasting_volumes:
            return name
        if name not in self._volumes:
            self._volumes[name] = f"{self._name}-{name.removeprefix(compose.run.id)}"
            with trying("create a volume"):
                compose.api.create_volume(self._volumes[name], labels=compose.labels)
            if name in compose.lent:
                compose.fill_lent(name, self._volumes[name])
        return self._volumes[name]

    @property
    def data_volume(self) -> str:
        return self.own_volume(_DATA)

    @cached_property
    def data(self) -> Volume:
        keeper = self._compose.keeper(f"{self._name}-{_DATA}", self.data_volume)
        self.removals[keeper.name] = keeper.remove
        keeper.create()
        return Volume(self._compose.api, keeper.name)

    def make_ahead(self, earlier: "CaseResources", containers: Mapping[str, tuple[str, Json]]) -> None:
        """`containers` are the services and settings of the earlier case's, by instance.

        The engine fills an empty volume from the image of the first container that is created with it. So none is
        made ahead with a volume that is still empty.
        """
        volume, files = self.data, volume_files(self._compose.contract).values()
        if not files:
            return
        with tempfile.TemporaryDirectory(dir=self._compose.run.folder) as folder:
            for file in (Path(folder, name) for name in files):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch()
            volume.fill(Path(folder))
        other_volumes = [volume for name, volume in list(earlier._volumes.items()) if name != _DATA]
        for instance, (service, config) in containers.items():
            text = json.dumps(config)
            if not any(volume in text for volume in other_volumes):
                guess = json.loads(re.sub(rf"\b{earlier.case}\b", self.case, text))
                container = Container(self._compose.api, self.container_name(service), guess, print)
                self.removals[container.name] = container.remove
                container.create()
                self.ahead[instance] = container.name, guess

    def remove(self) -> None:
        compose = self._compose
        compose.together(self.removals.values())
        with trying("remove a volume"):
            compose.together(partial(compose.api.remove_volume, name) for name in self._volumes.values())
