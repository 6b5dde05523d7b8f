"""nats-server as a process on this machine, on loopback ports that it picks itself."""

import json
import os
import shutil
import signal
from pathlib import Path
from urllib.parse import urlsplit

from ...bus.nats.real.broker import RealBroker, Settings, config_text
from ...errors import CannotTell
from ...history.output.capture import Output
from ..cleanup import uninterrupted
from ..real.children import Child

_ANY_PORT = "127.0.0.1:-1"


def find_server() -> str:
    # Debian installs it where only root's PATH looks.
    if found := shutil.which("nats-server") or shutil.which("nats-server", path="/usr/sbin"):
        return found
    raise CannotTell(
        "the process backend needs nats-server on PATH: `apt install nats-server`, `brew install nats-server`, "
        "or a binary from https://github.com/nats-io/nats-server/releases"
    )


class LocalBroker(RealBroker):
    def __init__(self, host: int, program: str, folder: Path) -> None:
        super().__init__(host)
        self._program = program
        self._folder = folder
        self._config = folder / f"{self.name}.conf"
        self._child = Child(f"broker@{host}", folder)
        self._output = Output()

    def _configure(self, settings: Settings) -> None:
        own: Settings = {"listen": _ANY_PORT, "http": _ANY_PORT, "ports_file_dir": str(self._folder)}
        if "cluster" in settings:
            own["cluster"] = settings["cluster"] | {"listen": _ANY_PORT}
        if "jetstream" in settings:
            own["jetstream"] = {"store_dir": str(self._folder / self.name)}
        self._config.write_bytes(config_text(settings | own))

    def start(self, settings: Settings) -> None:
        self._configure(settings)
        command, self._output = [self._program, "--config", str(self._config)], Output()
        with uninterrupted():
            pid = self._child.start(command, self._folder, os.environ, self._output)
        ports = self.wait_for("start", lambda: self._ports(pid))
        self.route_address = urlsplit(ports.get("cluster", [""])[0]).netloc
        self.route_port = urlsplit(f"//{self.route_address}").port or 0
        self.monitor_port = urlsplit(ports["monitoring"][0]).port or 0
        self.client_port = urlsplit(ports["nats"][0]).port or 0

    def _ports(self, pid: int) -> dict[str, list[str]] | None:
        """It writes this file once it listens on all of them."""
        try:
            return dict(json.loads(next(self._folder.glob(f"*_{pid}.ports")).read_text()))
        except (StopIteration, ValueError):
            return None

    def reload(self, settings: Settings) -> None:
        self._configure(settings)
        self._child.signal(signal.SIGHUP)

    def kill(self) -> None:
        self.client_port = self.route_port = 0
        self._child.close()

    def output_if_ended(self) -> str | None:
        if self._child.status() is None:
            return None
        self._child.catch_up()
        return self._output.text()
