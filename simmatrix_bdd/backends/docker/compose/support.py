"""The services that stay up for a whole run: those of `docker.support`, and PostgreSQL."""

import time
from collections.abc import Callable

from docker import APIClient

from ....errors import CannotTell
from ..engine.client import Json

_PATIENCE = 120.0


def await_support(api: APIClient, service: str, container: str, ready: Callable[[Json], bool], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not ready(state := api.inspect_container(container)["State"]):
        if not state["Running"]:
            problem = f"exited with status {state['ExitCode']}"
        elif not state["Restarting"] and _health(state) == "unhealthy":
            problem = "is unhealthy"
        elif time.monotonic() > deadline:
            problem = f"did not {what} within {_PATIENCE:g}s"
        else:
            time.sleep(0.1)
            continue
        raise CannotTell(f'the service "{service}" {problem}. Its last output:\n{last_output(api, container)}')


def last_output(api: APIClient, container: str) -> str:
    return str(api.logs(container, tail=20).decode(errors="replace"))


def has_ended_well(state: Json) -> bool:
    return bool(state["Status"] == "exited" and state["ExitCode"] == 0)


def is_up(state: Json) -> bool:
    return has_ended_well(state) or (state["Status"] == "running" and _health(state) == "healthy")


def _health(state: Json) -> str:
    return str(state.get("Health", {}).get("Status", "healthy"))
