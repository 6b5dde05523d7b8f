"""Runs a command inside a running container."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress

from docker import APIClient

from ....errors import CannotTell
from ....masking import mask
from .client import Json, trying
from .container import Container

_PATIENCE = 120.0
_NOTICE = 5.0
"""The engine may report the end of a hook that long before that of its container."""


def execute(api: APIClient, container: str, command: Sequence[str], what: str, **options: object) -> str:
    """Its output. `what` names the command in the error if it fails or does not end."""
    output: Future[bytes] = Future()

    def follow() -> None:
        try:
            output.set_result(api.exec_start(started))
        except Exception as error:
            output.set_exception(error)

    with trying(f"run {what}"):
        started = api.exec_create(container, command, **options)
        threading.Thread(target=follow, daemon=True).start()  # the engine has no time limit for this, and no kill
        with suppress(TimeoutError):
            output.exception(_PATIENCE)
        if not output.done():
            raise CannotTell(f"{what} did not end within {_PATIENCE:g}s")
        text = output.result().decode(errors="replace")
        status = api.exec_inspect(started)["ExitCode"]
    if status:
        raise CannotTell(f"{what} exited with status {status}. Its last output:\n{mask(text)[-2000:]}")
    return text


class Hooks:
    """A service's `post_start` and `pre_stop`. Compose runs them itself, so a copy of its container lacks them."""

    def __init__(self, api: APIClient, name: str, service: Json) -> None:
        self._api = api
        self._name = name
        self._service = service

    def run(self, key: str, container: Container) -> None:
        for hook in self._service.get(key, []):
            variables: Mapping[str, str | None] = hook.get("environment", {})
            try:
                execute(
                    self._api,
                    container.name,
                    [_as_meant(word) for word in hook["command"]],
                    f'a {key} hook of the service "{self._name}"',
                    user=_as_meant(hook.get("user", "")),
                    privileged=hook.get("privileged", False),
                    workdir=_as_meant(hook.get("working_dir", "")) or None,
                    environment={name: _as_meant(value) for name, value in variables.items() if value is not None},
                )
            except CannotTell:
                if container.ends_within(_NOTICE):  # it took its hook along, and its end is what counts
                    return
                raise


def _as_meant(text: str) -> str:
    """`compose config` doubles each `$`."""
    return text.replace("$$", "$")
