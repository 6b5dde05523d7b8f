"""An instance in a container. It starts in the background, so that those of a case start side by side."""

from concurrent.futures import Executor, Future, wait

from docker import APIClient

from ...history.output.capture import Output
from .engine.client import Json
from .engine.container import Container
from .engine.execute import Hooks
from .network.own_loopback import OwnLoopback


class ContainerInstance:
    def __init__(self, api: APIClient, name: str, config: Json, hooks: Hooks, loopback: OwnLoopback | None) -> None:
        self.endpoint = loopback.name if loopback else name
        """The container that has its address in the network."""
        self._hooks = hooks
        self._loopback = loopback
        self._output = Output()
        self._container = Container(
            api, name, loopback.guest if loopback else config, lambda data: self._output.write(data)
        )
        self._starting: Future[None] | None = None

    def take_existing(self) -> None:
        """Its container has been created already."""
        self._container.exists = True

    def start(self, pool: Executor, output: Output) -> None:
        self._output = output
        self._starting = pool.submit(self._start)

    def _start(self) -> None:
        if self._loopback:
            self._loopback.start()
        self._container.start()
        self._hooks.run("post_start", self._container)

    def await_engine(self) -> None:
        if self._starting:
            wait([self._starting])

    def check_started(self) -> None:
        """Waits until it has started, and raises if it could not."""
        if self._starting:
            self._starting.result()

    @property
    def container(self) -> Container:
        self.check_started()
        return self._container

    def terminate(self) -> None:
        if not self.container.paused:
            self._hooks.run("pre_stop", self.container)
        self.container.terminate()

    def kill(self) -> None:
        self.container.kill()

    def pause(self) -> None:
        self.container.pause()

    def resume(self) -> None:
        self.container.resume()

    def status(self) -> int | None:
        return self.container.status

    def leave_network(self) -> None:
        """Once it has, nothing of it runs, and no name leads to it."""
        self.await_engine()
        if self._container.running:
            self._container.kill()
        if self._loopback:
            self._loopback.remove()

    def remove(self) -> None:
        self._container.remove()
