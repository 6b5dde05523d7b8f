"""The agents' services at the previous version, as further services of the run's Compose project."""

import json
import re
from functools import cached_property
from pathlib import Path

from ....contract import Contract, did_you_mean
from ....errors import CannotTell
from ...releases.previous import PreviousVersion
from ...releases.sameness import differing_files
from ..engine.client import Json
from .project import Project, builder_of, read_model

_SUFFIX = "-simmatrix-previous"
_NUMBERED = re.compile(r":[^/]*\d[^/]*$")
"""A tag that would change with the code."""
_TIES = ("depends_on", "links", "networks", "network_mode", "container_name", "profiles")
"""To services of the earlier files. The run ties its containers together itself."""


class PreviousServices:
    def __init__(self, contract: Contract, project: Project, previous: PreviousVersion) -> None:
        self._contract, self._project, self._tree = contract, project, previous.tree
        self._model = read_model(project.command, previous.contract) if previous.tree else project.model
        self._further: dict[str, Json] = {}
        self.names: dict[str, str] = {}
        """By agent: the service in the run's project."""
        for name, agent in previous.contract.agents.items():
            if agent.service and name not in previous.absent:
                is_own = agent.previous and agent.previous.service
                self.names[name] = self._add(name, agent.service, is_from_the_tree=bool(self._tree) and not is_own)

    def _add(self, agent: str, service: str, *, is_from_the_tree: bool) -> str:
        services = self._model.get("services", {}) if is_from_the_tree else self._project.services
        if service not in services:
            hint = did_you_mean(service, list(services))
            raise CannotTell(
                f'the compose files have no service "{service}" for the previous version of {agent}; {hint}'
            )
        if not is_from_the_tree:
            return service
        self._further[service + _SUFFIX] = _standing_alone(services, service)
        return service + _SUFFIX

    def create(self, folder: Path) -> None:
        further = {"services": self._further}
        for section in ("volumes", "secrets", "configs"):
            known = self._project.model.get(section, {})
            further[section] = {name: keys for name, keys in self._model.get(section, {}).items() if name not in known}
        self._project.add(list(self.names.values()), further, folder)

    @cached_property
    def _present(self) -> Json:
        """The services as written. The project has since spelled out their volumes."""
        services: Json = read_model(self._project.command, self._contract)["services"]
        return services

    def is_the_same(self, agent: str) -> bool:
        """Its keys are, and all files that it is built from or that it mounts."""
        tree, service = self._tree, str(self._contract.agents[agent].service)
        assert tree
        if not (before := self._further.get(self.names[agent])):
            return True
        now = _standing_alone(self._present, service)
        root, present = (json.dumps(str(each)).strip('"') for each in (tree.root, tree.present))
        if json.dumps(before).replace(root, present) != json.dumps(now):
            return False
        build = now.get("build", {})
        sources = [mount["source"] for mount in now.get("volumes", []) if mount["type"] == "bind"]
        sources += [build["context"], Path(build["context"], build.get("dockerfile", ""))] if build else []
        sources += build.get("additional_contexts", {}).values()
        if not sources and not _NUMBERED.search(now["image"]) and "upgrades" in self._contract.claims_of(agent):
            raise CannotTell(
                f'There is no verdict: both versions of {agent} would run the image "{now["image"]}". '
                f"Give its service a build, or give {agent} a previous.service with the earlier image"
            )
        files = differing_files(self._contract, tree)
        return not any(file.is_relative_to(source) for file in files for source in sources)


def _standing_alone(services: dict[str, Json], service: str) -> Json:
    """It builds its own image, under no name that the present version has."""
    keys = {key: value for key, value in services[service].items() if key not in _TIES}
    if builder := builder_of(services, service):
        keys.pop("image", None)
        keys["build"] = services[builder]["build"]
    return keys
