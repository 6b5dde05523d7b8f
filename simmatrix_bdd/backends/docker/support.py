"""The services that stay up for a whole run: `docker.support`, and PostgreSQL."""

import time
from collections.abc import Callable
from urllib.parse import quote

from docker import APIClient

from ...errors import CannotTell
from .engine import Json
from .override import POSTGRES_PORT

_PATIENCE = 120.0


def await_support(api: APIClient, service: str, container: str, ready: Callable[[Json], bool], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not ready(state := api.inspect_container(container)["State"]):
        if not state["Running"]:
            problem = f"exited with status {state['ExitCode']}"
        elif state.get("Health", {}).get("Status") == "unhealthy":
            problem = "is unhealthy"
        elif time.monotonic() > deadline:
            problem = f"did not {what} within {_PATIENCE:g}s"
        else:
            time.sleep(0.1)
            continue
        output = api.logs(container, tail=20).decode(errors="replace")
        raise CannotTell(f'the service "{service}" {problem}. Its last output:\n{output}')


def has_ended_well(state: Json) -> bool:
    return bool(state["Status"] == "exited" and state["ExitCode"] == 0)


def is_up(state: Json) -> bool:
    return has_ended_well(state) or (state["Running"] and state.get("Health", {}).get("Status", "healthy") == "healthy")


def await_postgres(api: APIClient, service: str, container: str) -> str:
    """Its URL for this machine, once it takes connections. The public image listens on TCP only after its set-up."""
    try:
        import psycopg
    except ImportError:
        raise CannotTell("docker.database needs psycopg: pip install 'simmatrix-bdd[postgres]'") from None

    details = api.inspect_container(container)
    env = dict(entry.partition("=")[::2] for entry in details["Config"]["Env"])
    user = env.get("POSTGRES_USER") or "postgres"
    login = ":".join(quote(part, safe="") for part in (user, env.get("POSTGRES_PASSWORD")) if part)
    published = (details["NetworkSettings"]["Ports"] or {}).get(f"{POSTGRES_PORT}/tcp") or [{"HostPort": "0"}]
    url = f"postgresql://{login}@127.0.0.1:{published[0]['HostPort']}/postgres"

    def answers(state: Json) -> bool:
        if not state["Running"]:
            return False
        try:
            psycopg.connect(url, connect_timeout=5).close()
        except psycopg.OperationalError as error:
            if "password" in str(error):
                raise CannotTell(
                    f'the service "{service}" refuses its own POSTGRES_USER and POSTGRES_PASSWORD'
                ) from None
            return False
        return True

    await_support(api, service, container, answers, f"take connections on port {POSTGRES_PORT}")
    return url
