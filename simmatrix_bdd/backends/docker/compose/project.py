"""Reads the user's Compose files, and runs Compose on them under a project name of our own."""

import hashlib
import json
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from ....contract import Contract, did_you_mean
from ....errors import CannotTell
from ....masking import mask
from ..engine.client import Json
from ..engine.data import data_places, seed_targets
from .override import override_text
from .volumes_from import all_volumes, lenders_of

_DEFAULT_DATA_DIR = "/simmatrix"
_OLDEST = (2, 24, 4)  # the first with !override


def find_compose() -> tuple[list[str], str]:
    """The command that runs Compose, and its version."""
    found = "none"
    for command in (["docker", "compose"], ["docker-compose"]):
        try:
            answer = subprocess.run([*command, "version", "--short"], capture_output=True, text=True).stdout
        except OSError:
            continue
        if version := re.match(r"v?(\d+)\.(\d+)\.(\d+)", answer):
            found = version[0]
            if tuple(map(int, version.groups())) >= _OLDEST:
                return command, found
        elif answer.strip():
            found = answer.split()[0]
            if _knows_override(command):
                return command, found
    raise CannotTell(
        f"the docker backend needs Compose {'.'.join(map(str, _OLDEST))} or later, and found {found}: "
        "https://docs.docker.com/compose/install/"
    )


def _knows_override(command: list[str]) -> bool:
    """For a build that gives no number, such as `dev`. An old one would silently merge, and keep the user's ports."""
    services = ["{a: {image: a, dns: [old]}}", "{a: {dns: !override [new]}}"]
    with tempfile.TemporaryDirectory(prefix="simmatrix-compose-") as folder:
        files = [Path(folder, f"{number}.yml") for number in range(len(services))]
        for file, text in zip(files, services, strict=True):
            file.write_text(f"services: {text}\n")
        arguments = ["--project-name=a", *(f"--file={file}" for file in files), "config", "--format=json"]
        done = subprocess.run([*command, *arguments], cwd=folder, capture_output=True, text=True)
    return '"new"' in done.stdout and '"old"' not in done.stdout


def run_compose(compose: list[str], name: str, files: list[Path], folder: Path, what: str, *arguments: str) -> str:
    """`what` ends the sentence "Compose could not"."""
    command = [*compose, "--ansi=never", f"--project-name={name}", *(f"--file={file}" for file in files), *arguments]
    with subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
    ) as process:
        try:
            out, errors = process.communicate()
        except BaseException:
            # It must have stopped making things before they are removed. SIGTERM also reaches the plugin.
            process.terminate()
            process.communicate()
            raise
    if process.returncode:
        raise CannotTell(f"Compose could not {what}:\n{mask(out + errors).strip()[-3000:]}")
    return out


def read_model(compose: list[str], contract: Contract) -> Json:
    """What its compose files say, with every path and variable resolved."""
    files = [contract.folder / file for file in contract.docker.compose] if contract.docker else []
    arguments = "--profile=*", "config", "--format=json"
    model: Json = json.loads(
        run_compose(compose, "simmatrix", files, contract.folder, "read the compose files", *arguments)
    )
    return model


def builder_of(services: Mapping[str, Json], service: str) -> str | None:
    """The service that builds its image. Often one builds it and the others name it."""
    image = services[service].get("image")
    sharing = [name for name, keys in services.items() if image and keys.get("image") == image]
    return next((name for name in (service, *sharing) if "build" in services[name]), None)


def names_of(services: Mapping[str, Json], service: str) -> list[str]:
    """Every name by which other containers may call it."""
    keys = services[service]
    aliases = [alias for each in (keys.get("networks") or {}).values() for alias in (each or {}).get("aliases", [])]
    links = [link.partition(":") for each in services.values() for link in each.get("links") or []]
    aliases += [alias for target, _, alias in links if target == service]
    return list(dict.fromkeys(filter(None, [service, keys.get("container_name"), keys.get("hostname"), *aliases])))


def is_job(services: Mapping[str, Json], service: str) -> bool:
    """Whether others wait for it to end, as they do for a migration."""
    awaited = [each.get("depends_on", {}).get(service, {}) for each in services.values()]
    return any(wait.get("condition") == "service_completed_successfully" for wait in awaited)


class Project:
    """Reads the files, and checks that they have the services that the contract names."""

    def __init__(self, contract: Contract) -> None:
        self._run = ""
        if not (docker := contract.docker):
            raise CannotTell("the docker backend needs a docker section in the contract")
        self.command = find_compose()[0]
        self._folder = contract.folder
        self._files = [contract.folder / file for file in docker.compose]
        # The same from run to run, so that the images of one run are the build cache of the next.
        self._name = self._image_prefix = "simmatrix-" + hashlib.sha256(bytes(self._files[0])).hexdigest()[:10]
        self.model = read_model(self.command, contract)
        self.services: dict[str, Json] = self.model.get("services", {})
        self.broker, self.database = docker.broker, docker.database
        self.support = list(dict.fromkeys(filter(None, [docker.database, *docker.support])))
        self.agents = list(dict.fromkeys(agent.service for agent in contract.agents.values() if agent.service))
        named = [("docker.broker", self.broker), ("docker.database", self.database)]
        named += [("docker.support", service) for service in docker.support]
        named += [(f"agents.{name}.service", agent.service) for name, agent in contract.agents.items()]
        for key, service in named:
            if service and service not in self.services:
                hint = did_you_mean(service, list(self.services))
                raise CannotTell(f'{key}: {", ".join(docker.compose)} has no service "{service}"; {hint}')
        if both := set(self.support) & {self.broker, *self.agents}:
            raise CannotTell(f'docker.support: "{min(both)}" is the broker or an agent, which each case starts itself')
        starting = [self.broker, *self.agents, *self.support]
        self._used = list(dict.fromkeys([*starting, *lenders_of(self.services, starting)]))
        for service in self._used:
            self.services[service]["volumes"] = all_volumes(self.services, service)
        fixed = contract.bus.address
        for service in (*self.agents, *self.support):
            if fixed and fixed.host in names_of(self.services, service):
                raise CannotTell(f'bus.address: "{fixed.host}" is a name of the service "{service}", not of the broker')
        self.data_dir = str(PurePosixPath(docker.data_dir or _DEFAULT_DATA_DIR))
        places = data_places((self.services[name] for name in self.agents), self.data_dir)
        self.seeding = {
            name: [] if name == self.database else list(seed_targets(name, self.services[name], places))
            for name in self.support
        }

    def not_from_files(self, service: str) -> list[str]:
        """Its secrets and configs that Compose would copy into its container. A copy of that has none of them."""
        return [
            f'the {kind.removesuffix("s")} "{used["source"]}"'
            for kind in ("secrets", "configs")
            for used in self.services[service].get(kind) or []
            if "file" not in self.model[kind][used["source"]]
        ]

    def create(self, run: str, folder: Path) -> None:
        """Build the images, and create a container of every service in use. None is started."""
        self._run = run
        self._create(self._used, folder / "override.yml")

    def add(self, services: list[str], further: Json, folder: Path) -> None:
        """Likewise for more services, later on. `further` is a compose file with those that the user's lack."""
        file = folder / "further.json"
        file.write_text(json.dumps(further), "utf-8")
        self._files.append(file)
        for section, entries in further.items():
            self.model.setdefault(section, {}).update(entries)
        used = [each for each in (*services, *lenders_of(self.services, services)) if each not in self._used]
        for service in used:
            self.services[service]["volumes"] = all_volumes(self.services, service)
        self._create(list(dict.fromkeys(used)), folder / "further-override.yml")

    def _create(self, used: list[str], override: Path) -> None:
        run, self._name = self._run, self._image_prefix
        builders = {service: builder for service in used if (builder := builder_of(self.services, service))}
        images = {
            service: f"{self._image_prefix}-{builder.lower()}"
            for user, builder in builders.items()
            for service in (user, builder)
        }
        aliases = {service: names_of(self.services, service) if service in self.support else [] for service in used}
        override.write_text(override_text(self.model, run, aliases, images, self.seeding, self.database), "utf-8")
        self._files.append(override)
        try:
            if builders:
                self._compose("build the images", "build", *sorted(set(builders.values())))
        finally:
            self._name = run
        self._compose("create the containers", "up", "--no-start", "--no-build", "--no-deps", *used)

    def start_support(self) -> None:
        self._compose("start docker.support", "up", "--detach", "--no-build", "--no-deps", *self.support)

    def _compose(self, what: str, *arguments: str) -> str:
        return run_compose(self.command, self._name, self._files, self._folder, what, "--profile=*", *arguments)
