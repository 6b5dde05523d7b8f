"""Starts one container, and follows its output and its exit status."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from http import HTTPStatus

from docker import APIClient
from docker.errors import APIError, DockerException

from .attached import Attached
from .client import Json, remove_container, trying
from .turns import turn_to_leave


class Container:
    def __init__(self, api: APIClient, name: str, config: Json, on_output: Callable[[bytes], None]) -> None:
        self.name = name
        self.network: Json = {}
        """Its addresses and published ports. Both can change with each start."""
        self.paused = False
        self.status: int | None = None
        self._api = api
        self._config = config
        self._on_output = on_output
        self.exists = False
        self._follower: threading.Thread | None = None

    def create(self) -> None:
        if not self.exists:
            with trying(f"create {self.name}"):
                self._api.create_container_from_config(self._config, self.name)
            self.exists = True

    def start(self) -> None:
        self.create()
        with trying(f"start {self.name}"):
            stream = Attached(self._api, self.name)
            try:
                self._api.start(self.name)
            except BaseException:
                stream.close()
                raise
            self.status, self.paused = None, False
            self._follower = threading.Thread(target=self._follow, args=[stream], daemon=True)
            self._follower.start()
            self.network = self._api.inspect_container(self.name)["NetworkSettings"]

    def _follow(self, stream: Attached) -> None:
        status = -int(signal.SIGKILL)
        with suppress(DockerException, OSError), closing(stream):
            for data in stream.output(is_tty=bool(self._config.get("Tty"))):
                self._on_output(data)
            status = self._api.wait(self.name, timeout=None)["StatusCode"]
        self.status = 128 - status if 128 < status < 128 + signal.NSIG else status

    @property
    def running(self) -> bool:
        return self._follower is not None and self.status is None

    def ends_within(self, seconds: float) -> bool:
        if self._follower:
            self._follower.join(seconds)
        return not self.running

    def signal(self, name: str) -> None:
        with self._unless_ended(f"send {name} to"):
            self._api.kill(self.name, name)

    def terminate(self) -> None:
        self.signal(self._config.get("StopSignal") or "SIGTERM")

    def kill(self) -> None:
        with turn_to_leave(self._api):
            self.signal("SIGKILL")
        if self._follower:
            self._follower.join()

    def pause(self) -> None:
        with self._unless_ended("pause"):
            self._api.pause(self.name)
            self.paused = True

    def resume(self) -> None:
        if self.paused:
            self.paused = False
            with self._unless_ended("resume"):
                self._api.unpause(self.name)

    @contextmanager
    def _unless_ended(self, action: str) -> Iterator[None]:
        with trying(f"{action} {self.name}"):
            try:
                yield
            except APIError as error:
                if (
                    error.status_code != HTTPStatus.CONFLICT
                    and self._api.inspect_container(self.name)["State"]["Running"]
                ):
                    raise

    def remove(self) -> None:
        turn = turn_to_leave(self._api) if self.running else nullcontext()
        with turn, trying(f"remove {self.name}"):
            remove_container(self._api, self.name)
        if self._follower:
            self._follower.join()
