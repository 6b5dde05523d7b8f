"""nats-server in a container, from the image of the user's broker service, with settings of the harness's own."""

import io
import re
import tarfile

from docker import APIClient

from ...bus.nats.real.broker import RealBroker, Settings, config_text
from .engine.client import Json, trying
from .engine.container import Container

_PORTS = CLIENT_PORT, _ROUTE_PORT, MONITOR_PORT = 4222, 6222, 8222
_CONFIG = "simmatrix.conf"
_LISTENING = re.compile(rb"\[INF\] (Server is ready|Listening for route connections)")


class ContainerBroker(RealBroker):
    def __init__(self, host: int, api: APIClient, name: str, image: Json, network: str, labels: Json) -> None:
        super().__init__(host)
        self.route_address = f"{name}:{_ROUTE_PORT}"
        self._api = api
        self._log = bytearray()
        ports = [f"{port}/tcp" for port in _PORTS]
        config = {
            "Image": image["Id"],
            "Entrypoint": image["Config"].get("Entrypoint") or (image["Config"].get("Cmd") or ["nats-server"])[:1],
            "Cmd": ["--config", f"/{_CONFIG}"],
            "Labels": labels,
            "Healthcheck": {"Test": ["NONE"]},
            "ExposedPorts": {port: {} for port in ports},
            "HostConfig": {
                "NetworkMode": network,
                "LogConfig": {"Type": "none"},
                "PortBindings": {port: [{"HostIp": "127.0.0.1", "HostPort": ""}] for port in ports},
            },
        }
        self.container = Container(api, name, config, self._log.extend)

    def _configure(self, settings: Settings) -> None:
        own: Settings = {"port": CLIENT_PORT, "http_port": MONITOR_PORT}
        if "cluster" in settings:
            own["cluster"] = settings["cluster"] | {"port": _ROUTE_PORT}
        if "jetstream" in settings:
            own["jetstream"] = {"store_dir": "/tmp/simmatrix"}
        text, archive, entry = config_text(settings | own), io.BytesIO(), tarfile.TarInfo(_CONFIG)
        entry.size = len(text)
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.addfile(entry, io.BytesIO(text))
        with trying(f"configure {self.container.name}"):
            self._api.put_archive(self.container.name, "/", archive.getvalue())

    def start(self, settings: Settings) -> None:
        self._log.clear()
        self.container.create()
        self._configure(settings)
        self.container.start()
        listeners = 2 if "cluster" in settings else 1
        self.wait_for("start", lambda: len(_LISTENING.findall(bytes(self._log))) >= listeners)
        self.client_port, self.route_port, self.monitor_port = (
            int(self.container.network["Ports"][f"{port}/tcp"][0]["HostPort"]) for port in _PORTS
        )

    def reload(self, settings: Settings) -> None:
        self._configure(settings)
        self.container.signal("SIGHUP")

    def kill(self) -> None:
        self.client_port = self.route_port = 0
        self.container.kill()

    def output_if_ended(self) -> str | None:
        return None if self.container.status is None else bytes(self._log).decode(errors="replace")
